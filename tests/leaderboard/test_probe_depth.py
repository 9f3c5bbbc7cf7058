"""`probe_depth` and the scores of `random`, from a run to its report and its entry on a board."""

import csv
from pathlib import Path

import pytest

import dyckbench
from dyckbench.leaderboard.ranking import rank_entries
from dyckbench.leaderboard.site.details import build_entry_details
from dyckbench.reports.run_summary import summarise_runs
from dyckbench.tracks.tags import TAGS

RANDOM_NOTE = "the baseline random scores invariance 3.6"


@pytest.fixture(scope="module")
def oracle_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("probe")
    (run,) = dyckbench.run("oracle", tasks="equivalence", splits="depth", out=directory, jobs=1, progress=False).runs
    return run


def test_report_plots_accuracy_at_each_level(oracle_run):
    dyckbench.report([oracle_run, "random"])
    rows = list(csv.DictReader(Path("report/probe-depth.csv").read_text().splitlines()))
    assert [(row["level"], row["right"]) for row in rows[:8]] == [(str(level), "1000") for level in range(1, 9)]
    assert "≥8" in Path("report/table.md").read_text()


def test_entry_is_ranked_by_probe_depth_and_shows_each_level(oracle_run):
    entry = dyckbench.verify(dyckbench.submit(oracle_run, out="entries", author="A")).entry
    assert {"probe/train", "probe/test"} <= entry.data.keys()
    board = dyckbench.read_board("entries")
    (ranked,) = rank_entries(board, TAGS, "equivalence")
    assert ranked.sort_key == (8,)
    tables = {table.title: table for table in build_entry_details(board, ranked.board_entry).tables}
    assert [row[1].text for row in tables["Probe accuracy by stack level"].rows] == ["100"] * 8


def test_entry_without_probe_depth_shows_invariance_and_random(repository_root):
    path = repository_root / "leaderboards/archive/lstm-0.1.0.json"
    table = dyckbench.report_table(path, "markdown")
    assert "probe_depth" not in table
    assert RANDOM_NOTE in table
    Path("entries").mkdir()
    path.copy_into("entries")
    (ranked,) = rank_entries(dyckbench.read_board("entries"), TAGS, "equivalence")
    assert (ranked.rank, ranked.unranked_reason) == (None, "probe_depth was not measured")


def test_run_summary_states_random_score_with_invariance():
    runs = dyckbench.run("counter", tasks="equivalence", splits="in-domain", limit=50, jobs=1, progress=False).runs
    assert RANDOM_NOTE in summarise_runs(runs).notes[0]
    assert RANDOM_NOTE in summarise_runs(runs, verbose=True).tables[0].note
