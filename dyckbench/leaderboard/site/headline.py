"""The generated summary that answers the benchmark's question from a board's current scores."""

from typing import NamedTuple

from dyckbench.leaderboard.board import Board
from dyckbench.leaderboard.groups import Group
from dyckbench.leaderboard.ranking import rank_groups, select_scores
from dyckbench.rendering.tables import escape_markdown
from dyckbench.results.significance import SeedScores
from dyckbench.suite.splits import Split
from dyckbench.tasks.ladder import HORIZON, format_horizon_ratio
from dyckbench.tasks.metrics import Measurement
from dyckbench.tracks.track import Track

QUESTION = "Has a sequence model learned nested structure, or only the depths it was trained on?"


class Headline(NamedTuple):
    """A one-sentence verdict, and the sentences that support it with numbers."""

    verdict: str
    evidence: str

    def to_markdown(self) -> str:
        """Return a Markdown paragraph with the verdict in bold."""
        return f"**{self.verdict}** {escape_markdown(self.evidence)}\n"


class _HeadlineEntry(NamedTuple):
    model: str
    label: str
    horizon: SeedScores
    reach: SeedScores


def build_headline(board: Board, track: Track) -> Headline:
    """Summarise the horizons on the track's headline task. Only learned entries decide the verdict.

    It counts architectures, each represented by its best entry, and states apart those with a built-in stack.
    """
    split, groups = track.suite.get_split(track.headline[1].splits[0]), _collect_headline_entries(board, track)
    stack_models = board.page_settings.stack_models
    stack_entry = next((entry for entries in groups.values() for entry in entries if entry.model in stack_models), None)
    groups = {
        group: general_entries
        for group, entries in groups.items()
        if (general_entries := [entry for entry in entries if entry.model not in stack_models])
    }
    learned_groups = {group: headline_entries for group, headline_entries in groups.items() if group.kind == "learned"}
    if not learned_groups:
        return Headline("There is no result yet.", f"No learned model has an entry on the {split.name} split.")
    best_horizon = max(headline_entries[0].horizon.aggregate.value for headline_entries in learned_groups.values())
    if best_horizon == split.rungs[-1]:
        verdict = "A general architecture has reached the last rung."
    elif best_horizon > (split.limit or 0):
        verdict = "So far, general architectures generalise only partially."
    else:
        verdict = "So far, general architectures do not generalise past their training limit."
    leading_group, *_ = learned_groups
    sentences = _describe_leading_group(groups.pop(leading_group), split)
    if stack_entry:
        horizon = HORIZON.format_measurement(stack_entry.horizon.aggregate)
        sentences.append(f"With a stack built in, {stack_entry.label} has a horizon of {horizon}.")
    for group, (best, *_) in groups.items():
        adjective = "open" if group.is_open else group.name
        subjects = {"learned": f"The best {adjective} entry", "purpose-built": "A network designed for the test"}
        is_surpassed = group.kind == "learned" and best.horizon.aggregate.value < best_horizon
        if (subject := subjects.get(group.kind)) and not is_surpassed:
            horizon = HORIZON.format_measurement(best.horizon.aggregate)
            sentences.append(f"{subject}, {best.label}, has a horizon of {horizon}.")
    return Headline(verdict, " ".join(sentences))


def _collect_headline_entries(board: Board, track: Track) -> dict[Group, list[_HeadlineEntry]]:
    """Return the entries of each group that have the headline metric, in rank order."""
    (task, selector), groups = track.headline, dict[Group, list[_HeadlineEntry]]()
    for group, entries in rank_groups(board, track, task).items():
        for board_entry, (horizon, *_), *_ in entries:
            if horizon and (reach := select_scores(board_entry, task, selector._replace(metric="reach"))):
                entry = _HeadlineEntry(board_entry.entry.model, board.get_label(board_entry), horizon, reach)
                groups.setdefault(group, []).append(entry)
    return groups


def _describe_leading_group(headline_entries: list[_HeadlineEntry], split: Split) -> list[str]:
    best, count = headline_entries[0], len({entry.model for entry in headline_entries})
    subject = f"the best of {count} architectures" if count > 1 else "the only architecture"
    outcome = _describe_horizon(best.horizon.aggregate, split)
    sentences = [f"Trained up to {split.name} {split.limit}, {subject}, {best.label}, {outcome}."]
    seeds = sorted(best.horizon.measurements, key=lambda seed: seed.value)
    lowest, highest = map(HORIZON.format_measurement, (seeds[0], seeds[-1]))
    if lowest != highest:
        sentences.append(f"Its {len(seeds)} seeds range from {lowest} to {highest}.")
    if reach := round(best.reach.aggregate.value):
        sentences.append(f"It stays 95% correct up to {split.name} {reach}.")
    if runner_up := next((entry for entry in headline_entries if entry.model != best.model), None):
        horizon = HORIZON.format_measurement(runner_up.horizon.aggregate)
        sentences.append(f"The next architecture, {runner_up.label}, has a horizon of {horizon}.")
    return sentences


def _describe_horizon(horizon: Measurement, split: Split) -> str:
    if horizon.bound is None:
        ratio = format_horizon_ratio(horizon, split.limit or 1)
        level = f"{split.name} {HORIZON.format_measurement(horizon)}"
        return f"is correct on half of the rows at {level} (its median horizon, {ratio} the limit)"
    if horizon.bound.relation == "<":
        return f"is correct on under half of the rows at {split.name} {horizon.bound.limit:g}, the first rung"
    ending = "where its evaluation stopped" if horizon.stopped_early else "where the test ends"
    return f"is correct on at least half of the rows up to {split.name} {HORIZON.format_value(horizon.value)}, {ending}"
