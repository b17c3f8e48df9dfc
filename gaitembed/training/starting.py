"""The model before its first step: new networks, or those of other models side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import torch
from torch import nn

from gaitembed.errors import GaitError
from gaitembed.models import Model
from gaitembed.models.config import Branch, ModelConfig, People
from gaitembed.models.registry import find_backbone
from gaitembed.training.recipe import Recipe
from gaitembed.training.strict import check_options

T = TypeVar("T")


def starting_model(recipe: Recipe, parents: Sequence[Model]) -> Model:
    """`parents` are the models that `start_from` names."""
    settings = recipe.settings
    config = _inherited(recipe, parents) if parents else _new(recipe)
    stated = {key: getattr(settings.model, key) for key in ("window", "windowed_energy", "mirror", "half")}
    config = replace(config, **{key: value for key, value in stated.items() if value is not None})
    torch.manual_seed(settings.train.seed)
    model = Model(replace(config, recipe=recipe.summary()))
    if parents:
        model.networks = nn.ModuleList(network for parent in parents for network in parent.networks)
    if not model.needs_frames:
        unread = ["model.window", "augment.short_stretch", "augment.half_rate"]
        recipe.refuse_unread(unread, ["model.networks", "model.start_from"], "no network reads frames")
    if len(set(model.takes)) < 2:
        because = "it takes a network that reads energy images and one that reads frames"
        recipe.refuse_unread(["model.windowed_energy"], ["model.networks", "model.start_from"], because)
    if settings.train.steps and not list(model.parameters()):
        raise GaitError("this model has no weights to train. Name a network such as gei_cnn or 3d_cnn.")
    return model


def merge_people(groups: Iterable[People]) -> tuple[People, ...]:
    subjects: dict[str, set[str]] = {}
    for group in groups:
        subjects.setdefault(group.layout, set()).update(group.subjects)
    return tuple(People(layout, tuple(sorted(names))) for layout, names in subjects.items() if names)


@torch.no_grad()
def branch_sizes(model: Model) -> list[int]:
    blank = torch.zeros(1, model.config.window, *model.preprocessing.shape, device=model.device)
    try:
        return [vectors.shape[1] for vectors in model.eval().branches(blank[:, :1], blank)]
    except RuntimeError as error:
        raise GaitError(f"the model fails on a blank walk: {error}. Check model.networks.") from error


def _new(recipe: Recipe) -> ModelConfig:
    networks = recipe.settings.model.networks
    if not networks:
        raise GaitError(f"{recipe.path} names no model. Add [model.networks.3d_cnn], or model.start_from.")
    if recipe.settings.train.freeze_batch_norm:
        raise GaitError("new networks have no batch-norm statistics to keep. Remove train.freeze_batch_norm.")
    for name, options in networks.items():
        check_options(find_backbone(name).build, options, f"model.networks.{name}")
    return ModelConfig(tuple(Branch(*network) for network in networks.items()), recipe.settings.preprocessing)


def _inherited(recipe: Recipe, parents: Sequence[Model]) -> ModelConfig:
    preprocessing = _agreed("preprocessing", {parent.name: parent.preprocessing for parent in parents})
    for key, value in vars(recipe.settings.preprocessing).items():
        if f"preprocessing.{key}" in recipe.stated:
            _agreed(
                f"preprocessing.{key}", {parents[0].name: getattr(preprocessing, key), "the recipe": value}
            )
    windows = {parent.name: parent.config.window for parent in parents if parent.needs_frames}
    if recipe.settings.model.window:
        windows["the recipe"] = recipe.settings.model.window
    return ModelConfig(
        branches=tuple(
            replace(branch, weight=branch.weight / sum(other.weight for other in parent.config.branches))
            for parent in parents
            for branch in parent.config.branches
        ),
        preprocessing=preprocessing,
        window=_agreed("model.window", windows) if windows else ModelConfig.window,
        windowed_energy=any(parent.config.windowed_energy for parent in parents),
        mirror=any(parent.config.mirror for parent in parents),
        half=all(parent.config.half for parent in parents),
        trained_on=merge_people(group for parent in parents for group in parent.config.trained_on),
    )


def _agreed(key: str, values: dict[str, T]) -> T:
    if len(set(values.values())) > 1:
        each = "; ".join(f"{owner} has {value}" for owner, value in values.items())
        raise GaitError(f"{key} conflicts: {each}. A trained network keeps its own, so make them agree.")
    return next(iter(values.values()))
