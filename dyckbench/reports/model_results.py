"""A common view of a model's results, whether they come from a run directory or from a leaderboard entry."""

import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from dyckbench.kinds import Kind
from dyckbench.results.duplicate_fits import describe_duplicate_fits
from dyckbench.results.records import Fit, ScoreRecord, list_hardware
from dyckbench.results.run import Run
from dyckbench.results.search import ProtocolRecord
from dyckbench.results.summaries import Summary, summarise_scores
from dyckbench.tracks.catalog import find_track
from dyckbench.tracks.track import Track
lazy from dyckbench.leaderboard.board import BoardEntry
lazy from dyckbench.leaderboard.entry import EntryFit

type _FitRecord = Fit | EntryFit  # `dataclass` evaluates annotations; an alias keeps the import of EntryFit lazy


@dataclass(eq=False)
class ModelResults:
    """The scores, options and fit costs of one configuration of a model. Instances compare and hash by identity."""

    name: str
    """The model's own name."""
    kind: Kind
    track: Track
    options: Mapping[str, Any]
    """The option values to show. In a report, these are the values that may be published."""
    changed_options: Collection[str]
    """The names of the options that differ from their defaults."""
    changed_fields: Sequence[str]
    """The dotted keys of the changed fields of dataclass options."""
    records: Sequence[ScoreRecord]
    fits: Sequence[_FitRecord]
    device: str
    hardware: Sequence[str]
    source_digest: str | None
    origin: str
    """A description of where the scores come from, such as `quick run`."""
    duplicate_fits_remark: str | None = None
    """Says how many fits are distinct, if some seeds have identical fits. `records` has each fit once."""
    protocol: ProtocolRecord | None = None
    """The comparison protocol that the model followed, if any."""
    run: Run | None = field(default=None, repr=False)
    """None for an entry, which has no predictions, training curves or counts by property."""
    label: str = ""
    """Text that is unique among the models of a report. `assign_labels` sets it."""
    display_name: str = ""
    """The name that the user gave the model, or else `name`. `assign_labels` sets it."""

    @classmethod
    def from_run(cls, run: Run, label: str, options: Mapping[str, Any]) -> Self:
        """Return the results of `run`, to be shown with `label` and the option values in `options`."""
        info, fits = run.info, list(run.fits.values())
        return cls(
            name=info.model,
            kind=info.kind,
            track=run.track,
            options=options,
            changed_options=info.changed_options,
            changed_fields=info.changed_fields,
            records=run.select_distinct(),
            fits=fits,
            device=info.device,
            hardware=list_hardware(fits),
            source_digest=info.code,
            origin="predictions" if info.from_predictions else "quick run" if info.quick else "run",
            duplicate_fits_remark=describe_duplicate_fits(run.select(), run.duplicate_fits),
            protocol=info.protocol,
            run=run,
            label=label,
        )

    @classmethod
    def from_board_entry(cls, board_entry: BoardEntry) -> Self:
        """Return the results of a leaderboard entry, with its metrics recomputed from its counts."""
        entry, track = board_entry.entry, board_entry.entry.find_track()
        version_note = f"dyckbench {version}, " if (version := entry.versions.get("dyckbench")) else ""
        return cls(
            name=entry.model,
            kind=entry.kind,
            track=track,
            options=entry.options,
            changed_options=entry.changed_options,
            changed_fields=entry.changed_fields,
            records=entry.recompute_scores(),
            fits=entry.fits,
            device=entry.device,
            hardware=entry.hardware,
            source_digest=entry.code.sha256,
            origin=f"entry {board_entry.name}.json ({version_note}{board_entry.status})",
            duplicate_fits_remark=entry.duplicate_fits_remark,
            protocol=entry.protocol,
        )

    @cached_property
    def summaries(self) -> list[Summary]:
        """Each score, aggregated over the seeds. The value is cached, so `label` must be set first."""
        return summarise_scores(self.track, self.label, self.kind, self.records)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The bracket pair count as `pairs`, and the options, with nested options flattened to dotted names."""
        return {"pairs": self.pair_count} | dict(_flatten_options(self.options))

    @property
    def numeric_settings(self) -> list[tuple[str, float]]:
        """The items of `settings` whose values are numbers."""
        return [(name, value) for name, value in self.settings.items() if is_number(value)]

    @property
    def pair_count(self) -> int:
        """The number of bracket pairs in the data."""
        return self.track.suite.language.pairs

    @cached_property
    def sweep_key(self) -> str:
        """A key that is equal for results that differ only in numeric settings.

        It may contain private option values, so it must never be shown.
        """
        non_numeric = {name: value for name, value in self.settings.items() if not is_number(value)}
        if self.run is None:
            return repr((self.name, non_numeric, self.source_digest))
        private = {name: value for name, value in self.run.info.options.items() if value != self.options[name]}
        return repr((self.name, non_numeric, private, self.origin, self.source_digest))

    @property
    def official_track(self) -> Track:
        """The same track and version as `track`, with the official number of bracket pairs."""
        return find_track(self.track.name, self.track.suite.version)

    def is_same_model(self, other: ModelResults) -> bool:
        """Return whether `other` has the same model name, and both are runs or both are entries."""
        return self.name == other.name and bool(self.run) == bool(other.run)

    def select(self, task: str | None = None, split: str | None = None, part: str | None = None) -> list[ScoreRecord]:
        """Return the records that match every argument that is not None."""
        records = (record for record in self.records if task in (None, record.task))
        return [record for record in records if split in (None, record.split) and part in (None, record.part)]

    def compute_median_cost(self, name: str, splits: Collection[str]) -> float | None:
        """Return the lower median of one field over the fits on `splits`, or None if no fit records it.

        Args:
            name: `parameters`, `examples` or `cpu_seconds`.
            splits: The names of the splits whose fits are included.
        """
        values = [value for fit in self.fits if fit.split in splits and (value := getattr(fit, name)) is not None]
        return statistics.median_low(values) if values else None


def get_primary_models(models: Sequence[ModelResults]) -> Sequence[ModelResults]:
    """Return the models that determine which scores a report shows: the user's runs, or all if there are no runs."""
    return [model for model in models if model.run] or models


def is_number(value: Any) -> bool:
    """Return whether `value` is an int or a float, and not a bool."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def _flatten_options(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _flatten_options(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
