"""Pairwise comparisons of the models of a report."""

import pytest
from scipy import stats

import dyckbench


def test_default_comparison_tests_horizon_and_ends_in_verdict(parse_csv):
    sources = {
        "alibi": "transformer-positions-alibi",
        "sinusoidal": "transformer-positions-sinusoidal",
        "stack": "stack-rnn",
    }
    rows = parse_csv(dyckbench.report_table(sources, "csv", differences=True))
    assert {row["score"] for row in rows if row["score"].startswith("completion")} == {"completion/depth/horizon"}
    rows = [row for row in rows if row["score"].startswith("completion")]
    expected_p_values = stats.false_discovery_control([float(row["p"]) for row in rows])
    assert [float(row["corrected_p"]) for row in rows] == pytest.approx(expected_p_values)
    assert rows[0]["verdict"].startswith("The data cannot tell whether alibi or sinusoidal is better on completion")
    assert rows[1]["verdict"].startswith("stack is better than alibi on completion horizon")


def test_against_compares_each_model_with_named_model(run_cli, sweep_pattern, official_runs, parse_markdown):
    options = "--score", "completion/depth/within", "--against", "window", "--format", "markdown"
    rows = parse_markdown(run_cli("report", official_runs[1], f"S={sweep_pattern}", *options).stdout)
    assert [(row["model A"], row["model B"]) for row in rows] == [(f"S cells={n}", "window") for n in (8, 16, 32)]
    assert rows[-1]["verdict"] == "The data cannot tell: a test needs at least 6 seeds."
