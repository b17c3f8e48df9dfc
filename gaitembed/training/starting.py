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
from gaitembed.models.templates import channels_of
from gaitembed.training.losses import Output
from gaitembed.training.recipe import Recipe
from gaitembed.training.strict import check_options

T = TypeVar("T")


def starting_model(recipe: Recipe, parents: Sequence[Model]) -> Model:
    """`parents` are the models that `start_from` names."""
    settings = recipe.settings
    if len(settings.model.weights) not in (0, len(parents)):
        raise GaitError(
            f"model.weights has {len(settings.model.weights)} numbers, and model.start_from has "
            f"{len(parents)} entries. Give one weight for each entry."
        )
    config = _inherited(recipe, parents) if parents else _new(recipe)
    keys = ("window", "windowed_energy", "mirror", "half", "template")
    stated = {key: getattr(settings.model, key) for key in keys}
    config = replace(config, **{key: value for key, value in stated.items() if value is not None})
    torch.manual_seed(settings.train.seed)
    model = Model(replace(config, recipe=recipe.summary()))
    if parents:
        model.networks = nn.ModuleList(network for parent in parents for network in parent.networks)
    _refuse_unread(recipe, model)
    if model.is_classical:
        model.config = replace(model.config, half=False)  # its arrays need their precision
    elif settings.train.steps and not list(model.parameters()):
        raise GaitError("this model has no weights to train. Name a network such as gei_cnn or 3d_cnn.")
    return model


def _refuse_unread(recipe: Recipe, model: Model) -> None:
    def refuse(keys: list[str], because: str) -> None:
        recipe.refuse_unread(keys, ["model.networks", "model.start_from"], because)

    if model.is_classical:
        options = f"model.networks.{model.config.branches[0].backbone}"
        refuse(["model.mirror", "model.half", "model.template"], f"this method's options are under {options}")
    if model.distance:
        refuse(["model.mirror"], "this model has a distance of its own")
    if "frames" not in model.takes:
        unread = ["model.window", "batch.frames", "batch.skip", "augment.short_stretch", "augment.half_rate"]
        refuse(unread, "no network reads frames")
    if "energy" not in model.takes:
        refuse(["model.template"], "no network reads a template")
    if len(set(model.takes)) < 2:
        refuse(
            ["model.windowed_energy"], "it takes a network that reads energy images and one that reads frames"
        )


def merge_people(groups: Iterable[People]) -> tuple[People, ...]:
    subjects: dict[str, set[str]] = {}
    for group in groups:
        subjects.setdefault(group.layout, set()).update(group.subjects)
    return tuple(People(layout, tuple(sorted(names))) for layout, names in subjects.items() if names)


@torch.no_grad()
def branch_outputs(model: Model) -> list[Output]:
    depths = channels_of(model.config.template), model.config.window
    blanks = (torch.zeros(1, depth, *model.preprocessing.shape, device=model.device) for depth in depths)
    try:
        outputs = zip(model.eval().branches(*blanks), model.networks, strict=True)
        return [Output(tuple(output.shape[1:]), network, model.device) for output, network in outputs]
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
    windows = {parent.name: parent.config.window for parent in parents if "frames" in parent.takes}
    templates = {parent.name: parent.config.template for parent in parents if "energy" in parent.takes}
    if recipe.settings.model.template:
        templates["the recipe"] = recipe.settings.model.template
    if recipe.settings.model.window:
        windows["the recipe"] = recipe.settings.model.window
    shares = recipe.settings.model.weights or [1.0] * len(parents)
    return ModelConfig(
        branches=tuple(
            replace(branch, weight=share * branch.weight / sum(b.weight for b in parent.config.branches))
            for parent, share in zip(parents, shares, strict=True)
            for branch in parent.config.branches
        ),
        preprocessing=preprocessing,
        window=_agreed("model.window", windows) if windows else ModelConfig.window,
        template=_agreed("model.template", templates) if templates else ModelConfig.template,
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
