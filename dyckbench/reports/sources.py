"""Loading of a report's models from run directories, entry files and the bundled baselines."""

import glob
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from dyckbench.errors import UsageError, format_unknown_name
from dyckbench.reports.baselines import find_baseline, read_bundled_board
from dyckbench.reports.display_names import assign_labels
from dyckbench.reports.model_results import ModelResults
from dyckbench.results.redaction import get_public_options
from dyckbench.results.result import Result
from dyckbench.results.run import Run
from dyckbench.tracks.catalog import find_track, require_single_track
from dyckbench.tracks.track import Track
lazy from dyckbench.leaderboard.board import Board, BoardEntry, get_board_directory, read_board
lazy from dyckbench.leaderboard.entry import Entry

Source = Result | Run | str | Path
Sources = Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]]
"""One or more sources. A mapping sets display names, and so does a string of the form `NAME=SOURCE`."""


def load_models(sources: Sources, track_name: str | None = None) -> list[ModelResults]:
    """Return the labelled results of each distinct source that has scores.

    The order is that of `sources`, except that adjacent runs of one sweep are sorted by their numeric settings.

    Args:
        sources: The runs, entries and baselines to load.
        track_name: The track of the baselines. Defaults to the track of the other sources, or else the default track.

    Raises:
        UsageError: If a source does not exist, the sources belong to different tracks, or none of them has scores.
    """
    loaded: dict[object, tuple[str | None, ModelResults | str]] = {}
    for name, source in _iter_named_sources(sources):
        for key, model in _open_source(source):
            # A run that matches a pattern and is also named explicitly is listed once, with its name.
            loaded[key] = name or loaded.get(key, (None,))[0], model
    tracks = [model.official_track for _, model in loaded.values() if isinstance(model, ModelResults)]
    tracks += [find_track(track_name)] if track_name else []
    track, get_board = require_single_track(tracks or [find_track()]), cache(read_bundled_board)
    models = [
        (name, _load_baseline(get_board, track, model) if isinstance(model, str) else model)
        for name, model in loaded.values()
    ]
    if not (models := [(name, model) for name, model in models if model.records]):
        raise UsageError("these runs have no scores yet; repeat the `dyckbench run` command that started them")
    # A pattern lists the directories of a sweep in the order of their hashes, which is arbitrary.
    sweeps = itertools.groupby(models, lambda item: (item[0], item[1].sweep_key))
    models = [item for _, sweep in sweeps for item in sorted(sweep, key=lambda item: item[1].numeric_settings)]
    assign_labels(models)
    return [model for _, model in models]


def _iter_named_sources(sources: Sources) -> Iterator[tuple[str | None, Source]]:
    """Yield each source, preceded by its display name or by None."""
    if isinstance(sources, Mapping):
        yield from ((str(name), source) for name, group in sources.items() for _, source in _iter_named_sources(group))
    elif isinstance(sources, str):
        yield _split_display_name(sources)
    elif isinstance(sources, Result | Run | Path):
        yield None, sources
    else:
        for source in sources:
            yield from _iter_named_sources(source)


def _split_display_name(text: str) -> tuple[str | None, str]:
    """Split `NAME=SOURCE`. Both sides may contain `=`, so the source is the longest suffix that exists as a path."""
    starts = [0, *(index + 1 for index, character in enumerate(text) if character == "=")]
    start = next((start for start in starts if _expand_paths(text[start:])), starts[-1])
    return text[: max(0, start - 1)].strip() or None, text[start:]


def _expand_paths(text: str) -> list[Path]:
    """Return the existing paths that `text` matches. The shell expands neither `~` nor a pattern after `NAME=`."""
    path = os.path.expanduser(text)  # noqa: PTH111, since `Path.expanduser` raises for an unknown user
    return [Path(path)] if os.path.exists(path) else sorted(map(Path, glob.glob(path)))  # noqa: PTH110, PTH207


def _open_source(source: Source) -> Iterator[tuple[object, ModelResults | str]]:
    """Yield each model of `source` after a deduplication key. A baseline remains a name until the track is known."""
    if isinstance(source, Result | Run):
        for run in source.runs if isinstance(source, Result) else [source]:
            yield run.folder.resolve(), ModelResults.from_run(run, run.info.model, get_public_options(run.info))
        return
    paths = _expand_paths(str(source))
    # An unrelated directory with a baseline's name, such as a package `transformer`, must not shadow the baseline.
    if isinstance(source, str) and Path(source).name == source and not any(map(_may_contain_scores, paths)):
        yield source, source
        return
    if not paths:
        raise UsageError(f"{source} does not exist; pass a run directory, an entry file or the name of a baseline")
    for path in paths:
        if path.is_dir() or path.name == "run.json":
            yield from _open_source(Run.open(path if path.is_dir() else path.parent))
        else:
            yield path.resolve(), ModelResults.from_board_entry(_read_board_entry(path))


def _may_contain_scores(path: Path) -> bool:
    return path.is_file() or any(path.glob("run.json")) or any(path.glob("*/run.json"))


def _read_board_entry(path: Path) -> BoardEntry:
    """Read an entry file. If its board has rerun the entry, use the scores and status that the board shows."""
    standalone = BoardEntry(path.stem, Entry.read(path))
    if (board_directory := get_board_directory(path.parent)) and (board_directory / "reproduced.json").exists():
        return next((entry for entry in read_board(path.parent).entries if entry.name == path.stem), standalone)
    return standalone


def _load_baseline(get_board: Callable[..., Board], track: Track, name: str) -> ModelResults:
    """Return the entry that `name` refers to on the bundled board, or else in its archive."""
    aliases: list[str] = []
    for is_archive in (False, True):
        if baseline := find_baseline(board := get_board(archive=is_archive), track, name):
            return ModelResults.from_board_entry(baseline)
        aliases += [alias for item in board.get_entries(track) for alias in (item.entry.model, item.name)]
    reason = format_unknown_name("baseline", name, dict.fromkeys(aliases))
    raise UsageError(f"{name!r} is not a run directory or an entry file; on the track {track.name}: {reason}")
