"""The columns of a board's tables. Each has a heading, a definition and a function that builds an entry's cell."""

import statistics
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from dyckbench.leaderboard.board import BoardEntry
from dyckbench.leaderboard.ranking import RankedEntry, select_scores
from dyckbench.leaderboard.standings import PairComparisons, find_possible_ranks
from dyckbench.rendering.tables import Cell, build_score_cell
from dyckbench.results.significance import SIGNIFICANCE_LEVEL
from dyckbench.tasks.ladder import LadderMetric, format_horizon_ratio
from dyckbench.tasks.metrics import Metric
from dyckbench.tracks.track import MetricSelector, Track

_UNIT_NOTES = {
    "ratio": "It is a percentage, averaged over seeds.",
    "ordinal": "It is the lower median over seeds.",
    "unbounded": "",
}
_LADDER_MEAN_NOTE = (
    "It is not an accuracy: all rungs have equal weight, so it measures how much of the ladder is passed."
)
_BOUND_NOTE = "A value with < or ≥ is a bound: the crossing is outside the range that was measured."


class Column(NamedTuple):
    """A column of a board table."""

    heading: str
    description: str
    build_cell: Callable[[RankedEntry], Cell]
    role: Literal["key", "number", "extra", "rank", "text"] = "number"
    """`key` determines the rank, `extra` is omitted from tables for papers, and in a `rank` lower is better."""
    metric: Metric | None = None
    """The metric that the column shows, if any."""


def build_integer_cell(value: int | None) -> Cell:
    """Return a cell with `value` and thousands separators, or a blank one for None."""
    return Cell("") if value is None else Cell(f"{value:,}", value)


def build_mean_cell(values: Sequence[float | None]) -> Cell:
    """Return a cell with the mean of `values`, rounded to an integer. None is ignored; with no value, it is blank."""
    numbers = [value for value in values if value is not None]
    return build_integer_cell(round(statistics.fmean(numbers)) if numbers else None)


def describe_metric(metric: Metric) -> str:
    """Return the definition of `metric`, with its unit and how it is aggregated over seeds."""
    is_ladder_mean = isinstance(metric, LadderMetric) and metric.unit == "ratio"
    notes = _UNIT_NOTES[metric.unit], _LADDER_MEAN_NOTE * is_ladder_mean, _BOUND_NOTE * metric.has_bounds
    return " ".join(filter(None, [metric.description, *notes]))


def build_metric_column(heading: str, track: Track, task: str, selector: MetricSelector, *, is_key: bool) -> Column:
    """Return a column of the selected metric. If it `is_key`, a ranking key, it also shows the range of the seeds."""
    metric, splits = track.get_metric(task, selector.metric), " and ".join(selector.splits)
    scope = f"averaged over the splits {splits}" if len(selector.splits) > 1 else f"on the split {splits}"

    def build_cell(ranked: RankedEntry) -> Cell:
        if (scores := select_scores(ranked.board_entry, task, selector)) is None:
            entry = ranked.board_entry.entry
            # On each of its splits, a protocol runs every task that the model supports.
            has_task = any(score.task == task for score in entry.results)
            is_unsupported = not has_task and all(map(entry.count_seeds, selector.splits))
            return Cell("not run" if entry.protocol and not is_unsupported else "")
        cell = build_score_cell(metric, scores.measurements if is_key else [scores.aggregate])
        return cell._replace(value=round(scores.aggregate.value, 6))

    description = f"Task {task}, {scope}. {describe_metric(metric)}"
    return Column(heading, description, build_cell, "key" if is_key else "number", metric)


def build_horizon_ratio_column(limit: int) -> Column:
    """Return the column that divides the first ranking key, a horizon, by the training `limit`."""

    def build_cell(ranked: RankedEntry) -> Cell:
        if (scores := ranked.key_scores[0]) is None:
            return Cell("")
        return Cell(format_horizon_ratio(scores.aggregate, limit), round(scores.aggregate.value / limit, 6))

    return Column("× limit", f"The horizon as a multiple of the training limit, {limit}.", build_cell)


def build_rank_columns(comparisons: PairComparisons) -> list[Column]:
    """Return the columns `rank` and `possible ranks`, given the `comparisons` between the ranked entries."""

    def build_range_cell(ranked: RankedEntry) -> Cell:
        ranks = find_possible_ranks(ranked, comparisons)
        return Cell(str(ranks), (ranks.best + ranks.worst) / 2) if ranks else Cell("")

    description = (
        "The ranks that the data leave open. Every two ranked entries of a group are compared on the first ranking "
        "metric, by the exact permutation test of their seeds' rank sum (pretrained models: by a test over rows), at "
        f"a false discovery rate of {SIGNIFICANCE_LEVEL:.0%}."
    )
    return [
        Column("rank", "The entry's rank within its group.", lambda ranked: build_integer_cell(ranked.rank), "rank"),
        Column("possible ranks", description, build_range_cell, "rank"),
    ]


def build_budget_columns(splits: Sequence[str]) -> list[Column]:
    """Return the columns `seeds`, `parameters` and `examples`, for the fits on `splits` if an entry has any."""

    def count_seeds(ranked: RankedEntry) -> Cell:
        scores = ranked.key_scores[0]
        return build_integer_cell(len(scores.seeds) if scores else ranked.board_entry.entry.seeds)

    def average_fits(board_entry: BoardEntry, name: str) -> Cell:
        fits = [fit for fit in board_entry.entry.fits if fit.split in splits] or board_entry.entry.fits
        return build_mean_cell([getattr(fit, name) for fit in fits])

    return [
        Column("seeds", "The number of distinct runs, each with its own random seed. All of them count.", count_seeds),
        Column("parameters", "The number of weights.", lambda ranked: average_fits(ranked.board_entry, "parameters")),
        Column(
            "examples",
            "The number of training rows per seed, including repeats, or in a pretrained model's prompt.",
            lambda ranked: average_fits(ranked.board_entry, "examples"),
        ),
    ]


AUTHOR_COLUMN = Column(
    "author", "Who submitted the entry.", lambda ranked: Cell(ranked.board_entry.entry.author), "text"
)
CONFIGURATIONS_COLUMN = Column(
    "configurations tried",
    "The number of configurations that the author reports trying.",
    lambda ranked: build_integer_cell(ranked.board_entry.entry.configurations_tried),
)
