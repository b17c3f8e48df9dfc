"""The cells of an evaluation, and their means. All scores are in percent."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import chain
from statistics import fmean
from typing import Any

from gaitembed.evaluation.intervals import Influences, interval
from gaitembed.walks.table import Walk

RANKS = (1, 5, 10, 20)
_OF_EACH_PROBE = (*(f"rank{rank}" for rank in RANKS), "map", "minp")
METRICS = (*(name + suffix for name in _OF_EACH_PROBE for suffix in ("", "_mated")), "eer", "chance")
WITH_INTERVALS = ("rank1", "map")
type Summary = dict[str, dict[str, Any]]
"""Metric -> its means over groups of cells."""
type Curve = dict[float, float]
"""x -> y, with x ascending."""


@dataclass(frozen=True)
class Cell:
    """The scores of one view's probes against one view's gallery, in percent. None is "not available".

    The metrics are `rank1`, `rank5`, `rank10`, `rank20`, `map`, `minp`, `eer` and `chance`. A probe whose
    person is not in the gallery is a miss, unless the protocol skips it. The `_mated` scores leave it out.
    """

    probe_set: str
    probe_view: str
    gallery_view: str
    view_difference: float | None
    """In degrees. None where the two views are different and are not angles."""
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
    rank10: float | None = None
    rank10_mated: float | None = None
    rank20: float | None = None
    rank20_mated: float | None = None
    map: float | None = None
    map_mated: float | None = None
    minp: float | None = None
    minp_mated: float | None = None
    eer: float | None = None
    chance: float | None = None
    """The rank-1 of a random guess."""
    missing: dict[str, str] = field(default_factory=dict, hash=False)
    """What an empty cell lacks, and in which view: {"gallery walks": "090"}."""
    pooled: bool = False
    """Its probes and its gallery are of every view."""
    excluded: int = 0
    """Pairs of one person's walks that the protocol leaves out."""

    @property
    def kind(self) -> str:
        """Which mean it belongs to: "same_view", "cross_view", or "all_views" if it is pooled."""
        return "all_views" if self.pooled else "same_view" if self.view_difference == 0 else "cross_view"


