"""The model before its first step: new networks, or those of other models side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import nn

from gaitembed.errors import GaitError
from gaitembed.evaluation.calibration import calibration_of
from gaitembed.evaluation.methods import method_of
from gaitembed.models import Matcher, NetworkMatcher, build, load
from gaitembed.models.config import Branch, ModelConfig, People
from gaitembed.models.peers.kinds import PartsEmbedder
from gaitembed.models.registry import find_backbone, plugin_line
from gaitembed.models.templates import channels_of
from gaitembed.training.checking import check_options
from gaitembed.training.losses import Output
from gaitembed.training.recipe import Recipe
from gaitembed.training.runs import Run
from gaitembed.training.settings import Settings

STARTS = "the fingerprint of start_from"
"""Under this key, a run records the files that it started from."""

_UNREAD_BECAUSE = {
    "window": "no network reads frames",
    "template": "no network reads a template",
    "windowed_energy": "it takes a network that reads energy images and one that reads frames",
    "mirror": "this model has a distance of its own",
    "half": "this model keeps its precision",
}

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


def open_parents(starts: Sequence[str], run: Run) -> list[Matcher]:
    """The models that `start_from` names. For a stopped run, `bundled` is the one that it began with."""
    recorded = dict(enumerate(run.recorded("data")[STARTS])) if run.is_stopped else {}
    parents = []
    for place, start in enumerate(starts):
        if start == "bundled" and run.is_stopped and run.bundled.exists():
            parents.append(load(run.bundled, "cpu"))
        elif start == "bundled" and recorded.get(place) in _EARLIER_BUNDLED:
            parents.append(_earlier_bundled(recorded[place]))
        else:
            parents.append(load(start if start == "bundled" else Path(start).expanduser(), "cpu"))
    return parents


def _earlier_bundled(digest: str) -> Matcher:
    people = People("simulated", tuple(f"sim0-{number}" for number in range(12_000)))
    config = ModelConfig(_EARLIER_BUNDLED[digest], windowed_energy=True, mirror=True, half=True)
    model = build(replace(config, trained_on=(people,)), "bundled")
    model.file_digest = digest
    return model


def starting_model(recipe: Recipe, parents: Sequence[Matcher]) -> Matcher:
    """`parents` are the models that `start_from` names."""
    settings = recipe.settings
    if len(settings.model.weights) not in (0, len(parents)):
        raise GaitError(
            f"model.weights has {len(settings.model.weights)} numbers, and model.start_from has "
            f"{len(parents)} entries. Give one weight for each entry."
        )
    config = _inherited(recipe, parents) if parents else _new(recipe)
    stated = {key: getattr(settings.model, key) for key in _UNREAD_BECAUSE}
    config = replace(config, **{key: value for key, value in stated.items() if value is not None})
    torch.manual_seed(settings.train.seed)
    summary = recipe.summary()
    if parents:  # so that `eval` averages only models whose starts differ in their seeds alone
        summary["parents"] = [method_of(parent.config) for parent in parents]
    model = build(replace(config, recipe=summary))
    if parents and isinstance(model, NetworkMatcher):
        trained = [network for parent in parents for network in parent.get_submodule("networks").children()]
        model.networks = nn.ModuleList(trained)
    _refuse_unread(recipe, model)
    if learns_from_pictures(model, settings):
        _require_pictures(recipe)
    return model


def learns_from_pictures(model: Matcher, settings: Settings) -> bool:
    return "pictures" in model.extras and settings.model.stage != "recognition"


def _require_pictures(recipe: Recipe) -> None:
    settings = recipe.settings
    if not settings.data.simulate:
        raise GaitError(
            f"{recipe.path} trains GaitNet on pictures, which only the simulator gives. Leave out --data, or "
            "train a finished model's recognition net on your masks, with --set model.start_from=RUN "
            "--set model.stage=recognition --out NEW."
        )
    if settings.model.stage == "segmentation" and list(settings.losses) != ["MaskLoss"]:
        raise GaitError(
            f"the segmentation stage learns from MaskLoss alone. Remove {recipe.path}'s other losses."
        )


def _refuse_unread(recipe: Recipe, model: Matcher) -> None:
    def refuse(keys: list[str], because: str) -> None:
        recipe.refuse_unread(keys, ["model.networks", "model.start_from"], because)

    for key in sorted(_UNREAD_BECAUSE.keys() - model.settings):
        own_options = f"this method's options are under model.networks.{model.config.branches[0].backbone}"
        refuse([f"model.{key}"], _UNREAD_BECAUSE[key] if model.learning == "steps" else own_options)
    if "pictures" not in model.extras:
        refuse(["model.stage"], "only GaitNet has stages")
    if model.learning != "steps":
        # A limit on the steps is met, so that `--set train.steps` suits every recipe.
        of_steps = [f"train.{key}" for key in asdict(recipe.settings.train) if key != "steps"]
        refuse(["batch", "augment", "losses", "validation", *of_steps], "this model takes no steps")
    elif "window" not in model.settings:
        of_frames = ["batch.frames", "batch.skip", "augment.short_stretch", "augment.half_rate"]
        refuse(of_frames, _UNREAD_BECAUSE["window"])


def merge_people(groups: Iterable[People]) -> tuple[People, ...]:
    """One entry for each layout."""
    merged: dict[str, tuple[set[str], set[str]]] = {}
    for group in groups:
        subjects, walks = merged.setdefault(group.layout, (set(), set()))
        subjects.update(group.subjects)
        walks.update(group.walks)
    return tuple(
        People(layout, tuple(sorted(subjects)), tuple(sorted(walks)))
        for layout, (subjects, walks) in merged.items()
        if subjects
    )


@torch.no_grad()
def branch_outputs(model: NetworkMatcher) -> list[Output]:
    windows = 2 if "pictures" in model.extras else 1  # as in a `Batch`
    depths = channels_of(model.config.template), windows * model.config.window
    blanks = (torch.zeros(1, depth, *model.preprocessing.shape, device=model.device) for depth in depths)
    try:
        outputs = zip(model.eval().branches(*blanks), model.networks, strict=True)
        return [Output(tuple(output.shape[1:]), network, model.device) for output, network in outputs]
    except RuntimeError as error:
        raise GaitError(
            f"{plugin_line(error)}the model fails on a single blank walk: {error}. Check model.networks."
        ) from error


def _new(recipe: Recipe) -> ModelConfig:
    networks = recipe.settings.model.networks
    if not networks:
        raise GaitError(f"{recipe.path} names no model. Add [model.networks.3d_cnn], or model.start_from.")
    if recipe.settings.train.freeze_batch_norm:
        raise GaitError("new networks have no batch-norm statistics to keep. Remove train.freeze_batch_norm.")
    for name, options in networks.items():
        check_options(find_backbone(name).build, options, f"model.networks.{name}")
    return ModelConfig(tuple(Branch(*network) for network in networks.items()), recipe.settings.preprocessing)


def _inherited(recipe: Recipe, parents: Sequence[Matcher]) -> ModelConfig:
    preprocessing = _agreed("preprocessing", {parent.name: parent.preprocessing for parent in parents})
    for key, value in vars(recipe.settings.preprocessing).items():
        if f"preprocessing.{key}" in recipe.stated:
            _agreed(
                f"preprocessing.{key}", {parents[0].name: getattr(preprocessing, key), "the recipe": value}
            )
    windows = {parent.name: parent.config.window for parent in parents if "window" in parent.settings}
    templates = {parent.name: parent.config.template for parent in parents if "template" in parent.settings}
    if recipe.settings.model.template:
        templates["the recipe"] = recipe.settings.model.template
    # A network that gives parts is tested on whole walks, so it may go on training with any window.
    if recipe.settings.model.window and not isinstance(parents[0], PartsEmbedder):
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
        calibration=calibration_of(parents[0]) if len(parents) == 1 else None,
    )


def _agreed[T](key: str, values: dict[str, T]) -> T:
    if len(set(values.values())) > 1:
        each = "; ".join(f"{owner} has {value}" for owner, value in values.items())
        raise GaitError(f"{key} conflicts: {each}. A trained network keeps its own, so make them agree.")
    return next(iter(values.values()))
