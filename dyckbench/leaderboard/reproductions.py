"""The maintainers' records of reruns: the index `reproduced.json`, and each rerun's results in `reruns/`."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock

from dyckbench.errors import UsageError
from dyckbench.files import write_file
from dyckbench.leaderboard.entry import Entry
from dyckbench.results.migrations import has_rerun_results
from dyckbench.results.records import Record, VersionedDocument
from dyckbench.suite.cache import get_cache_root

REPRODUCTIONS_FILE, RERUNS_DIRECTORY = "reproduced.json", "reruns"
ENTRIES_DIRECTORY, ARCHIVE_DIRECTORY = "entries", "archive"
"""The directories of a board that hold entries. Those in the archive are in no table."""
Status = Literal["reported", "checked", "seed-repeated", "reproduced"]
STATUS_DESCRIPTIONS: dict[Status, str] = {
    "reproduced": "A maintainer reran every seed and the results agreed. The scores shown are the rerun's.",
    "seed-repeated": "A maintainer made this run, and repeated seed 0 exactly. The scores shown are the first run's.",
    "checked": "A rerun by dyckbench 0.1.0 agreed, but its results were not stored. The scores shown are the author's.",
    "reported": "The scores shown are the author's, and are consistent with the entry's counts.",
}


class Reproduction(Record, frozen=True):
    """The record of a rerun that agreed with an entry.

    Attributes:
        entry: The entry's file name at the time of the rerun.
        date: The date of the rerun, in ISO format.
        hardware: The names of the processors that ran it.
        code: The digest of the source files that were rerun, which may be newer than the entry's.
        versions: Library versions by name.
        compared: The comparison method. It is None in a record of format 1, whose rerun results were not stored.
        first_seed_only: Whether only seed 0 was rerun, because a maintainer made the entry. No results are stored.
    """

    entry: str
    date: str
    hardware: list[str]
    code: str | None = None
    versions: dict[str, str] = {}
    compared: str | None = None
    first_seed_only: bool | None = None


class Reproductions(VersionedDocument, frozen=True):
    """The contents of `reproduced.json`."""

    format: int = 3
    by_digest: dict[str, Reproduction] = {}


def get_status(record: Reproduction | None) -> Status:
    """Return the status of an entry that has this reproduction record, or none."""
    if record is None:
        return "reported"
    if record.first_seed_only:
        return "seed-repeated"
    return "reproduced" if has_rerun_results(record.compared) else "checked"


def read_reproductions(board_directory: Path | None) -> dict[str, Reproduction]:
    """Return the board's reproduction records by entry digest; empty if there is no board directory or no file."""
    path = board_directory and board_directory / REPRODUCTIONS_FILE
    return Reproductions.read(path).by_digest if path and path.exists() else {}


def get_rerun_path(board_directory: Path, digest: str) -> Path:
    """Return the path of the file that holds the rerun of the entry with this digest."""
    return board_directory / RERUNS_DIRECTORY / f"{digest}.json"


def record_reproduction(board_directory: Path, file_name: str, entry: Entry, rerun: Entry, method: str) -> None:
    """Record a rerun that agreed with `entry`, and delete the reruns of entries that it replaced.

    Args:
        board_directory: The parent of the entries directory.
        file_name: The entry's file name.
        entry: The entry as submitted.
        rerun: The entry with the rerun's results, for all seeds or for the first only.
        method: The comparison method that was used.
    """
    record = Reproduction(
        entry=file_name,
        date=datetime.date.today().isoformat(),
        hardware=rerun.hardware,
        code=rerun.code.sha256,
        versions=rerun.versions,
        compared=method,
        first_seed_only=rerun.seeds < entry.seeds or None,
    )
    if not record.first_seed_only:
        write_file(get_rerun_path(board_directory, entry.digest), rerun.to_json_text())
    with FileLock(get_cache_root() / RERUNS_DIRECTORY / "record.lock"):  # entries may be verified concurrently
        records = read_reproductions(board_directory) | {entry.digest: record}
        replaced_digests = {digest for digest in records if records[digest].entry == file_name} - {entry.digest}
        for digest in replaced_digests.difference(_iter_entry_digests(board_directory)):  # keep renamed entries' reruns
            del records[digest]
            get_rerun_path(board_directory, digest).unlink(missing_ok=True)
        text = Reproductions(by_digest=records).model_dump_json(indent=2, exclude_none=True)
        write_file(board_directory / REPRODUCTIONS_FILE, text + "\n")


def _iter_entry_digests(board_directory: Path) -> Iterator[str]:
    for name in (ENTRIES_DIRECTORY, ARCHIVE_DIRECTORY):
        for path in (board_directory / name).glob("*.json"):
            with suppress(UsageError):  # another entry's error must not prevent recording a finished rerun
                yield Entry.read(path).digest
