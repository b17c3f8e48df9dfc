"""Repeated runs of a protocol, as their mean and spread."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev
from typing import Any

from gaitembed.errors import GaitError
from gaitembed.evaluation.results import Evaluation, Summary, summarise


def summarise_folds(folds: Sequence[Evaluation]) -> dict[str, tuple[Summary, Summary]]:
    """For each probe set, the mean and the sample standard deviation of every figure over the folds."""
    if any(fold.probe_sets.keys() != folds[0].probe_sets.keys() for fold in folds):
        raise GaitError("these protocols have different probe sets, so they have no mean. Run each alone.")
    summaries = {name: [summarise(fold.probe_sets[name]) for fold in folds] for name in folds[0].probe_sets}
    return {name: (_merge(each, fmean, 1), _merge(each, stdev, 2)) for name, each in summaries.items()}


def folds_to_dict(folds: Sequence[Evaluation]) -> dict[str, Any]:
    """Means where one evaluation has its figures, then `spread` in the same shape, then each fold."""
    if len(folds) == 1:
        return folds[0].to_dict()
    sets = summarise_folds(folds)

    def shaped(summaries: dict[str, Summary]) -> dict[str, Any]:
        named = {name: summary for name, summary in summaries.items() if name}
        return {**summaries[folds[0].headline_set], "probe_sets": named}

    return shaped({name: mean for name, (mean, _) in sets.items()}) | {
        "spread": shaped({name: spread for name, (_, spread) in sets.items()}),
        "folds": [fold.to_dict() for fold in folds],
    }


def _merge(trees: Sequence[Any], statistic: Callable[[list[float]], float], fewest: int) -> Any:
    """The statistic at each leaf of like-shaped dicts, over the trees that have a value there."""
    present = [tree for tree in trees if tree is not None]
    if present and isinstance(present[0], dict):
        keys = dict.fromkeys(key for tree in present for key in tree)
        return {key: _merge([tree.get(key) for tree in present], statistic, fewest) for key in keys}
    return round(statistic(present), 2) if len(present) >= fewest else None
