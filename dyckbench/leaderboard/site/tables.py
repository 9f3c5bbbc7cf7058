"""Construction of a board's tables, with the notes and keys that explain them."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from dyckbench.leaderboard import ranking
from dyckbench.leaderboard.board import Board, BoardEntry
from dyckbench.leaderboard.groups import Group
from dyckbench.leaderboard.ranking import RankedEntry
from dyckbench.leaderboard.reproductions import STATUS_DESCRIPTIONS
from dyckbench.leaderboard.site import columns
from dyckbench.leaderboard.site.columns import Column
from dyckbench.leaderboard.site.seed_axis import SeedAxis, build_seed_axis
from dyckbench.leaderboard.standings import compare_ranked_entries
from dyckbench.rendering.tables import Cell, Table
from dyckbench.results.significance import SeedScores
from dyckbench.results.underfitting import UNDERFITTING_REMARK, describe_underfitting
from dyckbench.tasks.ladder import HORIZON
from dyckbench.tasks.metrics import describe_random_scores
from dyckbench.tracks.track import MetricSelector, Track

STACK_REMARK = "has a built-in stack"
_PAPER_NOTE = (
    "A rung is one level of difficulty in the test. Fractions are percentages and means over seeds; rungs and stack "
    "levels are lower medians."
)
_STATUS_DESCRIPTION = " ".join(f"{name.capitalize()}: {text}" for name, text in STATUS_DESCRIPTIONS.items())


class Row(NamedTuple):
    """One entry's row. `cells` has one cell per column, and `remarks` are displayed next to the label."""

    board_entry: BoardEntry
    label: str
    cells: list[Cell]
    remarks: list[str]
    scores: SeedScores | None
    """The seeds behind the first ranking key, if the table has one and the entry was run for it."""

    @property
    def status(self) -> str:
        """The entry's status, with a note if it was scored from prediction files."""
        return self.board_entry.status + (", from predictions" if self.board_entry.entry.from_predictions else "")


class BoardTable(NamedTuple):
    """A table with one row per entry, by group. `note` gives the training limits and explains the order of the rows."""

    task: str | None
    """The task that the table ranks, or None for an overview."""
    is_open: bool
    """Whether the table has the open entries, or those that follow a protocol."""
    note: str
    columns: list[Column]
    rows: list[Row]
    seed_axis: SeedAxis | None = None
    """The scale on which the page draws the seeds of the first ranking key."""

    @property
    def title(self) -> str:
        """The heading, such as `completion` or `Overview, standard protocol`."""
        return (self.task or "Overview") + ", standard protocol" * (not self.is_open)

    @property
    def identifier(self) -> str:
        """The title without spaces, for an anchor or a LaTeX label."""
        return (self.task or "Overview") + "-standard" * (not self.is_open)

    @property
    def glossary(self) -> dict[str, str]:
        """The definition of each column, and of the status that is displayed next to each label."""
        return {column.heading: column.description for column in self.columns} | {"status": _STATUS_DESCRIPTION}

    def group_rows(self) -> dict[Group, list[Row]]:
        """Return the rows of each group, in table order."""
        return {group: list(rows) for group, rows in itertools.groupby(self.rows, lambda row: row.board_entry.group)}

    def to_table(self, title: str) -> Table:
        """Return a plain table without column descriptions, for the terminal, Markdown and LaTeX."""
        has_remarks = any(row.remarks for row in self.rows)
        headings = ["group", "model", "status", *(column.heading for column in self.columns), *["remark"] * has_remarks]
        text_column_count = 3 + sum(column.role == "text" for column in self.columns)
        protocol_notes = (group.description for group in self.group_rows() if not group.is_open)
        note = " ".join([self.note, *protocol_notes])
        table = Table(title, headings, note=note, text_column_count=text_column_count, grouped=True)
        for row in self.rows:
            model, remarks = Cell(row.label, link=row.board_entry.entry.code.url), ["; ".join(row.remarks)]
            table.add(row.board_entry.group.name, model, row.status, *row.cells, *remarks * has_remarks)
        return table

    def to_paper_table(self, title: str, label: str) -> Table:
        """Return a narrow table that stands alone, with a key in its note. Remarks become numbers in that key."""
        remarks = dict.fromkeys(remark for row in self.rows for remark in row.remarks)
        numbers = {remark: str(number) for number, remark in enumerate(remarks, start=1)}
        is_included = [column.role != "extra" for column in self.columns]
        included_columns = list(itertools.compress(self.columns, is_included))
        terms = dict(
            (column.metric.name, column.metric.description) if column.metric else (column.heading, column.description)
            for column in included_columns
        )
        if any(column.metric and column.metric.has_bounds for column in included_columns):
            terms["< and ≥"] = "The value is a bound."
        terms |= {f"remark {number}": f"{remark}." for remark, number in numbers.items()}
        rows = [
            row._replace(
                cells=[*itertools.compress(row.cells, is_included)], remarks=[numbers[text] for text in row.remarks]
            )
            for row in self.rows
        ]
        table = self._replace(columns=included_columns, rows=rows).to_table(title)
        key = " ".join(f"{term}: {definition}" for term, definition in terms.items())
        return replace(table, note=f"{table.note} {_PAPER_NOTE} Key. {key}", label=label)


