"""Regenerate the results blocks of README.md from the rerun entries and the studies' pages.

Run it after either has changed. With `--check`, it writes nothing and fails if README.md is stale.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dyckbench.kinds import Kind
from dyckbench.leaderboard.board import Board, read_board
from dyckbench.leaderboard.groups import Group
from dyckbench.leaderboard.site.headline import build_headline
from dyckbench.leaderboard.site.tables import STACK_REMARK, BoardTable, Row, build_track_tables
from dyckbench.rendering.tables import Cell, Table, to_markdown
from dyckbench.results.underfitting import UNDERFITTING_REMARK

REPOSITORY_ROOT = Path(__file__).parents[1]
_BLOCK_PATTERN = re.compile(r"(<!-- front_page.py writes the (\w+); do not edit. -->\n).*?(<!-- end -->)", re.DOTALL)
_RANK_COLUMN_COUNT, _LEADING_COLUMN_COUNT = 2, 5
"""A headline table begins with rank and possible ranks, followed by the horizon, its ratio to the limit, and reach."""
_MODEL_COUNTS: dict[Kind, int] = {"learned": 3, "purpose-built": 3, "pretrained": 2, "programmed": 2}
_STUDY_CITATIONS = {"yu2019": "Yu, Vu and Kuhn (2019)", "boden1999": "Bodén et al. (1999)"}
_VERDICTS = ("holds", "unclear", "does not hold")


def _iter_result_paragraphs(board: Board) -> Iterator[str]:
    """For each track, yield a table of its leading learned group, and one of the best models of the other groups."""
    for track in board.list_tracks():
        task, selector = track.headline
        tables = [table for table in build_track_tables(board, track) if table.task == task]
        groups = [
            (group, table, _select_best_row_per_model(rows))
            for table in tables
            for group, rows in table.group_rows().items()
        ]
        split = track.suite.get_split(selector.splits[0])
        yield f"### The track `{track.name}`\n"
        yield f"{track.description} The tables show the task `{task}`, trained up to {split.name} {split.limit}.\n"
        if track != board.list_tracks()[0]:
            yield build_headline(board, track).to_markdown()
        if groups and groups[0][0].kind == "learned":
            group, table, rows = groups.pop(0)
            yield _introduce_group(group, rows)
            yield _render_table([(table, row) for row in rows], ranked=True)
        if other_rows := [(table, row) for group, table, rows in groups for row in rows[: _MODEL_COUNTS[group.kind]]]:
            yield "The best models of the other groups are:\n"
            yield _render_table(other_rows, ranked=False)


def _select_best_row_per_model(rows: Sequence[Row]) -> list[Row]:
    best_rows: dict[str, Row] = {}
    for row in rows:
        if row.scores:
            best_rows.setdefault(row.board_entry.entry.model, row)
    return list(best_rows.values())


def _introduce_group(group: Group, rows: Sequence[Row]) -> str:
    qualifier = " without a built-in stack" * any(STACK_REMARK in row.remarks for row in rows)
    rows = [row for row in rows if STACK_REMARK not in row.remarks]
    fitted_count = sum(UNDERFITTING_REMARK not in row.remarks for row in rows)
    clause = f"{fitted_count or 'none'} {'stay' if fitted_count > 1 else 'stays'} 95% correct up to the training limit"
    description = "" if group.is_open else f"{group.description} "
    return f"{description}Of the architectures{qualifier} ({len(rows)} in all), {clause}. The best entry of each is:\n"


def _render_findings() -> str:
    table = Table("", ["paper", "findings that hold", "are unclear", "do not hold"])
    for study, citation in _STUDY_CITATIONS.items():
        page = (REPOSITORY_ROOT / f"docs/{study}.md").read_text("utf-8")
        # A row that begins with "Ours:" is this project's finding, not a claim of the paper.
        verdicts = re.findall(rf"^\| (?!Ours:).*\| ({'|'.join(_VERDICTS)}) \|$", page, re.MULTILINE)
        table.add(Cell(citation, link=f"docs/{study}.md"), *(str(verdicts.count(verdict)) for verdict in _VERDICTS))
    return to_markdown(table)


def _render_table(rows: Sequence[tuple[BoardTable, Row]], *, ranked: bool) -> str:
    """Return rows of board tables as Markdown: their ranks or else their group, the leading columns and their size."""
    leading_columns = rows[0][0].columns[0 if ranked else _RANK_COLUMN_COUNT : _LEADING_COLUMN_COUNT]
    headings = [*(column.heading for column in leading_columns), "parameters"]
    text_headings = ["model", "status"] if ranked else ["model", "group", "status"]
    table = Table("", [*text_headings, *headings], text_column_count=len(text_headings))
    for source, row in rows:
        cells = {column.heading: cell for column, cell in zip(source.columns, row.cells, strict=True)}
        label = row.label + f", which {STACK_REMARK}" * (STACK_REMARK in row.remarks)
        group = [] if ranked else [row.board_entry.group.name]
        table.add(label, *group, row.status, *(cells[heading] for heading in headings))
    return to_markdown(table)


def main(check: bool) -> None:
    """Rewrite the generated blocks of README.md; with `check`, only exit with an error if they are stale."""
    board, path = read_board(REPOSITORY_ROOT / "leaderboards/entries"), REPOSITORY_ROOT / "README.md"
    # Entries without a rerun are excluded, so the README has no unverified claim and a submission need not change it.
    board = replace(board, entries=[board_entry for board_entry in board.entries if board_entry.status != "reported"])
    headline = build_headline(board, board.list_tracks()[0]).to_markdown()
    blocks = {"answer": headline, "results": "\n".join(_iter_result_paragraphs(board)), "findings": _render_findings()}
    old_text = path.read_text("utf-8")
    new_text = _BLOCK_PATTERN.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n{match[3]}", old_text)
    if not check:
        path.write_text(new_text, "utf-8", newline="\n")
    elif new_text != old_text:
        sys.exit(f"{path} is stale; run: python leaderboards/front_page.py")


if __name__ == "__main__":
    main(check="--check" in sys.argv)
