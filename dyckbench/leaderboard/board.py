"""Loading of a board: a directory of entries, and the maintainers' files in its parent directory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from dyckbench.errors import UsageError
from dyckbench.leaderboard.entry import Entry
from dyckbench.leaderboard.groups import Group, find_group
from dyckbench.leaderboard.reproductions import (
    ARCHIVE_DIRECTORY,
    ENTRIES_DIRECTORY,
    Reproduction,
    Status,
    get_rerun_path,
    get_status,
    read_reproductions,
)
from dyckbench.results.labels import disambiguate_labels
from dyckbench.results.records import Record, ScoreRecord, VersionedDocument
from dyckbench.results.summaries import Summary, summarise_scores
from dyckbench.tracks.catalog import TRACKS, find_track
from dyckbench.tracks.track import Track

PUBLISHED_FILE, PAGE_SETTINGS_FILE = "published.json", "page.json"


class PublishedResult(Record, frozen=True):
    """A score quoted from a paper. It is displayed apart from the entries and is not ranked."""

    source: str
    model: str
    measure: str
    percent: float


class PublishedResults(VersionedDocument, frozen=True):
    """The contents of `published.json`."""

    figures: list[PublishedResult] = []


class PageSettings(VersionedDocument, frozen=True):
    """The contents of `page.json`."""

    manual: Annotated[str, StringConstraints(pattern=r"^(https?://\S+|[^:]+)/$")] | None = None
    """The location of dyckbench's README.md and docs: a URL, or a directory relative to `page.json`."""
    repository: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = None
    """The URL of the repository that holds dyckbench and the board."""
    stack_models: list[str] = []
    """The learned models that have a stack built in, whose results the summary states apart."""


@dataclass(frozen=True)
class BoardEntry:
    """An entry as a board displays it.

    Attributes:
        name: The entry's file name without the extension.
        entry: The displayed entry. For a reproduced entry, it holds the rerun's results.
        reproduction: The record of a maintainer's rerun, if there is one.
        rerun_path: The file with the rerun's results, if the entry is reproduced.
        submitted_entry: The entry as submitted, if `entry` may be a rerun.
    """

    name: str
    entry: Entry
    reproduction: Reproduction | None = None
    rerun_path: Path | None = None
    submitted_entry: Entry | None = None

    @property
    def suffixed_label(self) -> str | None:
        """The label with the file name's suffix, such as `lstm (0.1.0)` for `lstm-0.1.0.json`; None without one."""
        entry = self.submitted_entry or self.entry  # the file name reflects the defaults at the time of submission
        suffix = self.name.removeprefix(f"{entry.default_name}-")
        return f"{entry.label} ({suffix})" if suffix != self.name else None

    @property
    def status(self) -> Status:
        """The verification status, such as `reported` or `reproduced`."""
        return get_status(self.reproduction)

    @cached_property
    def group(self) -> Group:
        """The group within which the entry is ranked."""
        return find_group(self.entry)

    @cached_property
    def scores(self) -> list[ScoreRecord]:
        """The entry's results in seed order, with all current metrics recomputed from the counts."""
        # Float sums differ in the last digit between Python versions, which could change a rounded table cell.
        return [
            score.model_copy(update={"metrics": {name: round(value, 12) for name, value in score.metrics.items()}})
            for score in self.entry.recompute_scores()
        ]

    @cached_property
    def summaries(self) -> dict[tuple[str, str, str], Summary]:
        """The scores aggregated over seeds, keyed by (task, split, metric)."""
        summaries = summarise_scores(self.entry.find_track(), self.entry.label, self.entry.kind, self.scores)
        return {(summary.task, summary.split, summary.metric): summary for summary in summaries}


