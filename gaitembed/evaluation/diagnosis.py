"""What lies behind the scores: CMC and ROC curves, and who is taken for whom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaitembed.evaluation.error_rate import FALSE_ACCEPT_RATES
from gaitembed.evaluation.matching import Matches, WalkSet
from gaitembed.evaluation.results import Cell, Confusion, Curve, Diagnosis

_CMC_RANKS = 20
_CONFUSIONS_KEPT = 10


@dataclass(frozen=True)
class Evidence:
    """The little that a diagnosis needs of one cell's matches."""

    cell: Cell
    cmc: np.ndarray
    roc: np.ndarray | None
    searched: np.ndarray
    """The person of each probe that has a mate."""
    errors: np.ndarray
    """(errors, 3): the probe's person, the person ranked first, and the rank of the nearest mate."""


def evidence_of(cell: Cell, probes: WalkSet, gallery: WalkSet, matches: Matches, counted: int) -> Evidence:
    """`counted` is how many probes the cell's scores are means over."""
    assert matches.nearest_impostors is not None
    mated, first = np.unique(matches.probes, return_index=True)
    ranks, searched = matches.ranks[first], probes.people[mated]
    cmc = np.sort(ranks).searchsorted(np.arange(1, _CMC_RANKS + 1), "right") / max(counted, 1)
    errors = np.column_stack([searched, gallery.people[matches.nearest_impostors[mated]], ranks])
    return Evidence(cell, cmc, matches.roc, searched, errors[ranks > 1])


def diagnosis_of(evidence: Sequence[Evidence], names: Sequence[str]) -> Diagnosis:
    """From the cells of one probe set. `names` has each person's, by number."""
    ranks = np.arange(1, min(_CMC_RANKS, max(each.cell.gallery_walks for each in evidence)) + 1)
    cmc, roc = {}, {}
    for kind in ("same_view", "cross_view", "all_views"):
        group = [each for each in evidence if each.cell.kind == kind]
        if group:
            cmc[kind] = _mean_curve(ranks, [each.cmc[: len(ranks)] for each in group])
        if curves := [each.roc for each in group if each.roc is not None]:
            roc[kind] = _mean_curve(100 * FALSE_ACCEPT_RATES, curves)
    return Diagnosis(cmc, roc, _worst_confusions(evidence, names))


def _mean_curve(places: np.ndarray, curves: Sequence[np.ndarray]) -> Curve:
    """Only at the places where every cell has a value, so that all points are means of the same cells."""
    mean = 100 * np.mean(curves, axis=0)
    known = ~np.isnan(mean)
    return dict(zip(places[known].tolist(), mean[known].tolist(), strict=True))


def _worst_confusions(evidence: Sequence[Evidence], names: Sequence[str]) -> tuple[Confusion, ...]:
    people, taken_for, ranks = np.concatenate([each.errors for each in evidence]).T
    origins = np.repeat(np.arange(len(evidence)), [len(each.errors) for each in evidence])
    searches = np.bincount(np.concatenate([each.searched for each in evidence]))
    pairs = people * len(names) + taken_for
    order = np.lexsort((-ranks, pairs))
    _, starts, counts = np.unique(pairs[order], return_index=True, return_counts=True)
    worst = order[starts]
    kept = np.lexsort((-ranks[worst], -counts))[:_CONFUSIONS_KEPT]
    return tuple(
        Confusion(
            subject=names[people[error]],
            taken_for=names[taken_for[error]],
            times=int(count),
            searches=int(searches[people[error]]),
            worst_rank=int(ranks[error]),
            probe_view=evidence[origins[error]].cell.probe_view,
            gallery_view=evidence[origins[error]].cell.gallery_view,
        )
        for error, count in zip(worst[kept], counts[kept], strict=True)
    )
