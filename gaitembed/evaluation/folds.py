"""A method's seeds or folds as their mean and spread, and the differences between methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from gaitembed.errors import GaitError
from gaitembed.evaluation.intervals import Influences, combined, interval, paired_interval
from gaitembed.evaluation.results import WITH_INTERVALS, Evaluation, Summary, headline, summarise

type Methods = Sequence[Sequence[Evaluation]]
"""The runs of each method."""


@dataclass(frozen=True)
class Averaged:
    """One probe set, over the runs of a method."""

    mean: Summary
    spread: Summary
    """The sample standard deviation. None throughout for one run."""
    influences: dict[str, Influences]

    def interval(self, metric: str) -> tuple[float, float] | None:
        return interval(headline(self.mean[metric]) or 0, self.influences[metric])


def average(folds: Sequence[Evaluation]) -> dict[str, Averaged]:
    """Each probe set's figures."""
    names = dict.fromkeys(name for fold in folds for name in fold.probe_sets)
    if len({fold.headline_set for fold in folds}) > 1:
        raise GaitError("these runs have different probe sets, so they have no mean. Run each alone.")
    averages = {}
    for name in names:
        runs = [fold for fold in folds if name in fold.probe_sets]
        summaries = [summarise(run.probe_sets[name]) for run in runs]
        influences = {
            metric: combined((1 / len(runs), run.influences.get((name, metric), {})) for run in runs)
            for metric in WITH_INTERVALS
        }
        averages[name] = Averaged(_merge(summaries, fmean, 1), _merge(summaries, stdev, 2), influences)
    return averages


def name_of(folds: Sequence[Evaluation]) -> str:
    """The user's name for the method, or else its models' names."""
    return folds[0].name or ", ".join(dict.fromkeys(fold.model for fold in folds if fold.model))


def differences(methods: Methods) -> list[dict[str, Any]]:
    """Each later method's headlines less the first's, with their intervals, paired by person."""
    first, records = average(methods[0]), []
    for runs in methods[1:]:
        for name, own in average(runs).items():
            record: dict[str, Any] = {
                "method": name_of(runs),
                "against": name_of(methods[0]),
                "probe_set": name,
            }
            for metric in WITH_INTERVALS if name in first else ():
                ours, theirs = headline(own.mean[metric]), headline(first[name].mean[metric])
                if ours is not None and theirs is not None:
                    influences = combined([(1, own.influences[metric]), (-1, first[name].influences[metric])])
                    gain = round(ours - theirs, 2)
                    record[metric] = {"difference": gain, "interval": paired_interval(gain, influences)}
            if "rank1" in record:
                records.append(record)
    return records


def methods_to_dict(methods: Methods) -> dict[str, Any]:
    """As `eval --json` prints them."""
    if len(methods) == 1:
        return folds_to_dict(methods[0])
    return {"methods": [folds_to_dict(folds) for folds in methods], "differences": differences(methods)}


def folds_to_dict(folds: Sequence[Evaluation]) -> dict[str, Any]:
    """Means where one evaluation has its figures, then `spread` in the same shape, then each fold."""
    if len(folds) == 1:
        return folds[0].to_dict()
    sets = average(folds)

    def shaped(figures: Callable[[Averaged], dict[str, Any]]) -> dict[str, Any]:
        named = {name: figures(each) for name, each in sets.items() if name}
        return {**figures(sets[folds[0].headline_set]), "probe_sets": named}

    return shaped(lambda each: each.mean | {"intervals": {m: each.interval(m) for m in WITH_INTERVALS}}) | {
        "name": folds[0].name,
        "spread": shaped(lambda each: each.spread),
        "folds": [fold.to_dict() for fold in folds],
    }


def _merge(trees: Sequence[Any], statistic: Callable[[list[float]], float], fewest: int) -> Any:
    """The statistic at each leaf of like-shaped dicts, over the trees that have a value there."""
    present = [tree for tree in trees if tree is not None]
    if present and isinstance(present[0], dict):
        keys = dict.fromkeys(key for tree in present for key in tree)
        return {key: _merge([tree.get(key) for tree in present], statistic, fewest) for key in keys}
    return round(statistic(present), 2) if len(present) >= fewest else None