def build_board_tables(board: Board, *, standalone: bool = False) -> list[Table]:
    """Return the board's non-empty plain tables: each track's overview and task tables, then the published results.

    Args:
        board: The board.
        standalone: Whether each table is for a paper, as `BoardTable.to_paper_table` builds it.
    """
    tables, tracks = [], board.list_tracks()
    for track in tracks:
        title_suffix = f" ({track.name}, version {track.suite.version})" if standalone or len(tracks) > 1 else ""
        for table in build_track_tables(board, track):
            title = table.title + title_suffix
            label = f"tab:dyckbench-{track.name}-{track.suite.version}-{table.identifier}"
            tables.append(table.to_paper_table(title, label) if standalone else table.to_table(title))
    return [table for table in [*tables, build_published_table(board)] if table.rows]


@lru_cache(maxsize=8)  # every output format needs the tables
def build_track_tables(board: Board, track: Track) -> list[BoardTable]:
    """Return the non-empty overviews and task tables, with the headline task first and standard before open entries."""
    tables = [_build_overview_table(board, track, is_open) for is_open in (False, True)]
    for task, is_open in itertools.product(ranking.list_tasks(track), (False, True)):
        tables.append(_build_task_table(board, track, task, is_open))
    return [table for table in tables if table.rows]


def build_published_table(board: Board) -> Table:
    """Return the table of scores quoted from papers, which may have no rows."""
    note = "As published, on each paper's own data and by its own rules. They are not entries and are not ranked."
    headings, label = ["source", "model", "metric", "percent"], "tab:dyckbench-published"
    table = Table("Published results", headings, note=note, text_column_count=3, grouped=True, label=label)
    for result in board.published:
        table.add(result.source, result.model, result.measure, Cell(f"{result.percent:g}", result.percent))
    return table


def _build_overview_table(board: Board, track: Track, is_open: bool) -> BoardTable:
    headline_task, headline = track.headline
    selectors = {task: track.get_ranking(task).primary for task in ranking.list_tasks(track)}
    metric_columns = [
        columns.build_metric_column(f"{task} {selector.metric}", track, task, selector, is_key=False)
        for task, selector in selectors.items()
    ]
    metric_columns[1:1] = _build_horizon_companions(track, headline_task, headline)
    table_columns = [columns.AUTHOR_COLUMN, *metric_columns, columns.CONFIGURATIONS_COLUMN]
    entries = (
        RankedEntry(board_entry, [ranking.select_scores(board_entry, headline_task, headline)])
        for board_entry in ranking.sort_entries(board, track)
        if board_entry.group.is_open == is_open
    )
    blank_cause = "the entry was not run for that metric" if is_open else "the model cannot do that task"
    note = (
        f"The metric that ranks each task. Rows are ordered by {headline_task}, and a blank means that {blank_cause}. "
        f"{_describe_limits(track, selectors.values())}"
    )
    rows = [_build_row(board, entry, table_columns, is_headline=True) for entry in entries]
    return BoardTable(None, is_open, note.strip(), table_columns, rows)


