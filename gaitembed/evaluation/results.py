"""The cells of an evaluation, and their means. All scores are in percent."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from statistics import fmean
from typing import Any, Protocol

METRICS = ("rank1", "rank1_mated", "rank5", "rank5_mated", "map", "map_mated", "eer", "chance")
Summary = dict[str, dict[str, Any]]
"""Metric -> its means over groups of cells."""
Curve = dict[float, float]
"""x -> y, with x ascending."""


class ViewPair(Protocol):
    """What `summarise` needs of a cell, besides an attribute for each metric."""

    @property
    def probe_view(self) -> str: ...

    @property
    def view_difference(self) -> float | None: ...


@dataclass(frozen=True)
class Cell:
    """The probes of one view against the gallery of one view. A score is None where it cannot be had.

    A probe with no mate in that gallery is a miss, but for the `_mated` scores, which leave it out.
    """

    probe_set: str
    probe_view: str
    gallery_view: str
    view_difference: float | None
    probes: int
    gallery_walks: int
    gallery_people: int
    mated_probes: int = 0
    copies: int = 0
    """Pairs left out because the gallery walk is the probe itself, or a copy of it."""
    rank1: float | None = None
    rank1_mated: float | None = None
    rank5: float | None = None
    rank5_mated: float | None = None
    map: float | None = None
    map_mated: float | None = None
    eer: float | None = None
    chance: float | None = None
    """The rank-1 of a random guess."""
    missing: dict[str, str] = field(default_factory=dict, hash=False)
    """What an empty cell lacks, and in which view: {"gallery walks": "090"}."""


@dataclass(frozen=True)
class Confusion:
    """One person's probes that ranked one other person first, although they had a mate."""

    subject: str
    taken_for: str
    times: int
    searches: int
    """How often a probe of `subject` was searched for in a gallery that held a mate."""
    worst_rank: int
    """The furthest that the nearest mate fell. The views are of that search."""
    probe_view: str
    gallery_view: str


@dataclass(frozen=True)
class Diagnosis:
    """Of one probe set. Its curves are means over the `same_view` cells and over the `cross_view` cells."""

    cmc: dict[str, Curve]
    """Rank -> the probes with a mate at that rank or better."""
    roc: dict[str, Curve]
    """False accepts -> true accepts."""
    confusions: tuple[Confusion, ...]
    """The most frequent, in order."""


@dataclass(frozen=True)
class Evaluation:
    protocol: str
    cells: tuple[Cell, ...]
    people: int
    z_norm: bool = False
    caveat: str = ""
    model: str | None = None
    preprocessing: str | None = None
    data: str | None = None
    simulated: bool | None = None
    left_out: int = 0
    """Test people who were not scored, because the model was trained on them."""
    absent: int = 0
    """Test people of whom the data has no usable walk."""
    diagnoses: dict[str, Diagnosis] | None = field(default=None, hash=False, repr=False)
    """If asked for, of each probe set that has a score."""

    @property
    def probe_sets(self) -> dict[str, list[Cell]]:
        """The cells of each probe set. Most protocols have one, whose name is empty."""
        names = dict.fromkeys(cell.probe_set for cell in self.cells)
        return {name: [cell for cell in self.cells if cell.probe_set == name] for name in names}

    @property
    def headline_set(self) -> str:
        """The first probe set that the data has."""
        return next(cell.probe_set for cell in self.cells if cell.probes)

    @property
    def cross_view_rank1(self) -> float:
        """The headline. Same-view rank-1 where there is only one view."""
        rank1 = summarise(self.probe_sets[self.headline_set])["rank1"]
        return rank1["same_view"] if rank1["cross_view"] is None else rank1["cross_view"]

    def to_dict(self) -> dict[str, Any]:
        sets = {name: summarise(cells) for name, cells in self.probe_sets.items() if name}
        facts = asdict(self)
        del facts["diagnoses"]
        cells = list(facts.pop("cells"))
        return facts | summarise(self.probe_sets[self.headline_set]) | {"probe_sets": sets, "cells": cells}


def summarise(cells: Sequence[ViewPair], metrics: Iterable[str] = METRICS) -> Summary:
    """Each metric's unweighted means over the cells that exist."""
    by_difference, by_probe_view = defaultdict(list), defaultdict(list)
    for cell in cells:
        if cell.view_difference is not None:
            by_difference[cell.view_difference].append(cell)
        if cell.view_difference != 0:
            by_probe_view[cell.probe_view].append(cell)
    return {
        metric: {
            "same_view": _mean(metric, by_difference[0]),
            "cross_view": _mean(metric, chain(*by_probe_view.values())),
            "all_views": _mean(metric, cells),
            "by_view_difference": {
                f"{angle:g}": _mean(metric, by_difference[angle]) for angle in sorted(by_difference)
            },
            "by_probe_view": {view: _mean(metric, group) for view, group in by_probe_view.items()},
        }
        for metric in metrics
    }


def _mean(metric: str, cells: Iterable[ViewPair]) -> float | None:
    scores = [score for cell in cells if (score := getattr(cell, metric)) is not None]
    return round(fmean(scores), 2) if scores else None
