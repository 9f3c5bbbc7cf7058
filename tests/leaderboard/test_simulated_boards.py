"""Error rate and power of the board's tests, simulated from the horizons of its own seeds.

The manual quotes the rates that `SIMULATION_DRAWS=2000 pytest -s` prints.
"""

import itertools
import os
import statistics
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

import dyckbench
from dyckbench.leaderboard.ranking import select_scores
from dyckbench.leaderboard.standings import compare_all_pairs
from dyckbench.results.significance import SIGNIFICANCE_LEVEL

DRAW_COUNT = int(os.environ.get("SIMULATION_DRAWS", 40))
NOISE = 0.02
"""The standard deviation of the noise on a resampled seed's log horizon. Without it, seeds would often be tied."""


@pytest.fixture(scope="module")
def populations(open_entries):
    """The horizons of each open learned entry that has no bound among its seeds."""
    learned = (board_entry for board_entry in open_entries if board_entry.group.name == "learned")
    samples = (select_scores(board_entry, *board_entry.entry.find_track().headline) for board_entry in learned)
    return [sample for sample in samples if sample and not any(seed.bound for seed in sample.measurements)]


def draw_entry(population, seed_count, rng, factor=1):
    """Resample the seeds of `population`, which preserves bimodal outcomes, and scale their horizons by `factor`."""
    records = [record for (record,) in population.seeds.values()]
    seeds = {}
    for seed, index in enumerate(rng.integers(len(records), size=seed_count)):
        horizon = records[index].metrics["horizon"] * factor * rng.lognormal(0, NOISE)
        seeds[seed] = [records[index].model_copy(update={"metrics": {"horizon": horizon}})]
    return replace(population, seeds=seeds)


def compute_spread(population):
    return max(population.values) / min(population.values)


def assert_rate_is_within_level(count, total):
    assert binomtest(count, total, SIGNIFICANCE_LEVEL, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize("is_bimodal", [False, True])
@pytest.mark.parametrize(("entry_count", "seed_count"), [(2, 5), (10, 5), (10, 10)])
def test_identical_entries_are_rarely_separated(populations, is_bimodal, entry_count, seed_count):
    rng, separated_count = np.random.default_rng(0), 0
    selected = [population for population in populations if (compute_spread(population) > 2) == is_bimodal]
    for population in itertools.islice(itertools.cycle(selected), DRAW_COUNT):
        board = {str(index): draw_entry(population, seed_count, rng) for index in range(entry_count)}
        separated_count += any(comparison.is_significant for comparison in compare_all_pairs(board).values())
    scenario = f"{entry_count} identical entries, {seed_count} seeds, {len(selected)} sources, bimodal={is_bimodal}"
    print(f"{scenario}: some pair is separated on {separated_count / DRAW_COUNT:.1%} of boards")
    assert_rate_is_within_level(separated_count, DRAW_COUNT)


@pytest.mark.parametrize(("seed_count", "min_power"), [(5, 0.55), (10, 0.75)])
def test_mixed_boards_separate_different_entries(populations, seed_count, min_power):
    """Each board has two entries from each of five populations, so five of its 45 pairs do not differ."""
    rng, powers, false_discovery_rates = np.random.default_rng(0), [], []
    for _ in range(DRAW_COUNT):
        keys = itertools.product(rng.choice(len(populations), 5, replace=False), range(2))
        comparisons = compare_all_pairs({key: draw_entry(populations[key[0]], seed_count, rng) for key in keys})
        is_false = [first[0] == second[0] for (first, second), result in comparisons.items() if result.is_significant]
        powers.append(is_false.count(False) / 40)
        false_discovery_rates.append(sum(is_false) / max(len(is_false), 1))
    power, false_discovery_rate = statistics.fmean(powers), statistics.fmean(false_discovery_rates)
    print(f"mixed boards, {seed_count} seeds: power {power:.1%}, false discovery rate {false_discovery_rate:.1%}")
    assert power > min_power
    assert false_discovery_rate < SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("is_bimodal", [False, True])
@pytest.mark.parametrize("seed_count", [5, 10])
def test_power_grows_with_horizon_ratio(populations, is_bimodal, seed_count):
    rng, powers = np.random.default_rng(0), {}
    selected = [population for population in populations if (compute_spread(population) > 2) == is_bimodal]
    for factor in (1.05, 1.1, 1.25, 2, 5):
        detected_count = 0
        for population in itertools.islice(itertools.cycle(selected), DRAW_COUNT):
            better, worse = draw_entry(population, seed_count, rng, factor), draw_entry(population, seed_count, rng)
            (comparison,) = compare_all_pairs({"better": better, "worse": worse}).values()
            detected_count += comparison.is_significant and comparison.is_first_favoured
        powers[factor] = detected_count / DRAW_COUNT
    print(f"one pair, {seed_count} seeds, bimodal={is_bimodal}: power by ratio {powers}")
    assert powers[1.05] < powers[5 if is_bimodal else 1.25] > 0.7


def test_t_interval_undercovers_bimodal_seeds(populations):
    """This is why scores are shown with the range of their seeds, and not with a 95% interval."""
    rng, coverages = np.random.default_rng(0), []
    for population in (population for population in populations if compute_spread(population) > 2):
        intervals = (dyckbench.mean_interval(draw_entry(population, 5, rng).values) for _ in range(5 * DRAW_COUNT))
        coverages.append(np.mean([low <= statistics.fmean(population.values) <= high for _, low, high in intervals]))
    print(f"coverage of the 95% t interval: {min(coverages):.1%} to {max(coverages):.1%}")
    assert min(coverages) < 0.95
