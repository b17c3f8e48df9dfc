"""Protocols as data: who is tested, which walks form the gallery, and which are the probes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.evaluation.splits import Split, choice, halves, numbered, read_fold, split_in_files
from gaitembed.listing import natural
from gaitembed.walks.labels import canonical
from gaitembed.walks.table import Table, Walk


@dataclass(frozen=True)
class Protocol:
    name: str
    gallery: tuple[str, ...] = ()
    """The sequences that form the gallery. Empty for the general rule."""
    probes: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The sequences of each probe set. Sets are reported apart, and the first gives the headline."""
    views: tuple[str, ...] = ()
    """Empty for whichever views the data has."""
    people: Split | None = None
    """The standard split, where there is one."""
    caveat: str = ""
    """Why its results may not compare with published ones."""

    def split(self, table: Table) -> Split:
        """The table's people, divided. Half and half where there is no standard split."""
        if self.people is None:
            return halves(table.subjects)
        present = frozenset(table.subjects)
        return Split(self.people.train & present, self.people.test & present)

    def roles(self, walks: Sequence[Walk]) -> tuple[np.ndarray, np.ndarray]:
        """Which of the walks are in the gallery, and which are probes."""
        gallery, probe_sets = self.role_sets(walks)
        return gallery, np.any(list(probe_sets.values()), axis=0)

    def role_sets(self, walks: Sequence[Walk]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """As `roles`, with each probe set apart."""
        usable = np.array([bool(walk.subject) for walk in walks], bool)
        if not self.gallery:
            roles = np.array(_general_roles(walks), str)
            return usable & (roles == "gallery"), {"": usable & (roles == "probe")}
        usable &= _among([walk.view for walk in walks], self.views)
        sequences = [walk.sequence for walk in walks]
        probe_sets = {name: usable & _among(sequences, wanted) for name, wanted in self.probes.items()}
        return usable & _among(sequences, self.gallery), probe_sets


_OUMVLP = Protocol(
    "oumvlp",
    gallery=("01",),
    probes={"": ("00",)},
    views=tuple(f"{view:03d}" for view in (*range(0, 91, 15), *range(180, 271, 15))),
    people=numbered(train=range(1, 10306, 2), test=(*range(2, 10307, 2), 10307), digits=5),
)
_OULP = Protocol("oulp", gallery=("00",), probes={"": ("01",)}, views=("55", "65", "75", "85"))
_CASIA_A = Protocol("casia-a", gallery=("1", "2"), probes={"": ("3", "4")}, views=("00", "45", "90"))
_CASIA_B = Protocol(
    "casia-b",
    gallery=("nm-01", "nm-02", "nm-03", "nm-04"),
    probes={"NM": ("nm-05", "nm-06"), "BG": ("bg-01", "bg-02"), "CL": ("cl-01", "cl-02")},
    views=tuple(f"{view:03d}" for view in range(0, 181, 18)),
    people=numbered(train=range(1, 75), test=range(75, 125), digits=3),
)
_GENERAL = Protocol("general")

# A split that came with the files replaces theirs.
_BY_DATA_SET = {
    protocol.name: protocol
    for protocol in (
        _OUMVLP,
        replace(_OUMVLP, name="oumvlp-4view", views=("000", "030", "060", "090")),
        _OULP,
        _CASIA_A,
        _CASIA_B,
        _GENERAL,
    )
}
# Their names say who is tested, so nothing replaces their split.
_BY_SPLIT = {
    name: replace(_CASIA_B, name=name, people=numbered(range(1, last + 1), range(last + 1, 125), digits=3))
    for name, last in (("casia-b-st", 24), ("casia-b-mt", 62), ("casia-b-lt", 74))
}
NAMES = (*_BY_DATA_SET, *_BY_SPLIT, "oulp:TRAIN.txt,TEST.txt", "all")
PUBLISHED_DATA_SETS = ("oumvlp", "oulp", "casia-a", "casia-b")


def protocol_for(table: Table, name: str | None = None) -> Protocol:
    """The named protocol, or the data set's own, with the split that holds for this table."""
    kind, colon, lists = (name or data_set_of(table)).partition(":")
    kind = kind.strip().lower()
    if colon and kind == "oulp":
        return replace(_OULP, name=f"oulp:{lists}", people=read_fold(lists, table.subjects))
    if colon or kind not in NAMES:
        raise GaitError(f"unknown protocol {name!r}. There are {', '.join(NAMES)}.")
    if kind == "all":
        everyone = Split(frozenset(table.subjects), frozenset())
        return replace(_BY_DATA_SET[data_set_of(table)], name="all", people=everyone)
    if kind in _BY_SPLIT:
        return _BY_SPLIT[kind]
    protocol = _BY_DATA_SET[kind]
    if own := split_in_files(table):
        return replace(protocol, people=own)
    if protocol is _OULP:
        caveat = "Unofficial split of our own. Name the published ID lists as oulp:TRAIN.txt,TEST.txt."
        return replace(protocol, people=halves(table.subjects), caveat=caveat)
    return protocol


def data_set_of(table: Table) -> str:
    """The published data set that the table holds, or "general"."""
    if table.layout in PUBLISHED_DATA_SETS:
        return table.layout
    if table.layout == "opengait":  # a pickle tree does not say what it holds, but its labels do
        for protocol, digits in ((_OUMVLP, 5), (_CASIA_B, 3)):
            sequences = set(protocol.gallery).union(*protocol.probes.values())
            if all(
                walk.view in protocol.views and walk.sequence in sequences and len(walk.subject) == digits
                for walk in table.walks
            ):
                return protocol.name
    return "general"


def _among(labels: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    spellings = set(map(canonical, wanted))
    return np.array([canonical(label) in spellings for label in labels], bool)


def _general_roles(walks: Sequence[Walk]) -> list[str]:
    """A manifest's `role` column. Without one, each person's first walk in each view is in the gallery."""
    roles = [choice(walk, "role", ("gallery", "probe")) for walk in walks]
    if any(roles):
        return roles
    order = [(natural(walk.sequence), natural(walk.path), walk.span or ()) for walk in walks]
    enrolled = set()
    for row in sorted(range(len(walks)), key=order.__getitem__):
        place = walks[row].subject, canonical(walks[row].view)
        roles[row] = "probe" if place in enrolled else "gallery"
        enrolled.add(place)
    return roles
