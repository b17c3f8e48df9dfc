"""A protocol says who is tested, and turns their walks into tasks of probes, gallery and exclusions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

import numpy as np

from gaitembed.datasets.splits import choice, column, halves
from gaitembed.errors import GaitError
from gaitembed.listing import natural
from gaitembed.walks.labels import canonical
from gaitembed.walks.table import Split, Table, Walk

type _Roles = dict[str, tuple[np.ndarray, np.ndarray]]
"""For each probe set, which walks are its probes and which are its gallery."""


@dataclass(frozen=True)
class Task:
    """Probes that are each ranked against one gallery."""

    probe_set: str
    probe_view: str
    gallery_view: str
    probes: np.ndarray
    gallery: np.ndarray
    """Places in the list of walks."""
    pooled: bool = False
    """Both sides hold every view, and the two views above are empty."""
    exclusions: np.ndarray | None = None
    """A number for every walk in the list. A mate that has its probe's number is left out of the ranking."""


@dataclass(frozen=True)
class Protocol:
    """A way to measure accuracy: who is tested, which walks form the gallery, and which are probes.

    Walks are chosen by their `sequence` label, in which `*` stands for any text.

    Example:
        >>> protocol = Protocol("days", gallery=("monday",), probes={"Later": ("tuesday", "friday*")})
        >>> gaitembed.evaluate(model, "walks.csv", protocol)
    """

    name: str
    """What `--protocol` and the output call it."""
    gallery: tuple[str, ...] = ()
    """The sequences that form the gallery. Without any, a `role` column or each first walk does."""
    probes: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The sequences of each probe set. Sets are reported apart, and the first gives the headline."""
    views: tuple[str, ...] = ()
    """Empty for whichever views the data has."""
    people: Split | None = None
    """The standard split, where there is one."""
    caveat: str = ""
    """Why its results may not compare with published ones."""
    galleries: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The gallery of each probe set that has its own."""
    pooled: bool = False
    """One gallery holds every view. Otherwise each view's probes meet each view's gallery in turn."""
    other_view_mates: bool = False
    """A mate that was seen from the probe's own view is excluded."""
    skips_mateless: bool = False
    """A probe with no mate in the gallery is left out. Otherwise it is a miss."""
    listed_probes: bool = False
    """The split's list names the probes, and every other walk is in the gallery."""
    submission: tuple[str, ...] = ()
    """The sequences against which the unlabelled walks are ranked, for a server that knows their labels."""
    fixed_split: bool = False
    """Its name says who is tested, so a list that comes with the data does not."""
    needs_list: str = ""
    """The file without which nobody knows who is tested."""
    halved: bool = False
    """Without a list, every other person is tested."""

    def with_caveat(self, caveat: str) -> "Protocol":
        return replace(self, caveat=f"{self.caveat} {caveat}".strip())

    def split(self, table: Table) -> Split:
        """The table's people, divided. Half and half where no split is given."""
        if self.people is None:
            return halves(table.subjects)
        present = frozenset(table.subjects)
        return replace(self.people, train=self.people.train & present, test=self.people.test & present)

    def tasks(self, walks: Sequence[Walk]) -> list[Task]:
        """A task for each probe set and pair of views, whoever the walks belong to: no split is applied.

        Raises:
            GaitError: None of the walks is a probe, or none is in a gallery.
        """
        roles = self._roles(walks)
        gallery, probes = _merged(roles)
        if not (gallery.any() and probes.any()):
            raise GaitError(self._lack(walks, "probe" if gallery.any() else "gallery walk"))
        spellings, view_of = np.unique([canonical(walk.view) for walk in walks], return_inverse=True)
        exclusions = view_of if self.other_view_mates else None
        if self.pooled:
            return [
                Task(name, "", "", np.flatnonzero(own), np.flatnonzero(enrolled), True, exclusions)
                for name, (own, enrolled) in roles.items()
            ]
        present = {view_of[row]: walks[row].view for row in np.flatnonzero(gallery | probes).tolist()}
        views = self.views or sorted(present.values(), key=natural)
        seen_from = {view: (spellings == canonical(view))[view_of] for view in views}
        tasks = []
        for name, sides in roles.items():
            own, enrolled = (
                {view: np.flatnonzero(side & seen_from[view]) for view in views} for side in sides
            )
            tasks += [
                Task(name, a, b, own[a], enrolled[b], False, exclusions) for a, b in product(views, views)
            ]
        return tasks

    def roles(self, walks: Sequence[Walk]) -> tuple[np.ndarray, np.ndarray]:
        """Which of the walks are in a gallery, and which are probes."""
        return _merged(self._roles(walks))

    def submitted(self, walks: Sequence[Walk]) -> tuple[np.ndarray, np.ndarray]:
        """As `roles`, for the submission."""
        named = np.array([bool(walk.subject) for walk in walks], bool)
        return named & _among([walk.sequence for walk in walks], self.submission), ~named

    def for_validation(self, table: Table) -> "Protocol":
        """This protocol if it has probes among these training people, or else the general rule, pooled.

        Raises:
            GaitError: Nobody has two walks.
        """
        # Simulated walks each have a view of their own.
        has_views = self.views or table.layout != "simulated"
        if has_views and all(role.any() for role in self.roles(table.walks)):
            return self
        pooled = replace(GENERAL, pooled=True)
        pooled.tasks(table.walks)
        return pooled

    def takes_first_walks(self, walks: Sequence[Walk]) -> bool:
        """Is the gallery our own choice, since neither a list nor the user's `role` column makes it?"""
        return not (self.probes or self.listed_probes or any(column(walk, "role") for walk in walks))

    def _roles(self, walks: Sequence[Walk]) -> _Roles:
        usable = np.array([bool(walk.subject) for walk in walks], bool)
        if self.views:
            usable &= _among([walk.view for walk in walks], self.views)
        if self.probes:
            sequences = [walk.sequence for walk in walks]
            galleries = {name: self.galleries.get(name, self.gallery) for name in self.probes}
            return {
                name: (usable & _among(sequences, wanted), usable & _among(sequences, galleries[name]))
                for name, wanted in self.probes.items()
            }
        if self.listed_probes:
            listed = self.people.probes if self.people else frozenset()
            probes = np.array([_listed_name(walk) in listed for walk in walks], bool)
            return {"": (usable & probes, usable & ~probes)}
        if self.takes_first_walks(walks):
            gallery = self._first_walks(walks, usable)
            probes = usable & ~gallery
        else:
            marks = np.array([choice(walk, "role", ("gallery", "probe")) for walk in walks], str)
            gallery, probes = usable & (marks == "gallery"), usable & (marks == "probe")
        spellings: dict[str, str] = {}
        written = (column(walk, "condition") for walk in walks)
        conditions = np.array([spellings.setdefault(each.casefold(), each) for each in written], str)
        names = filter(None, dict.fromkeys(conditions[probes].tolist()))
        return {"": (probes, gallery)} | {name: (probes & (conditions == name), gallery) for name in names}

    def _first_walks(self, walks: Sequence[Walk], usable: np.ndarray) -> np.ndarray:
        """Each person's first walk in each view, and the others of its recording if that leaves a probe."""
        order = [(natural(walk.sequence), natural(walk.path), walk.span or ()) for walk in walks]
        places = [(walk.subject, "" if self.pooled else canonical(walk.view)) for walk in walks]
        firsts: dict[tuple[str, str], int] = {}
        for row in sorted(range(len(walks)), key=order.__getitem__):
            firsts.setdefault(places[row], row)
        first = np.array([firsts[place] for place in places], int)
        recordings = [walk.track_key[0] if walk.track_key else row for row, walk in enumerate(walks)]
        with_first = np.array(
            [recordings[row] == own for row, own in zip(first, recordings, strict=True)], bool
        )
        return usable & (with_first if (usable & ~with_first).any() else first == np.arange(len(walks)))

    def _lack(self, walks: Sequence[Walk], role: str) -> str:
        if self.listed_probes:
            return (
                f"protocol {self.name} finds no {role} among the {len(walks):,} walks: the PROBE_SET of "
                f"{self.needs_list} names the probes. Add that list and its walks, or use --protocol general."
            )
        if not self.probes:
            return (
                f"there is no {role} among the {len(walks):,} walks. A person's first walk in a view joins "
                "the gallery, and later ones are the probes that search it. Give each person two walks or "
                "more in a view, or mark the walks as gallery and probe in a manifest's role column."
            )
        groups = self.probes.values() if role == "probe" else [self.gallery, *self.galleries.values()]
        wanted = ", ".join(dict.fromkeys(label for group in groups for label in group))
        where = f" in views {', '.join(self.views)}" if self.views else ""
        sequences, views = sorted({w.sequence for w in walks}), sorted({w.view for w in walks})
        return (
            f"protocol {self.name} finds no {role}: it takes sequences {wanted}{where}, and the data has "
            f"sequences {sequences[:10]} in views {views[:14]}. "
            "Add the missing walks, or use --protocol general."
        )


GENERAL = Protocol("general")


def _merged(roles: _Roles) -> tuple[np.ndarray, np.ndarray]:
    probes, gallery = np.any(list(roles.values()), axis=0)
    return gallery, probes


def _among(labels: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """A number matches however it is padded, since spreadsheets drop leading zeros."""
    patterns = [canonical(each).lower() for each in wanted]
    fits = {
        label: any(fnmatchcase(canonical(label).lower(), each) for each in patterns) for label in set(labels)
    }
    return np.fromiter(map(fits.__getitem__, labels), bool, len(labels))


def _listed_name(walk: Walk) -> str:
    """OpenGait's name for a walk: its three folders."""
    return "-".join(Path(walk.path).parts[-3:])
