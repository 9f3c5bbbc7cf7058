"""Loading and labelling of a report's runs, entries and baselines."""

import json
import shutil
from pathlib import Path

import pytest

import dyckbench
from dyckbench.reports import baselines
from dyckbench.reports.sources import load_models


def test_label_lists_changed_options_and_withholds_private_values(sweep, parse_markdown):
    rows = parse_markdown(dyckbench.report_table(sweep, "markdown"))
    assert rows[0]["model"] == "sized cells=8 examples=8000 style=fancy proxy=(withheld)"


def test_copies_of_one_run_get_distinct_labels(official_runs, parse_markdown):
    copies = [shutil.copytree(official_runs[1], f"{parent}/run") for parent in "ab"]
    rows = parse_markdown(dyckbench.report_table([*copies, copies[0]], "markdown"))
    assert [row["model"] for row in rows] == ["window (run) (1)", "window (run) (2)"]


def test_entry_has_same_scores_as_its_run(run_cli, official_runs, parse_markdown):
    run_directory = official_runs[0]
    entry_path = dyckbench.submit(run_directory, author="A", url="https://example.org/x", commit="abcdef1", out="board")
    run_row, entry_row = parse_markdown(run_cli("report", run_directory, entry_path, "--format", "markdown").stdout)
    assert entry_row == run_row | {"model": "forgetful (leaderboard)"}


def test_baseline_scores_match_leaderboard(run_cli, bundled_board, parse_csv):
    Path("transformer").mkdir()  # an unrelated directory must not shadow the baseline
    rows = parse_csv(run_cli("report", "lstm", "T=transformer", "--format", "csv").stdout)
    for label, model_name in {"lstm (standard)": "lstm", "T": "transformer"}.items():
        baseline = baselines.find_baseline(bundled_board, bundled_board.list_tracks()[0], model_name)
        model_rows = [row for row in rows if row["model"] == label]
        actual = {(row["task"], row["split"], row["metric"]): float(row["value"]) for row in model_rows}
        assert baseline.name == f"{model_name}-standard"
        assert actual == pytest.approx({key: summary.interval.value for key, summary in baseline.summaries.items()})


def test_archived_entry_is_found_by_name_and_is_in_no_table(run_cli, bundled_board, parse_csv, repository_root):
    path = repository_root / "leaderboards/archive/lstm-0.1.0.json"
    by_name, by_path = (parse_csv(run_cli("report", source, "--format", "csv").stdout) for source in (path.stem, path))
    assert by_name == by_path
    assert "examples=144000" in by_name[0]["model"]
    assert path.stem not in [board_entry.name for board_entry in bundled_board.entries]
    assert {board_entry.status for board_entry in baselines.read_bundled_board(archive=True).entries} == {"reproduced"}


def test_model_name_selects_standard_entry_and_file_name_selects_archived_one():
    models = load_models(["stack-attention", "stack-attention.json"])
    assert [model.origin.split()[1] for model in models] == ["stack-attention-standard.json", "stack-attention.json"]


def test_baseline_name_selects_entry_with_current_defaults(repository_root, monkeypatch, tmp_path):
    def write_entry(name, document):
        (tmp_path / f"entries/{name}.json").write_text(json.dumps(document))

    def resolve_baseline(name):
        board = baselines.read_bundled_board()
        return baselines.find_baseline(board, board.list_tracks()[0], name).name

    monkeypatch.setattr(baselines, "BOARD_DIRECTORY", tmp_path)
    (tmp_path / "entries").mkdir()
    old_entry = json.loads((repository_root / "tests/released/0.1.0/entries/window.json").read_text())
    new_entry = old_entry | {"format": 2}
    write_entry("window", old_entry)
    write_entry("window-new", new_entry)
    write_entry("a", new_entry | {"options": old_entry["options"] | {"x": 1}, "changed_options": {"x": 1}})
    assert [resolve_baseline(name) for name in ("window", "window.json", "a")] == ["window-new", "window", "a"]

    write_entry("window", new_entry | {"author": "Later"})
    assert resolve_baseline("window") == "window"