def _build_task_table(board: Board, track: Track, task: str, is_open: bool) -> BoardTable:
    """A table of standard entries has only the splits that rank a task, and only the entries that were run on them."""
    config = track.get_ranking(task)
    ranking_splits = {split for name in track.tasks for split in track.get_ranking(name).primary.splits}
    selectors = [
        selector
        for selector in (*config.keys, *config.extra_columns.values())
        if is_open or ranking_splits.issuperset(selector.splits)
    ]
    entries = [
        entry
        for entry in ranking.rank_entries(board, track, task)
        if entry.board_entry.group.is_open == is_open and (is_open or entry.key_scores[0])
    ]
    has_repeated_metric = len({key.metric for key in config.keys}) < len(config.keys)
    keys = {_format_heading(key) if has_repeated_metric else key.metric: key for key in config.keys}
    primary, *tiebreakers = (
        columns.build_metric_column(heading, track, task, key, is_key=True)
        for heading, key in keys.items()
        if key in selectors
    )
    leading_columns = [primary, *_build_horizon_companions(track, task, config.primary), *tiebreakers]
    extra_columns = (
        columns.build_metric_column(heading, track, task, selector, is_key=False)._replace(role="extra")
        for heading, selector in config.extra_columns.items()
        if selector in selectors
        and selector not in config.keys
        and all(heading != column.heading for column in leading_columns)
    )
    table_columns = [
        *columns.build_rank_columns(compare_ranked_entries(board, track, task)),
        *leading_columns,
        *extra_columns,
        *columns.build_budget_columns(config.primary.splits),
    ]
    rows = [_build_row(board, entry, table_columns, is_headline=task == track.headline[0]) for entry in entries]
    seed_axis = build_seed_axis(track, task, config.primary, [row.scores for row in rows if row.scores])
    note = _describe_ranking(board, track, task, keys, selectors)
    return BoardTable(task, is_open, note, table_columns, rows, seed_axis)


def _build_horizon_companions(track: Track, task: str, selector: MetricSelector) -> list[Column]:
    """Return the columns that follow a horizon, its ratio to the limit and `reach`; none for any other metric."""
    if selector.metric != HORIZON.name:
        return []
    limit, reach = track.suite.get_split(selector.splits[0]).limit or 1, selector._replace(metric="reach")
    reach_column = columns.build_metric_column(_format_heading(reach), track, task, reach, is_key=False)
    return [columns.build_horizon_ratio_column(limit), reach_column]


def _build_row(board: Board, entry: RankedEntry, table_columns: Sequence[Column], *, is_headline: bool) -> Row:
    board_entry = entry.board_entry
    remarks = list(filter(None, [entry.unranked_reason, board_entry.entry.duplicate_fits_remark]))
    if board_entry.entry.model in board.page_settings.stack_models:
        remarks.append(STACK_REMARK)
    if is_headline and describe_underfitting(board_entry.entry.find_track(), board_entry.summaries.values()):
        remarks.append(UNDERFITTING_REMARK)
    cells = [column.build_cell(entry) for column in table_columns]
    return Row(board_entry, board.get_label(board_entry), cells, remarks, entry.key_scores[0])


def _format_heading(selector: MetricSelector) -> str:
    return " ".join([*selector.splits, selector.metric])


def _describe_ranking(
    board: Board, track: Track, task: str, keys: dict[str, MetricSelector], selectors: Sequence[MetricSelector]
) -> str:
    """Return the note of a task's table, given all its ranking `keys` by heading and the `selectors` that it shows."""
    config, thresholds = track.get_ranking(task), ranking.compute_thresholds(board, track, task)
    baseline_scores = " or ".join(
        f"{heading} ({threshold.baseline}: {track.get_metric(task, key.metric).format_measurement(threshold.score)})"
        for (heading, key), threshold in zip(keys.items(), thresholds, strict=True)
        if key in selectors
    )
    keys = {heading: key for heading, key in keys.items() if key in selectors}
    sentences = [
        f"Ranked within each group by {', then by '.join(keys)}, on {' and '.join(config.primary.splits)}"
        if len({key.splits for key in keys.values()}) == 1
        else f"Ranked within each group by {', then by '.join(keys)}",
        "Parentheses give the lowest and the highest seed",
        _describe_limits(track, selectors).removesuffix("."),
        f"To be ranked, an entry must beat the best heuristic baseline, a simple programmed rule, on {baseline_scores}",
    ]
    if task == track.headline[0]:
        split = track.suite.get_split(track.headline[1].splits[0])
        sentences.append(
            f"A trained model whose {split.name} reach is under {split.limit} {UNDERFITTING_REMARK}, so its scores "
            "say little about its architecture"
        )
    random_scores = describe_random_scores(track.get_task(task).metrics)
    return " ".join([*(f"{sentence}." for sentence in sentences if sentence), *random_scores])


def _describe_limits(track: Track, selectors: Iterable[MetricSelector]) -> str:
    """Return a sentence that says what the models were trained on, for each selected split."""
    splits = [*map(track.suite.get_split, dict.fromkeys(name for selector in selectors for name in selector.splits))]
    if limits := [f"{split.limit} on {split.name}" for split in splits if split.limit]:
        return f"The training limit is {', '.join(limits)}."
    return f"Models are trained on {' and '.join(split.description.replace('`', '') for split in splits)}."
