"""The `dyckbench leaderboard` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal
lazy import tempfile

from typer import Exit, Option
lazy from huggingface_hub import hf_hub_url

import dyckbench
from dyckbench.cli.options import Json
from dyckbench.cli.output import log_message, print_json, print_tables
from dyckbench.errors import UsageError
lazy from dyckbench.leaderboard.board import find_entries_directory
lazy from dyckbench.leaderboard.reproductions import ENTRIES_DIRECTORY
lazy from dyckbench.leaderboard.site.export import build_score_table_rows, render_board
lazy from dyckbench.leaderboard.site.tables import build_board_tables

_ENTRIES_HELP = "Read the entries from this directory or Hub dataset. The default is leaderboards/entries."
_OUT_HELP = "Write the tables to this directory. The default is the parent of a local directory named entries."
_FORMAT_HELP = "Print the leaderboard in this format. No files are written unless --out is set."
_Format = Literal["markdown", "csv", "latex", "html"]


def build_leaderboard(
    entries: Annotated[str | None, Option(metavar="DIR|USER/NAME", help=_ENTRIES_HELP)] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=_OUT_HELP)] = None,
    output_format: Annotated[_Format | None, Option("--format", help=_FORMAT_HELP)] = None,
    check: Annotated[bool, Option("--check", help="Write nothing, and exit with 1 if the tables are stale.")] = False,
    as_json: Json = False,
) -> None:
    """Rank the entries and write the leaderboard's tables.

    The tables are printed, and written as Markdown, CSV, LaTeX and HTML.
    """
    directory = Path(entries) if entries else find_entries_directory()
    if directory is None:
        raise UsageError("leaderboards/entries not found; run this in a clone, or set --entries to DIR or USER/NAME")
    if entries and _is_hub_repository_id(directory):
        with tempfile.TemporaryDirectory(prefix="dyckbench-") as download_directory:
            board = dyckbench.read_board(dyckbench.download_entries(entries, download_directory))
        board = replace(board, url=hf_hub_url(entries, "entries", repo_type="dataset"))
    else:
        board = dyckbench.read_board(directory)
        if board.directory.name == ENTRIES_DIRECTORY and (check or not output_format):
            out = out or board.directory.parent

    if check:
        if out is None:
            raise UsageError("--check needs the directory that contains the tables; pass it with --out")
        stale_paths = dyckbench.write_tables(board, out, check=True)
        names = ", ".join(map(str, stale_paths))
        log_message(f"stale: {names}; run `dyckbench leaderboard`" if stale_paths else "the tables are current")
        if as_json:
            print_json({"stale": stale_paths})
        raise Exit(1 if stale_paths else 0)
    if as_json:
        print_json({"scores": build_score_table_rows(board)})
    elif output_format:
        print(render_board(board, output_format), end="")
    else:
        print_tables(build_board_tables(board))
    for path in dyckbench.write_tables(board, out) if out else ():
        log_message(f"wrote {path}")


def _is_hub_repository_id(path: Path) -> bool:
    """Return whether `path` has the form USER/NAME and is unlikely to be a mistyped local directory."""
    return len(path.parts) == 2 and not path.parent.exists() and path.name != ENTRIES_DIRECTORY
