"""Possible ranks, the groups of a protocol, and the standing of a new entry."""

from dataclasses import replace

import pytest

import dyckbench
from dyckbench.leaderboard.board import BoardEntry
from dyckbench.leaderboard.entry import Entry, EntryFit
from dyckbench.leaderboard.ranking import rank_entries
from dyckbench.leaderboard.site.export import render_board
from dyckbench.leaderboard.site.headline import build_headline
from dyckbench.leaderboard.site.tables import build_track_tables
from dyckbench.leaderboard.standings import compare_ranked_entries, find_possible_ranks, find_standing
from dyckbench.results.search import ProtocolRecord, Trial
from dyckbench.tracks.tags import TAGS


def build_ladders(passed_rung_count, correct_counts=range(10, 60, 10)):
    return [[200] * passed_rung_count + [correct] for correct in correct_counts]


def load_board(**updates_by_name):
    board = dyckbench.read_board("leaderboards/entries")
    entries = [
        BoardEntry(item.name, item.entry.model_copy(update=updates_by_name.get(item.name))) for item in board.entries
    ]
    return replace(board, entries=entries)


def compute_possible_ranks(board=None):
    board = board or load_board()
    comparisons, entries = compare_ranked_entries(board, TAGS, "completion"), rank_entries(board, TAGS, "completion")
    return {entry.board_entry.name: str(find_possible_ranks(entry, comparisons)) for entry in entries}


def test_possible_ranks_span_entries_that_are_not_separated(write_entry):
    write_entry("first", *build_ladders(9))
    write_entry("second", *build_ladders(8, range(15, 65, 10)))
    write_entry("third", *build_ladders(8))
    write_entry("fourth", *build_ladders(6))
    write_entry("stack", [200] * 19, kind="purpose-built")
    assert compute_possible_ranks() == {"first": "1", "second": "2–3", "third": "2–3", "fourth": "4", "stack": "1"}


def test_possible_ranks_are_adjusted_for_all_pairs_of_group(write_entry):
    write_entry("upper", *build_ladders(6, [30, 60, 70, 80, 90]))
    write_entry("lower", *build_ladders(6, [0, 10, 20, 40, 50]))
    assert compute_possible_ranks() == {"upper": "1", "lower": "2"}  # p = 0.032
    write_entry("middle", *build_ladders(6, [5, 25, 45, 65, 85]))
    assert set(compute_possible_ranks().values()) == {"1–3"}


def test_early_stop_leaves_higher_ranks_possible(write_entry):
    write_entry("deep", *build_ladders(15))
    write_entry("stopped", [200] * 8 + [150])
    write_entry("shallow", *build_ladders(6))
    assert compute_possible_ranks() == {"deep": "1–2", "stopped": "1–2", "shallow": "3"}


def test_pretrained_entries_are_compared_over_rows(write_entry):
    for name, correct in {"a": 150, "b": 142, "c": 20}.items():
        write_entry(name, [200, correct, 0], kind="pretrained")
    assert compute_possible_ranks() == {"a": "1–2", "b": "1–2", "c": "3"}


def test_entry_with_one_distinct_fit_has_no_spread_or_separation(write_entry):
    write_entry("copied", *build_ladders(15))
    write_entry("net", *build_ladders(6))
    fits = [EntryFit(split="depth", seed=seed, duplicate_of=0 if seed else None) for seed in range(5)]
    board = load_board(copied={"fits": fits})
    assert compute_possible_ranks(board) == {"copied": "1–2", "net": "1–2"}
    row = build_track_tables(board, TAGS)[1].rows[0]
    assert (row.cells[2].text, row.remarks) == ("79.2", ["5 seeds, 1 distinct fit"])


@pytest.mark.parametrize("output_format", ["markdown", "latex", "html"])
def test_standard_entries_are_ranked_first_and_apart(write_entry, output_format):
    write_entry("open", *build_ladders(15))
    write_entry("net", *build_ladders(7, range(0, 100, 10)))
    assert "The standard protocol" not in render_board(load_board(), output_format)

    trials = [
        Trial(learning_rate=0.012, seeds=[100], accuracy=0.9),
        Trial(learning_rate=0.048, seeds=[100], diverged=True),
    ]
    protocol = ProtocolRecord(name="standard", version=1, size_option="width", next_size_parameters=1, trials=trials)
    board = load_board(net={"protocol": protocol})
    assert list(compute_possible_ranks(board).items()) == [("net", "1"), ("open", "1")]
    text = render_board(board, output_format)
    assert "The standard protocol treats every architecture alike: at most 32,000 parameters" in text
    assert ("the only architecture, net (standard)" in text, "diverged" in text) == (
        output_format != "latex",
        output_format == "html",
    )


def test_standard_tables_show_only_splits_that_rank_a_task(write_entry):
    write_entry("open", *build_ladders(15))
    write_entry("net", *build_ladders(7, range(0, 100, 10)))
    protocol = ProtocolRecord(name="standard", version=1, size_option="width", next_size_parameters=1, trials=[])
    tables = {table.identifier: table for table in build_track_tables(load_board(net={"protocol": protocol}), TAGS)}
    assert {name: [row.board_entry.name for row in table.rows] for name, table in tables.items()} == {
        "Overview-standard": ["net"],
        "Overview": ["open"],
        "completion-standard": ["net"],
        "completion": ["open"],
    }
    assert tables["completion"].glossary.keys() - tables["completion-standard"].glossary.keys() == {
        "length reach",
        "in-domain accuracy",
    }
    overview = tables["Overview-standard"]
    cells = {column.heading: cell.text for column, cell in zip(overview.columns, overview.rows[0].cells, strict=True)}
    assert (cells["tag-last beyond"], cells["equivalence probe_depth"]) == ("not run", "")


def test_summary_counts_architectures_and_states_built_in_stack_apart(write_entry, write_file):
    write_entry("stack", *build_ladders(15))
    write_entry("net", *build_ladders(8))
    write_entry("variant", *build_ladders(7), model="net")
    write_entry("other", *build_ladders(6))
    write_file("leaderboards/page.json", '{"stack_models": ["stack"]}')
    evidence = build_headline(load_board(), TAGS).evidence
    assert "the best of 2 architectures, net, is correct" in evidence
    assert evidence.endswith("With a stack built in, stack has a horizon of 81.2.")


def test_new_entry_has_possible_ranks_and_neighbours(write_entry):
    write_entry("upper", *build_ladders(9))
    write_entry("lower", *build_ladders(8))
    board = load_board()
    new_entry = Entry.read(write_entry("mine", *build_ladders(8, range(15, 65, 10))))
    standing = find_standing(board, BoardEntry("mine", new_entry))
    assert (standing.ranked_entry.rank, str(standing.possible_ranks), standing.ranked_count) == (2, "2–3", 3)
    assert standing.above.verdict.startswith("upper is better than mine on horizon")
    assert standing.below.verdict.startswith("The data cannot tell whether mine or lower is better")

    copy = find_standing(board, board.entries[1])
    assert (copy.ranked_entry.rank, copy.ranked_count, copy.above.label) == (1, 3, "upper")
    unranked = find_standing(board, BoardEntry("zero", Entry.read(write_entry("zero", [0]))))
    assert (unranked.possible_ranks, unranked.above.label, unranked.below) == (None, "lower", None)
