"""Rejection rates for honest and forged entries, simulated from the seed distributions of the project's board.

The manual quotes the rates that `RERUN_DRAWS=2000 pytest -s` prints.
"""

import os
from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import binomtest

from dyckbench.leaderboard.entry import Entry
from dyckbench.leaderboard.rerun_comparison import collect_metric_values, compare_entries, run_permutation_test

DRAW_COUNT = int(os.environ.get("RERUN_DRAWS", 100))


class SeedDistribution(NamedTuple):
    """An entry's `values`, with shape (seeds, metrics), and each metric's split index and whether it is a ratio."""

    values: np.ndarray
    split_indices: np.ndarray
    is_ratio: np.ndarray


@pytest.fixture(scope="module")
def entries(open_entries):
    return {board_entry.name: board_entry.entry for board_entry in open_entries}


@pytest.fixture(scope="module")
def distributions(entries):
    return {name: build_distribution(entry) for name, entry in entries.items() if entry.seeds >= 5}


def build_distribution(entry):
    track, values = entry.find_track(), collect_metric_values(entry)
    is_ratio = [task != "fit" and track.get_metric(task, metric).unit == "ratio" for task, _, metric in values]
    split_indices = np.unique([split for _, split, _ in values], return_inverse=True)[1]
    return SeedDistribution(np.array(list(values.values()), float).T, split_indices, np.array(is_ratio))


def sample_bootstrap(distribution, seed_count, rng):
    """Resample the entry's fits for each split, which preserves bimodal outcomes."""
    values, split_indices, _ = distribution
    seed_indices = rng.integers(len(values), size=(seed_count, split_indices.max() + 1))
    return np.take_along_axis(values, seed_indices[:, split_indices], axis=0)


def sample_normal(distribution, seed_count, rng):
    """Draw each metric independently, with the entry's mean and standard deviation."""
    values, _, is_ratio = distribution
    samples = rng.normal(values.mean(axis=0), values.std(axis=0, ddof=1), (seed_count, values.shape[1]))
    return np.clip(samples, 0, np.where(is_ratio, 1, np.inf))


def count_rejections(distributions, sample, seed_count, draw_count, forge=None):
    """Return the number of simulated entries that are rejected, and the number simulated."""
    rng, counts = np.random.default_rng(0), []
    for distribution in distributions.values():
        counts.append(0)
        for _ in range(draw_count):
            reported, rerun = np.split(sample(distribution, 2 * seed_count, rng), 2)
            reported = forge(reported, distribution.is_ratio) if forge else reported
            counts[-1] += run_permutation_test(reported, rerun, distribution.is_ratio).any()
    rates = np.array(counts) / draw_count
    scenario = f"{forge.__name__ if forge else 'honest'}, {sample.__name__}, {seed_count} seeds"
    print(f"{scenario}: {rates.mean():.2%}; by entry {rates.min():.2%} to {rates.max():.2%}")
    return sum(counts), draw_count * len(counts)


@pytest.mark.parametrize(
    ("sample", "seed_count", "draw_count"),
    [(sample_bootstrap, 5, DRAW_COUNT), (sample_normal, 5, DRAW_COUNT), (sample_normal, 10, DRAW_COUNT // 20)],
)
def test_false_rejection_rate_is_under_one_percent(distributions, sample, seed_count, draw_count):
    rejected, total = count_rejections(distributions, sample, seed_count, draw_count)
    assert binomtest(rejected, total, 0.01, alternative="greater").pvalue > 0.05


def halve_error_rates(values, is_ratio):
    return np.where(is_ratio, (values + 1) / 2, values)


def duplicate_best_seed(values, is_ratio):
    return np.tile(values[values[:, is_ratio].mean(axis=1).argmax()], (len(values), 1))


@pytest.mark.parametrize(("forge", "min_rate"), [(halve_error_rates, 0.95), (duplicate_best_seed, 0.7)])
def test_forged_entries_are_rejected(distributions, forge, min_rate):
    weak_models = "tagger-all", "tagger-last", "generator-simple", "generator-attention"
    selected = {name: distributions[name] for name in weak_models}
    rejected, total = count_rejections(selected, sample_bootstrap, 5, DRAW_COUNT // 5, forge)
    assert rejected / total > min_rate


@pytest.mark.parametrize(("solved", "expected"), [([1, 1, 1, 0, 0], False), ([0, 0, 0, 0, 0], True)])
def test_permutation_test_against_five_solved_seeds(solved, expected):
    reported = np.array(solved, float)[:, None]
    assert run_permutation_test(reported, np.ones((5, 1)), np.array([True])).tolist() == [expected]


def replace_count(entry, part, group, key, correct):
    """Return `entry` with one count of its completion results on the depth split replaced."""

    def update_score(score):
        if (score.task, score.split, score.part) != ("completion", "depth", part):
            return score
        counts = score.counts | {group: score.counts[group] | {key: (correct, score.counts[group][key][1])}}
        return score.model_copy(update={"counts": counts, "metrics": {}})

    return entry.model_copy(update={"results": list(map(update_score, entry.results))})


def find_mismatched_metrics(entry, rerun):
    return {comparison.metric for comparison in compare_entries(entry, rerun, "over rows") if not comparison.agrees}


def test_comparison_over_rows_allows_rung_to_cross_threshold(entries):
    oracle = entries["oracle"]
    passed, stopped = (replace_count(oracle, "ladder", "rung", "8", correct) for correct in (161, 159))
    assert find_mismatched_metrics(passed, stopped) == set()
    assert {"ladder", "reach"} <= find_mismatched_metrics(oracle, stopped)


@pytest.mark.parametrize(("correct", "expected"), [(9_900, set()), (9_700, {"accuracy"})])
def test_comparison_over_rows_ignores_difference_within_tolerance(entries, correct, expected):
    rerun = replace_count(entries["oracle"], "test", "overall", "accuracy", correct)
    assert find_mismatched_metrics(entries["oracle"], rerun) == expected


@pytest.mark.parametrize("method", ["seed by seed", "over seeds", "over rows"])
def test_rerun_may_continue_past_early_stop(write_entry, method):
    entry, rerun = (Entry.read(write_entry("net", ladder)) for ladder in ([200, 150], [200, 150, *[120] * 9, 0]))
    assert all(comparison.agrees for comparison in compare_entries(entry, rerun, method))
