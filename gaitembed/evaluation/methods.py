"""Which models are runs of one method, and so are averaged, and which are compared."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from gaitembed.datasets import Protocol
from gaitembed.errors import GaitError

if TYPE_CHECKING:
    from gaitembed.models import Matcher
    from gaitembed.models.config import ModelConfig


@dataclass(frozen=True)
class Entrant:
    """One model under one protocol."""

    model: "Matcher"
    protocol: Protocol
    name: str | None = None
    """The user's name for its method. Entrants with one name are averaged."""


def method_of(config: "ModelConfig") -> str:
    """A digest that is the same for models that differ only in their seed and their training people."""
    recipe = {key: value for key, value in config.recipe.items() if key != "data"}
    recipe["train"] = recipe.get("train", {}) | {"seed": None}
    model, branches = recipe.get("model", {}), [asdict(branch) for branch in config.branches]
    if recipe.get("parents"):  # each seed's parts have their own file names
        recipe["model"] = model | {"start_from": None}
    trained_together = len(model.get("networks", ())) > 1
    if (recipe.get("parents") or trained_together) and not model.get("weights"):
        branches = [branch | {"weight": None} for branch in branches]  # validation chose them, for each seed
    settings = asdict(replace(config, trained_on=(), calibration=None, recipe=recipe)) | {
        "branches": branches
    }
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def by_method(entrants: Sequence[Entrant]) -> list[list[Entrant]]:
    """The runs of each method, in the order given.

    Raises:
        GaitError: The protocols differ in more than their people, or the methods in their protocols.
    """
    methods: list[list[Entrant]] = []
    for entrant in entrants:
        own = next((runs for runs in methods if all(_are_repeats(entrant, run) for run in runs)), None)
        if own is None:
            methods.append(own := [])
        own.append(entrant)
    first, *others = (replace(each.protocol, name="", people=None, caveat="") for each in entrants)
    if any(replace(other, fixed_split=first.fixed_split) != first for other in others):
        names = " and ".join(dict.fromkeys(each.protocol.name for each in entrants))
        raise GaitError(f"{names} are not folds of one protocol, so they have no mean. Run each alone.")
    if len({frozenset(run.protocol.name for run in runs) for runs in methods}) > 1:
        raise GaitError(
            "these methods would be tested on different people. Give each method the same protocols, "
            "or give the folds of one method one --name."
        )
    return methods


def _are_repeats(one: Entrant, other: Entrant) -> bool:
    if one.name or other.name:
        return one.name == other.name
    configs = one.model.config, other.model.config
    if method_of(configs[0]) != method_of(configs[1]):
        return False
    # Other weights with nothing on record to explain them, as in two imported files, are another method.
    seeds = [config.recipe.get("train", {}).get("seed") for config in configs]
    return (
        seeds[0] != seeds[1]
        or bool(configs[0].recipe.get("parents"))
        or configs[0].trained_on != configs[1].trained_on
        or one.protocol.name != other.protocol.name
        or one.model.identity == other.model.identity
    )