@dataclass(frozen=True, eq=False)
class Board:
    """A set of entries. It is hashed by identity, so that rankings and tables can be cached per board.

    Attributes:
        entries: The entries of all tracks, ordered by file name.
        published: The scores quoted from papers.
        directory: The absolute path of the entries directory.
        page_settings: The contents of `page.json`.
        url: The URL of the entries directory, if the board was downloaded.
    """

    entries: list[BoardEntry]
    published: list[PublishedResult]
    directory: Path
    page_settings: PageSettings = field(default_factory=PageSettings)
    url: str | None = None

    def list_tracks(self) -> list[Track]:
        """Return the track versions that have entries, or the default track if none has. Each gets its own tables."""
        return [track for track in TRACKS if self.get_entries(track)] or [find_track()]

    def get_entries(self, track: Track) -> list[BoardEntry]:
        """Return the entries for this version of `track`."""
        return [board_entry for board_entry in self.entries if board_entry.entry.find_track() == track]

    def get_label(self, board_entry: BoardEntry) -> str:
        """Return the display label of one of this board's entries.

        The label has the model, its changed options and the file name's suffix. If another entry of the track has the
        same label, a non-default file name is appended.
        """
        return self._labels[board_entry.name]

    @cached_property
    def _labels(self) -> dict[str, str]:
        labels_by_name: dict[str, str] = {}
        for peers in map(self.get_entries, TRACKS):
            labels = [peer.suffixed_label or peer.entry.label for peer in peers]
            suffixes = ["" if peer.name == peer.entry.default_name else peer.name for peer in peers]
            labels_by_name |= zip((peer.name for peer in peers), disambiguate_labels(labels, suffixes), strict=True)
        return labels_by_name


def find_entries_directory() -> Path | None:
    """Return `leaderboards/entries` in the working directory or its nearest ancestor that has one, or None."""
    candidates = (directory / "leaderboards" / "entries" for directory in (Path.cwd(), *Path.cwd().parents))
    return next(filter(Path.is_dir, candidates), None)


def get_board_directory(entries_directory: Path) -> Path | None:
    """Return the directory with a board's records: the parent of one named `entries` or `archive`, otherwise None."""
    directory = entries_directory.absolute()
    return directory.parent if directory.name in (ENTRIES_DIRECTORY, ARCHIVE_DIRECTORY) else None


def read_board(entries: str | Path) -> Board:
    """Read and validate all entries in a directory.

    Args:
        entries: The directory of entry files. If it is named `entries` or `archive`, then `reproduced.json`, `reruns`,
            `published.json` and `page.json` are read from its parent, where they exist.

    Returns:
        The board. Reproduced entries hold the results of their reruns.

    Raises:
        UsageError: If `entries` is not a directory or any file is malformed. The message names every malformed entry,
            so that no table silently omits one.
    """
    if not Path(entries).is_dir():
        raise UsageError(f"entries directory {entries} does not exist; pass a directory of entries with --entries")
    board_directory = get_board_directory(Path(entries))
    reproductions, board_entries = read_reproductions(board_directory), []
    for name, entry in _read_entries(sorted(Path(entries).glob("*.json"), key=lambda path: path.name)).items():
        record = reproductions.get(entry.digest)
        is_reproduced = get_status(record) == "reproduced"
        path = get_rerun_path(board_directory, entry.digest) if board_directory and is_reproduced else None
        board_entries.append(BoardEntry(name, Entry.read(path) if path else entry, record, path, entry))
    published = _read_optional(PublishedResults, board_directory and board_directory / PUBLISHED_FILE)
    settings = _read_optional(PageSettings, board_directory and board_directory / PAGE_SETTINGS_FILE)
    return Board(board_entries, published.figures, Path(entries).absolute(), settings)


def _read_entries(paths: Iterable[Path]) -> dict[str, Entry]:
    entries, errors = {}, []
    for path in paths:
        try:
            entries[path.stem] = Entry.read(path)
        except UsageError as error:
            errors.append(str(error))
    if errors:
        raise UsageError("\n".join(errors))
    return entries


def _read_optional[Document: VersionedDocument](document_class: type[Document], path: Path | None) -> Document:
    return document_class.read(path) if path and path.exists() else document_class()
