"""The groups within which entries are ranked: one per kind, and one per kind and version of a comparison protocol."""

from typing import NamedTuple

from dyckbench.kinds import KINDS, Kind
from dyckbench.leaderboard.entry import Entry


class Group(NamedTuple):
    """Entries that are ranked against each other. Groups sort in display order, with those of a protocol first."""

    sort_key: tuple[int, ...]
    name: str
    description: str
    kind: Kind

    @property
    def is_open(self) -> bool:
        """Whether the group's entries follow no protocol."""
        return self.name == self.kind


def find_group(entry: Entry) -> Group:
    """Return the group of `entry`."""
    kind_index = list(KINDS).index(entry.kind)
    if entry.protocol is None:
        return Group((1, kind_index), entry.kind, KINDS[entry.kind].description, entry.kind)
    protocol, is_learned = entry.protocol.find_protocol(), entry.kind == "learned"
    name = protocol.name + f" {protocol.version}" * (protocol.version > 1) + f", {entry.kind}" * (not is_learned)
    description = (
        f"The {protocol.name} protocol treats every architecture alike: at most {protocol.max_parameters:,} "
        f"parameters, {protocol.examples[entry.track]:,} training examples, one recipe, the same search for a learning "
        f"rate, and {protocol.main_seed_count} seeds on {protocol.main_split}."
    )
    description += f" {KINDS[entry.kind].description}" * (not is_learned)
    return Group((0, -protocol.version, kind_index), name, description, entry.kind)
