"""Rendering of a board as Markdown, CSV, LaTeX, HTML and SVG, and writing of those files."""

import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dyckbench.errors import UsageError
from dyckbench.files import require_writable, write_file
from dyckbench.intervals import Interval
from dyckbench.leaderboard.board import Board, BoardEntry, read_board
from dyckbench.leaderboard.site.curves import build_headline_plot, collect_seed_curves
from dyckbench.leaderboard.site.headline import QUESTION, build_headline
from dyckbench.leaderboard.site.page import GENERATED_MARKER, PageLinks, render_board_page, render_headline_svg
from dyckbench.leaderboard.site.tables import build_board_tables, build_published_table, build_track_tables
from dyckbench.rendering.tables import escape_markdown, to_csv, to_latex, to_markdown
from dyckbench.results.ladder_curves import compute_median_curve
from dyckbench.results.summaries import build_score_rows

FILE_NAMES = {
    "markdown": "README.md",
    "csv": "leaderboard.csv",
    "latex": "leaderboard.tex",
    "html": "index.html",
    "svg": "ladders.svg",
}
"""The generated file for each output format."""


def build_score_table_rows(board: Board) -> list[dict[str, Any]]:
    """Return the CSV's rows: each entry's metrics, followed by its accuracy at each rung. Ratios are fractions."""
    rows = []
    for board_entry in board.entries:
        entry = board_entry.entry
        entry_fields = {"entry": board_entry.name, "status": board_entry.status, "author": entry.author}
        summaries = [
            summary.model_copy(update={"interval": _round_interval(summary.interval)})
            for summary in board_entry.summaries.values()
        ]
        for row in [*build_score_rows(summaries), *_iter_rung_rows(board_entry)]:
            rows.append(entry_fields | row | {"rung": row.get("rung"), "track": entry.track, "suite": entry.suite})
    return rows


def render_board(board: Board, output_format: str, output_directory: Path | None = None) -> str:
    """Return the contents of one generated file.

    Args:
        board: The board to render.
        output_format: A key of `FILE_NAMES`.
        output_directory: The directory that the files are written to, to which the page's links are relative. Without
            it, links are relative to the working directory and the page has no link to the CSV.
    """
    title = f"dyckbench leaderboard, {', '.join(track.suite.title for track in board.list_tracks())}"
    match output_format:
        case "markdown":
            return "\n".join([f"# {title}\n", f"<!-- {GENERATED_MARKER} -->\n", *_iter_markdown_blocks(board)])
        case "csv":
            return to_csv(build_score_table_rows(board))
        case "latex":
            return "\n".join([f"% {GENERATED_MARKER}", to_latex(build_board_tables(board, standalone=True))])
        case "html":
            return render_board_page(board, title, _build_page_links(board, output_directory))
    return render_headline_svg(board)


def write_tables(board: Board, out: str | Path, *, check: bool = False) -> list[Path]:
    """Write the board's generated files: README.md, index.html, ladders.svg, leaderboard.csv and leaderboard.tex.

    Args:
        board: The board, as `read_board` returns it.
        out: The output directory.
        check: Whether to only report the stale files, without writing anything.

    Returns:
        The paths of the files that were missing or stale.

    Raises:
        UsageError: If `out` is not writable, or has a README.md, index.html or ladders.svg that was not generated.
    """
    out = Path(out)
    texts = {out / name: render_board(board, output_format, out) for output_format, name in FILE_NAMES.items()}
    existing_texts = {path: path.read_text("utf-8", "replace") for path in texts if path.exists()}
    stale_paths = [path for path, text in texts.items() if existing_texts.get(path) != text]
    if not check:
        for path in (out / FILE_NAMES[output_format] for output_format in ("markdown", "html", "svg")):
            if path in existing_texts and GENERATED_MARKER not in existing_texts[path]:
                raise UsageError(f"{path} is not a generated file and would be overwritten; choose another --out")
        require_writable(out)
        for path in stale_paths:
            write_file(path, texts[path])
    return stale_paths


def refresh_tables(entry_path: Path) -> list[Path]:
    """Regenerate the board's files if `entry_path` is in a `leaderboards/entries` directory.

    Returns:
        The paths of all generated files, changed or not; empty if the entry is in another directory.
    """
    entries_directory = entry_path.resolve().parent
    if entries_directory.parts[-2:] != ("leaderboards", "entries"):
        return []
    write_tables(read_board(entries_directory), entries_directory.parent)
    return [entries_directory.parent / name for name in FILE_NAMES.values()]


def _round_interval(interval: Interval) -> Interval:
    """Round to 6 decimals, so that the CSV does not depend on a library's floating-point error."""
    value, low, high = interval
    return Interval(round(value, 6), low and round(low, 6), high and round(high, 6))


def _iter_rung_rows(board_entry: BoardEntry) -> Iterator[dict[str, Any]]:
    """Yield each measured rung's median accuracy, in the form of `build_score_rows`. An unmeasured seed is `nan`."""
    entry, track = board_entry.entry, board_entry.entry.find_track()
    for task, split in itertools.product(track.tasks, track.suite.limited_splits):
        fields = {"model": entry.label, "kind": entry.kind, "task": task, "split": split.name, "part": "ladder"}
        curves = collect_seed_curves(board_entry, task, split)
        medians = compute_median_curve(curves)
        for rung in sorted({rung for curve in curves for rung in curve}):
            measured = [curve[rung] for curve in curves if rung in curve]
            low, high = (min(measured), max(measured)) if len(measured) > 1 else (None, None)
            by_seed = " ".join(f"{curve.get(rung, math.nan):.6g}" for curve in curves)
            scores = {"value": medians.get(rung), "low": low, "high": high, "seeds": len(measured)}
            yield fields | {"metric": f"rung_{rung}", **scores, "by_seed": by_seed, "bound": None, "rung": rung}


def _iter_markdown_blocks(board: Board) -> Iterator[str]:
    yield f"{QUESTION} {build_headline(board, board.list_tracks()[0]).to_markdown()}"
    if build_headline_plot(board, board.list_tracks()[0]).curves:
        yield f"![Median accuracy at each rung for the top models]({FILE_NAMES['svg']})\n"
    yield f"Open [the page]({FILE_NAMES['html']}) in a browser for examples, every curve and each entry's options.\n"
    for track in board.list_tracks():
        yield f"## The track `{track.name}`, version {track.suite.version}\n\n{escape_markdown(track.description)}\n"
        for table in build_track_tables(board, track):
            yield f"### {table.title}\n"
            if table.task:
                yield f"{escape_markdown(track.get_task(table.task).description)}\n"
            yield to_markdown(table.to_table(table.title))
            yield "<details><summary>What the columns mean</summary>\n"
            for term, definition in table.glossary.items():
                yield f"- **{escape_markdown(term)}.** {escape_markdown(definition)}"
            yield "\n</details>\n"
    if (published_table := build_published_table(board)).rows:
        yield f"## {published_table.title}\n\n{to_markdown(published_table)}"


def _build_page_links(board: Board, output_directory: Path | None) -> PageLinks:
    def get_relative_url(path: Path) -> str:
        path, base = path.resolve(), (output_directory or Path()).resolve()
        return quote(Path(os.path.relpath(path, base)).as_posix()) if path.drive == base.drive else path.as_uri()

    manual_url, entries_url = board.page_settings.manual, board.url or get_relative_url(board.directory)
    if manual_url and "://" not in manual_url:
        manual_url = get_relative_url(board.directory.parent / manual_url) + "/"
    return PageLinks(
        entries_url, FILE_NAMES["csv"] if output_directory else None, manual_url, board.page_settings.repository
    )
