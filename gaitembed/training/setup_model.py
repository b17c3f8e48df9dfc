"""The model before its first step: new networks, or those of other models side by side."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from gaitembed.errors import GaitError
from gaitembed.models import Model, file, load
from gaitembed.models.config import Branch, ModelConfig, People
from gaitembed.models.registry import find_backbone
from gaitembed.models.templates import channels_of
from gaitembed.training.checking import check_options
from gaitembed.training.losses import Output
from gaitembed.training.recipe import Recipe
from gaitembed.training.runs import Run

T = TypeVar("T")
STARTS = "the fingerprint of start_from"
"""Under this key, a run records the files that it started from."""

# Runs of 0.1.0 and 0.2.0 kept no copy of the bundled model. Their checkpoint has its weights, and these
# are its networks, by the fingerprint of its file.
_EARLIER_BUNDLED = {
    "3c1677e4dc9d0ec2": (
        Branch("3d_cnn", {"head_width": 32, "width": 16}, 0.7),
        Branch("gei_cnn", {"width": 16}, 0.3),
    ),
    "0d6569207bb8e5f3": (
        Branch("3d_cnn", {"head_width": 32, "width": 16}, 0.56),
        Branch("gei_cnn", {"dimensions": 208, "width": 16}, 0.24),
        Branch("gei_linear", {}, 0.2),
    ),
}


def open_parents(starts: Sequence[str], run: Run) -> tuple[list[Model], list[str]]:
    """The models that `start_from` names, and the fingerprints of their files.

    For a stopped run, `bundled` is the model that was bundled when it began.
    """
    recorded = dict(enumerate(run.recorded("data")[STARTS])) if run.is_stopped else {}
    parents, fingerprints = [], []
    for place, start in enumerate(starts):
        path = Path(start).expanduser()
        if start == "bundled":
            path = run.bundled if run.is_stopped and run.bundled.exists() else file.BUNDLED
        if start == "bundled" and path != run.bundled and recorded.get(place) in _EARLIER_BUNDLED:
            people = People("simulated", tuple(f"sim0-{number}" for number in range(12_000)))
            branches = _EARLIER_BUNDLED[recorded[place]]
            config = ModelConfig(branches, windowed_energy=True, mirror=True, half=True, trained_on=(people,))
            parents.append(Model(config, start))
            fingerprints.append(recorded[place])
        else:
            parents.append(load(path, "cpu"))
            fingerprints.append(fingerprint_of((Run(path).model if path.is_dir() else path).read_bytes()))
    return parents, fingerprints


def fingerprint_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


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
        # A limit on the steps is met, so that `--set train.steps` suits every recipe.
        of_steps = [f"train.{key}" for key in asdict(recipe.settings.train) if key != "steps"]
        refuse(["batch", "augment", "losses", "validation", *of_steps], "a classical method takes no steps")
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
