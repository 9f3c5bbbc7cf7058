"""CPU seconds for a baseline to learn its training range, and to have its completions scored."""

import statistics
import time

import pytest
import torch

import dyckbench
from dyckbench.leaderboard.entry import Entry
from dyckbench.results.migrations import upgrade_options
from dyckbench_networks.recurrent import Gru, Lstm
from dyckbench_networks.ssm import Ssm
from dyckbench_networks.stick_breaking import StickBreaking
from dyckbench_networks.transformer import Transformer

SEEDS = range(200, 203)  # not tuned on


def measure_fits(model, options):
    """Return the medians of the fits' CPU seconds, and of their `reach` on `dev_ladder`."""
    selection = {"tasks": "completion", "splits": "depth", "parts": "dev_ladder", "seeds": SEEDS, "device": "cpu"}
    result = dyckbench.run(model, options=options, jobs=1, progress=False, **selection)
    reaches = result.to_pandas().query("metric == 'reach'")["value"]
    return statistics.median(fit.cpu_seconds for fit in result.runs[0].fits.values()), statistics.median(reaches)


@pytest.mark.parametrize("model", [Lstm, Gru, Transformer, Ssm], ids=lambda model: model.name)
def test_time_to_learn_the_range(benchmark, record_result, repository_root, model):
    released = Entry.read(repository_root / f"leaderboards/archive/{model.name}-0.1.0.json")
    seconds, reach = benchmark.pedantic(measure_fits, (model.name, {}))
    before, reach_before = measure_fits(model.name, upgrade_options(model, released.options, released.revisions))
    result = f"reach {reach:.0f} in {seconds:.0f} s, against {reach_before:.0f} in {before:.0f} s with 0.1.0's recipe"
    record_result(f"{model.name} on dev_ladder", result, "14 in no more time", reach == 14 and seconds <= before)


def test_passes_over_the_depth_ladder(benchmark, record_result):
    """The tokens read do not depend on the weights, so a short fit will do."""
    torch.manual_seed(200)
    model, ladder = StickBreaking(examples=32, width=4, layers=1, heads=1), dyckbench.load_examples("depth", "ladder")
    model.fit(*(dyckbench.load_examples("depth", part) for part in ("train", "validation")), dyckbench.Context())
    token_counts, rungs = [], ladder.column("rung")
    model.module.network.register_forward_pre_hook(lambda _, tokens: token_counts.append(tokens[0].numel()))
    start_time = time.process_time()
    benchmark.pedantic(lambda: [model.complete_until_wrong(ladder[rungs == rung]) for rung in set(rungs)])
    passes = sum(token_counts) / ladder.lengths.sum()
    result = f"{passes:.1f} passes over the prefixes, in {time.process_time() - start_time:.0f} s"
    record_result("completing the depth ladder", result, "2.5 passes", passes <= 2.5)
