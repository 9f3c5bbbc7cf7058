"""Splitting of wide tables for the terminal."""

import pytest
from rich.console import Console

import dyckbench
from dyckbench.leaderboard.site.tables import build_board_tables
from dyckbench.rendering.terminal import to_terminal


@pytest.fixture(scope="module")
def board_tables(repository_root):
    return build_board_tables(dyckbench.read_board(repository_root / "leaderboards/entries"))


def find_completion_table(tables):
    return next(table for table in tables if table.title == "completion (tags, version 1)")


def render_table(table, width):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(*to_terminal(table, width))
    return capture.get()


@pytest.mark.parametrize("width", [72, 80, 100, 132, 400])
def test_scores_and_model_names_are_not_wrapped(board_tables, width):
    for table in board_tables:
        output = render_table(table, width)
        scores = {cell.text for row in table.rows for cell in row[table.text_column_count :]}
        model_names = {row[1].text.split()[0] for row in table.rows}
        assert {text for text in scores | model_names if len(text) < 26 and text not in output} == set()


@pytest.mark.parametrize(("width", "expected_split"), [(80, True), (400, False)])
def test_table_is_split_only_when_too_wide(board_tables, width, expected_split):
    table = find_completion_table(board_tables)
    assert (f"{table.title}, continued" in render_table(table, width)) == expected_split


def test_heading_is_not_wrapped_when_table_fits(board_tables):
    assert "embedded-depth reach" in render_table(find_completion_table(board_tables), 400)
