"""What gaitembed 0.3 and earlier stored with pytorch-metric-learning 2, in the terms of version 3."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pytorch_metric_learning import losses
from torch import Tensor, nn

from gaitembed.training.checking import WrongKey
from gaitembed.training.recipe import Layer, Recipe, flatten
from gaitembed.training.settings import MinerSettings

_ARCFACES = "ArcFaceLoss", "SubCenterArcFaceLoss"
_RENAMED = {
    "AngularMiner": {"angle": "alpha"},
    "CircleLoss": {"m": "margin"},
    "HistogramLoss": {"n_bins": "num_bins"},
    "ManifoldLoss": {"l": "embedding_size", "K": "num_proxies", "lambdaC": "lambda_c"},
    "P2SGradLoss": {"descriptors_dim": "embedding_size"},
    "RankedListLoss": {"Tn": "neg_temperature", "Tp": "pos_temperature"},
}


class _Radians(float):
    """An angle that was converted here, so that its unit is beyond doubt however large it is."""


def _radians(degrees: float) -> float:
    return _Radians(round(math.radians(degrees), 4))  # short enough to copy into a recipe


def refuse_old_options(kind: Callable[..., Any], options: Layer, key: str) -> None:
    """Says how to write a renamed option, or ArcFace's margin, which used to be in degrees."""
    renamed = _RENAMED.get(kind.__name__, {}) if is_from_library(kind) else {}
    for old, new in renamed.items():
        if old in options:
            raise WrongKey(f"{key}.{old} is now called {new}. Rename it.", f"{key}.{old}")
    margin = options.get("margin")
    is_arcface = isinstance(kind, type) and issubclass(kind, losses.ArcFaceLoss)
    # Nobody means a radian or more, nor less than a degree.
    if is_arcface and isinstance(margin, int | float) and margin >= 1 and not isinstance(margin, _Radians):
        remedy = f"For {margin:g} degrees, write {_radians(margin)}." if _radians(margin) < 1 else "Lower it."
        raise WrongKey(f"{key}.margin is in radians, and must be below 1. {remedy}", f"{key}.margin")


def is_from_library(kind: Callable[..., Any]) -> bool:
    return getattr(kind, "__module__", "").startswith("pytorch_metric_learning.")


def _current(name: str, old: Layer) -> tuple[str, Layer]:
    """The loss or miner, and its options, that mean what these did. Defaults that changed are spelt out."""
    options = {_RENAMED.get(name, {}).get(key, key): value for key, value in old.items()}
    options.pop("collect_stats", None)
    if name in _ARCFACES:
        options["margin"] = _radians(options.get("margin", 28.6))
    elif name == "TripletMarginLoss":
        options.setdefault("margin", 0.05)
    elif name in ("LargeMarginSoftmaxLoss", "SphereFaceLoss") and "margin" in options:
        options["margin"] = int(options["margin"])
    elif name == "FastAPLoss" and "num_bins" in options:
        options["num_bins"] = int(options["num_bins"])
    elif name == "HistogramLoss" and "delta" in options:
        options["num_bins"] = round(2 / options.pop("delta"))
    elif name == "BatchHardMiner" and options:  # only the general miner still takes ranges
        return "BatchEasyHardMiner", options | {"pos_strategy": "hard", "neg_strategy": "hard"}
    return name, options


def migrate_options(recipe: Recipe, recorded: Layer, names: list[str]) -> tuple[Recipe, Layer]:
    """A recipe and the flat summary that an earlier run recorded, for the library's losses in `names`.

    Options that differ from the record are left as they are, since the user has already rewritten them.
    """
    recorded = dict(recorded)

    def migrated(table: str, name: str, stated: Layer) -> tuple[str, Layer]:
        inside = f"{table}.options."
        recorded.pop(f"{table}.options", None)
        old = {key.removeprefix(inside): recorded.pop(key) for key in [*recorded] if key.startswith(inside)}
        was = recorded.get(f"{table}.name", name)  # only a miner's is recorded
        now, options = _current(was, old)
        recorded.update(flatten({f"{table}.options": options}))
        if now != was:
            recorded[f"{table}.name"] = now
        return (now, options) if (name, stated) == (was, old) else (name, stated)

    tables = dict(recipe.settings.losses)
    for name, loss in tables.items():
        if name in names and f"losses.{name}.weight" in recorded:
            loss = replace(loss, options=migrated(f"losses.{name}", name, loss.options)[1])
        if loss.miner and f"losses.{name}.miner.name" in recorded:
            miner = migrated(f"losses.{name}.miner", loss.miner.name, loss.miner.options)
            loss = replace(loss, miner=MinerSettings(*miner))
        tables[name] = loss
    return replace(recipe, settings=replace(recipe.settings, losses=tables)), recorded


def migrate_state(objective: nn.Module, state: dict[str, Tensor]) -> set[Tensor]:
    """Updates `state` in place, and returns the parameters whose optimiser moments need transposing too."""
    transposed: set[Tensor] = set()
    for path, loss in objective.named_modules():
        if isinstance(loss, losses.BaseProxyLoss | losses.P2SGradLoss):
            if f"{path}.proxies" in state:
                state[f"{path}.weight"] = state.pop(f"{path}.proxies")
            else:  # each class had a column, and now has a row
                old = next((name for name in ("W", "fc") if f"{path}.{name}" in state), "weight")
                state[f"{path}.weight"] = state.pop(f"{path}.{old}").T
                transposed.add(loss.weight)
        elif isinstance(loss, losses.MarginLoss):
            state.setdefault(f"{path}.beta", loss.beta)  # saved only if it was learnt
    return transposed