@dataclass(frozen=True)
class Confusion:
    """How often one person was taken for one other, although the gallery held their own walks too."""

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
    """The curves and confusions of one probe set. A curve is the mean over the cells of one `Cell.kind`."""

    cmc: dict[str, Curve]
    """For each rank, the percent of probes with a mate at that rank or better."""
    roc: dict[str, Curve]
    """For each percent of false accepts, the percent of true accepts."""
    confusions: tuple[Confusion, ...]
    """The most frequent, in order."""


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` and `score` return. All scores are in percent.

    Example:
        >>> evaluation = gaitembed.evaluate("gei", "CASIA-A")
        >>> {(cell.probe_view, cell.gallery_view): cell.rank1 for cell in evaluation.cells}
    """

    protocol: str
    """The protocol's name."""
    cells: tuple[Cell, ...]
    """The scores of each probe set and pair of views."""
    people: int
    """How many people were scored."""
    z_norm: bool = False
    """Each probe's distances were standardised before the EER was taken."""
    caveat: str = ""
    """Why the scores may not compare with published ones."""
    model: str | None = None
    """The model's name."""
    preprocessing: str | None = None
    """How the frames were aligned."""
    data: str | None = None
    """The source's path."""
    simulated: bool | None = None
    """The people are simulated."""
    left_out: int = 0
    """Test people who were not scored, because this model or one that it is compared with trained on them."""
    absent: int = 0
    """Test people of whom the data has no usable walk."""
    name: str | None = None
    """The user's name for the method."""
    split: str | None = None
    """The list or column that says who is tested, if one does."""
    skips_mateless: bool = False
    """A probe whose person is not in the gallery was left out, and not counted as a miss."""
    same_recording: int = 0
    """Probes that come from the same recording as a gallery walk of their person."""
    gallery: tuple[Walk, ...] = field(default=(), repr=False)
    """The gallery's walks, where they are each person's first and not a published list."""
    subjects: frozenset[str] = field(default=frozenset(), repr=False)
    """The people who were scored."""
    subsets: frozenset[str] = field(default=frozenset(), repr=False)
    """The probe sets that only repeat some searches of another set, as a manifest's conditions do."""
    influences: Mapping[tuple[str, str], Influences] = field(default_factory=dict, compare=False, repr=False)
    """By probe set and metric, how far each person moves the headline. The intervals come from it."""
    diagnoses: dict[str, Diagnosis] | None = field(default=None, hash=False, repr=False)
    """With `diagnose=True`, the curves and confusions of each probe set."""
    submission: Sequence[tuple[Walk, list[str]]] = field(default=(), compare=False, repr=False)
    """With `submission=True`, each unlabelled probe and the people of its nearest gallery walks."""

    @property
    def probe_sets(self) -> dict[str, list[Cell]]:
        """The cells of each probe set. The set of all the probes has an empty name."""
        names = dict.fromkeys(cell.probe_set for cell in self.cells)
        return {name: [cell for cell in self.cells if cell.probe_set == name] for name in names}

    @property
    def headline_set(self) -> str:
        """The first probe set that the data has."""
        return next(cell.probe_set for cell in self.cells if cell.probes)

    @property
    def cross_view_rank1(self) -> float:
        """The headline. Where there is only one view, or the views are pooled, rank-1 over all of them."""
        return headline(summarise(self.probe_sets[self.headline_set], ["rank1"])["rank1"]) or 0.0

    def to_dict(self) -> dict[str, Any]:
        """Gives every figure as `eval --json` prints it.

        Returns:
            The fields above, from `protocol` to `same_recording`, and these. A missing figure is None.

            - Each metric of `Cell`, as its means: `same_view`, `cross_view`, `all_views`,
              `by_view_difference` and `by_probe_view`. A pooled protocol has only `all_views`.
            - `intervals`: the 95% confidence interval of the headline, for `rank1` and `map`.
            - `probe_sets`: the same for each named probe set. The top level is the first set.
            - `gallery`: the gallery's walks, where they are each person's first.

            For several folds `eval --json` gives means, their `spread` in the same shape, and the `folds`.
            For several methods it gives `methods` and their paired `differences`.

        Example:
            >>> evaluation.to_dict()["rank1"]["by_view_difference"]["90"]
        """
        sets = {name: self._scores(name, cells) for name, cells in self.probe_sets.items()}
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        labels = ("path", "subject", "view", "sequence", "span")
        return {
            **facts,
            **sets[self.headline_set],
            "probe_sets": {name: scores for name, scores in sets.items() if name},
            "cells": [asdict(cell) for cell in self.cells],
            "gallery": [{label: getattr(walk, label) for label in labels} for walk in self.gallery] or None,
        }

    def _scores(self, name: str, cells: Sequence[Cell]) -> dict[str, Any]:
        summary = summarise(cells)
        intervals = {
            metric: interval(headline(summary[metric]) or 0, self.influences.get((name, metric), {}))
            for metric in WITH_INTERVALS
        }
        return summary | {"intervals": intervals}


def headline(means: Mapping[str, Any]) -> float | None:
    """Of one metric's means, the one that papers report."""
    return means["all_views"] if means["cross_view"] is None else means["cross_view"]


def summarise(cells: Sequence[Cell], metrics: Iterable[str] = METRICS) -> Summary:
    """Each metric's unweighted means over the cells that exist."""
    return {metric: means_of([(cell, getattr(cell, metric)) for cell in cells]) for metric in metrics}


def means_of(scores: Sequence[tuple[Cell, float | None]]) -> dict[str, Any]:
    """The means of a figure that each cell has."""
    by_difference, by_probe_view = defaultdict(list), defaultdict(list)
    for cell, score in scores:
        if cell.view_difference is not None:
            by_difference[cell.view_difference].append(score)
        if cell.kind == "cross_view":
            by_probe_view[cell.probe_view].append(score)
    return {
        "same_view": _mean(by_difference.get(0, [])),
        "cross_view": _mean(chain(*by_probe_view.values())),
        "all_views": _mean(score for _, score in scores),
        "by_view_difference": {f"{angle:g}": _mean(by_difference[angle]) for angle in sorted(by_difference)},
        "by_probe_view": {view: _mean(group) for view, group in by_probe_view.items()},
    }


def _mean(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return round(fmean(known), 2) if known else None
