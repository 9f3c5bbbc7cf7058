"""The leaderboard that is bundled with the package, and the reference scores that are shown below a run's own."""

import hashlib
import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dyckbench.errors import UsageError
from dyckbench.files import write_file
from dyckbench.kinds import Kind
from dyckbench.reports.model_results import ModelResults
from dyckbench.results.records import Record, ScoreRecord, VersionedDocument
from dyckbench.results.summaries import Summary
from dyckbench.suite.cache import get_cache_root
from dyckbench.tracks.track import Track
lazy from dyckbench.leaderboard.board import Board, BoardEntry, read_board
lazy from dyckbench.leaderboard.ranking import rank_entries
lazy from dyckbench.leaderboard.reproductions import ARCHIVE_DIRECTORY, ENTRIES_DIRECTORY

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
BOARD_DIRECTORY = (_PACKAGE if (_PACKAGE / "leaderboards").is_dir() else _PACKAGE.parent) / "leaderboards"
"""The bundled board: inside the package in a wheel, and next to it in a checkout."""


class _BaselineConfig(VersionedDocument, frozen=True):
    """The content of `baselines.json`, which selects the reference models."""

    always: list[str] = []
    """The names of the baselines to show regardless of their rank."""
    leading: dict[Kind, int] = {}
    """The number of top-ranked entries to show for each kind."""


class Baseline(Record, frozen=True):
    """The scores of the entry that a model's name refers to."""

    name: str
    kind: Kind
    records: list[ScoreRecord]


class References(VersionedDocument, frozen=True):
    """The scores of the bundled board that a run is compared with."""

    summaries: list[Summary] = []
    """The rows that are shown below a run's own scores, as `baselines.json` selects them."""
    baselines: list[Baseline] = []
    """One entry for each model on the board."""


def read_bundled_board(*, archive: bool = False) -> Board:
    """Read the leaderboard that is bundled with the package, or its `archive` of superseded entries."""
    return read_board(BOARD_DIRECTORY / (ARCHIVE_DIRECTORY if archive else ENTRIES_DIRECTORY))


def find_baseline(board: Board, track: Track, name: str) -> BoardEntry | None:
    """Return the entry that `name` refers to on `track`, or None if there is none.

    A model's name selects that model's entry with the fewest changed options, not counting those that a protocol
    sets. Among those it prefers one that follows a protocol, and then the most recent. Any other name is matched
    against the entries' file names.
    """
    entries = board.get_entries(track)
    if candidates := [candidate for candidate in entries if candidate.entry.model == name]:
        return min(candidates, key=_get_baseline_sort_key)
    return next((candidate for candidate in entries if candidate.name == name.removesuffix(".json")), None)


def _get_baseline_sort_key(board_entry: BoardEntry) -> tuple[int, bool, int, bool]:
    """When a model's defaults change, its older entry stays on the board under a non-default file name."""
    entry = board_entry.entry
    options = entry.protocol.omit_controlled_options(entry.changed_options) if entry.protocol else entry.changed_options
    return len(options), entry.protocol is None, -entry.format, board_entry.name != entry.default_name


def load_references(models: Sequence[ModelResults]) -> References:
    """Return the reference scores for `models`.

    They are empty if `models` includes an entry or has no run with the official number of bracket pairs. They are also
    empty, and a warning is logged, if the bundled board cannot be read.
    """
    track = models[0].official_track
    if not (all(model.run for model in models) and any(model.track == track for model in models)):
        return References()
    try:
        return _load_cached_references(track)
    except (OSError, UsageError) as error:
        # A checkout's board may be partly edited, which must not prevent printing the run's own scores.
        logger.warning("no reference models are shown: %s", error)
        return References()


def _load_cached_references(track: Track) -> References:
    """The result is cached on disk, because validating and ranking every entry is slow."""
    digest = hashlib.sha256(repr((track.rankings, [task.metrics for task in track.tasks.values()])).encode())
    for path in sorted(BOARD_DIRECTORY.rglob("*.json")):
        digest.update(path.name.encode() + path.read_bytes())
    cache_path = get_cache_root() / track.suite.tag / f"references-{digest.hexdigest()[:16]}.json"
    with suppress(OSError, UsageError):
        return References.read(cache_path)
    board = read_bundled_board()
    names = dict.fromkeys(board_entry.entry.model for board_entry in board.get_entries(track))
    baselines = [
        Baseline(name=name, kind=board_entry.entry.kind, records=board_entry.scores)
        for name in names
        if (board_entry := find_baseline(board, track, name))
    ]
    references = References(summaries=list(_iter_reference_summaries(board, track)), baselines=baselines)
    with suppress(OSError):
        write_file(cache_path, references.model_dump_json(exclude_none=True))
    return references


def _iter_reference_summaries(board: Board, track: Track) -> Iterator[Summary]:
    config = _BaselineConfig.read(BOARD_DIRECTORY / "baselines.json")
    pinned_names = {baseline.name for name in config.always if (baseline := find_baseline(board, track, name))}
    for task in track.tasks:
        ranking = (ranked_entry.board_entry for ranked_entry in rank_entries(board, track, task))
        for kind, board_entries in itertools.groupby(ranking, lambda board_entry: board_entry.entry.kind):
            for index, board_entry in enumerate(board_entries):
                if index < config.leading.get(kind, 0) or board_entry.name in pinned_names:
                    summaries, update = board_entry.summaries.values(), {"model": board.get_label(board_entry)}
                    yield from (summary.model_copy(update=update) for summary in summaries if summary.task == task)
