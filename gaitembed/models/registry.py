"""Models by name. A model file holds only names, so opening one never imports anything."""

import copy
import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from gaitembed.baselines import METHODS, Method, ScoringMethod
from gaitembed.errors import GaitError
from gaitembed.models.backbones import EnergyNet, PlainGei, SequenceNet
from gaitembed.models.classical import ClassicalEmbedder, ClassicalMatcher
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.models.fusion import Fusion
from gaitembed.models.linear import LinearEnergy
from gaitembed.models.matcher import Matcher
from gaitembed.models.networks import Input
from gaitembed.models.peers import DeepGaitV2, GaitBase, GaitSet, GEINet, SlicePair, pair_network
from gaitembed.models.peers.gaitbase import PARTS
from gaitembed.models.peers.gaitnet import GaitNet, GaitNetEmbedder
from gaitembed.models.peers.kinds import PairMatcher, PartsEmbedder
from gaitembed.models.templates import channels_of


@dataclass(frozen=True)
class Backbone:
    """What a name under a recipe's `model.networks` stands for."""

    build: Callable[..., Any]
    """Its arguments are the options that a recipe may give."""
    make: Callable[..., Matcher]
    """Called as `make(config, **options)`."""
    ready: bool = False
    """It learns nothing, so its name alone is a model."""


def _network(
    build: Callable[..., nn.Module], takes: Input, kind: Callable[..., Matcher] = Fusion, ready: bool = False
) -> Backbone:
    def make(config: ModelConfig, /, **options: Any) -> Matcher:
        given = {"height": config.preprocessing.height}
        if takes == "energy" and channels_of(config.template) > 1:
            given["channels"] = channels_of(config.template)
        network = build(**given, **options)
        for parameter in network.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        return kind(config, [network], [takes])

    return Backbone(build, make, ready)


def _gaitnet(config: ModelConfig, /, **options: Any) -> Matcher:
    return _network(GaitNet, "frames", GaitNetEmbedder).make(config, channels=config.window, **options)


def _classical(method: type[Method]) -> Backbone:
    kind = ClassicalMatcher if issubclass(method, ScoringMethod) else ClassicalEmbedder
    return Backbone(method, lambda config, /, **options: kind(config, method(**options)), not method.learns)


def _kind_of_output(
    name: str, registered: str, config: ModelConfig, networks: list[nn.Module], takes: list[Input]
) -> Matcher:
    """A user's network shows by its output for blank walks whether it gives a vector or parts."""
    depth = config.window if "frames" in takes else channels_of(config.template)
    shape = (2, depth, *config.preprocessing.shape)
    given = (
        f"an input of shape {shape}, (batch, {'time' if 'frames' in takes else 'channels'}, height, width)"
    )
    network = copy.deepcopy(networks[0]).eval()
    try:
        with torch.no_grad():
            output = network(torch.zeros(shape))
    except Exception as error:
        raise GaitError(
            f"{plugin_line(error) or registered}{name} was built, but fails on {given}: "
            f"{type(error).__name__}: {str(error).rstrip('.')}. Correct its `forward`."
        ) from error
    if not isinstance(output, torch.Tensor) or output.ndim not in (2, 3):
        found = f"shape {tuple(output.shape)}" if torch.is_tensor(output) else f"a {type(output).__name__}"
        code = getattr(inspect.unwrap(network.forward), "__code__", None)
        raise GaitError(
            f"{(code and _line(code.co_filename, code.co_firstlineno)) or registered}{name} returns {found} "
            f"for {given}. Have its `forward` return one tensor, (batch, dimensions) or "
            "(batch, parts, dimensions)."
        )
    kind = Fusion if output.ndim == 2 else partial(PartsEmbedder, parts=output.shape[1])
    return kind(config, networks, takes)


def plugin_line(error: Exception) -> str:
    """The start of a message, "FILE, line N: ", if the error passed through a user's file."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if _line(each.filename, each.lineno)]
    own = [each for each in frames if each.filename == frames[0].filename]  # not the libraries that it calls
    return _line(own[-1].filename, own[-1].lineno) if own else ""


def _line(file: str, number: int | None) -> str:
    """Empty for a file of ours or of torch."""
    libraries = Path(__file__).parents[1], Path(torch.__file__).parent
    return "" if any(map(Path(file).is_relative_to, libraries)) else f"{file}, line {number}: "


_BACKBONES = {
    "gei_cnn": _network(EnergyNet, "energy"),
    "3d_cnn": _network(SequenceNet, "frames"),
    "gei_linear": _network(LinearEnergy, "energy"),
    "plain_gei": _network(PlainGei, "energy"),
    "geinet": _network(GEINet, "energy", PartsEmbedder),
    "gaitset": _network(GaitSet, "frames", PartsEmbedder),  # its distance takes all 62 parts as one
    "gaitbase": _network(GaitBase, "frames", partial(PartsEmbedder, parts=PARTS)),
    "deepgaitv2": _network(DeepGaitV2, "frames", partial(PartsEmbedder, parts=PARTS)),
    "gaitnet": Backbone(GaitNet, _gaitnet),
    "pair": _network(pair_network, "energy", PairMatcher),
    "pair_3d": _network(SlicePair, "frames", PairMatcher),
    "gei": _network(PlainGei, "energy", ready=True),
    **{name: _classical(method) for name, method in METHODS.items()},
}
_SHIPPED = frozenset(_BACKBONES)


def register_backbone[Build: Callable[..., nn.Module]](name: str, takes: Input) -> Callable[[Build], Build]:
    """Decorates a network of your own, so that recipes and model files can name it.

    The class is built as `cls(height=..., **options)`, and also given `channels` if its template has several.
    It returns (batch, dimensions), which is scaled to unit length. Or it returns (batch, parts, dimensions),
    and walks are then compared as in OpenGait, by the mean of the parts' Euclidean distances.

    Args:
        name: Its key under a recipe's `model.networks`.
        takes: "energy" for (batch, channels, height, width), or "frames" for (batch, time, height, width).
            Both are floats in 0..1.

    Returns:
        The decorator, which leaves the class as it is.

    Raises:
        GaitError: `takes` is neither.

    Example:
        >>> @gaitembed.register_backbone("pixels", takes="energy")
        ... def pixels(height, size=64):
        ...     return nn.Sequential(nn.Flatten(), nn.Linear(height * height * 11 // 16, size))
    """
    if takes not in ("energy", "frames"):
        raise GaitError(f"a backbone takes 'energy' or 'frames', not {takes!r}.")

    def register(build: Build) -> Build:
        caller = traceback.extract_stack(limit=2)[0]
        kind = partial(_kind_of_output, name, _line(caller.filename, caller.lineno))
        _BACKBONES[name] = _network(build, takes, kind)
        return build

    return register


def register_model[Kind: type[Matcher]](name: str) -> Callable[[Kind], Kind]:
    """Decorates a new kind of model: a `Matcher` or an `Embedder`, built as `cls(config, **options)`.

    Args:
        name: Its key under a recipe's `model.networks`. If it learns nothing, `--model` takes it too.

    Returns:
        The decorator, which leaves the class as it is.

    Example:
        >>> @gaitembed.register_model("widths")
        ... class Widths(gaitembed.Embedder):
        ...     def features(self, clips):
        ...         return [clip.energy.sum(axis=1) for clip in clips]
    """

    def register(kind: Kind) -> Kind:
        _BACKBONES[name] = Backbone(kind, kind, kind.learning == "nothing")
        return kind

    return register


def find_backbone(name: str) -> Backbone:
    if name not in _BACKBONES:
        raise GaitError(
            f"unknown backbone {name!r}; there are {', '.join(_BACKBONES)}. If it is your own, register it "
            "with gaitembed.register_backbone or gaitembed.register_model, and on the command line name "
            "that file with --plugin."
        )
    return _BACKBONES[name]


def require_plugins(config: ModelConfig, name: str) -> None:
    """`name` is the model file that holds the config."""
    if missing := [branch.backbone for branch in config.branches if branch.backbone not in _BACKBONES]:
        raise GaitError(
            f"{name} needs a plugin: add --plugin with the Python file that registers {missing[0]!r}, or in "
            "Python import that file first. A model file holds its network's name, but not its code."
        )


def ready_names() -> list[str]:
    return [name for name, backbone in _BACKBONES.items() if backbone.ready]


def build(config: ModelConfig, name: str = "unsaved model") -> Matcher:
    """The model that a config describes, with new weights.

    Raises:
        GaitError: A backbone is unknown, refuses its options, or cannot be fused with the others.
    """
    models = [_make(branch, config) for branch in config.branches]
    model = models[0] if len(models) == 1 else _fuse(models, config)
    model.name = name
    return model


def _make(branch: Branch, config: ModelConfig) -> Matcher:
    try:
        return find_backbone(branch.backbone).make(config, **branch.options)
    except (TypeError, ValueError, RuntimeError) as error:
        line = "" if branch.backbone in _SHIPPED else plugin_line(error)
        raise GaitError(
            f"{line}{branch.backbone} cannot be built with the options {branch.options}: "
            f"{error}. Correct them, or your own backbone's constructor."
        ) from error


def _fuse(models: list[Matcher], config: ModelConfig) -> Fusion:
    networks: list[nn.Module] = []
    takes: list[Input] = []
    for branch, model in zip(config.branches, models, strict=True):
        if type(model) is not Fusion:
            raise GaitError(
                f"{branch.backbone} cannot be fused, since only networks from masks to unit vectors can. "
                "Give it a recipe of its own."
            )
        networks += list(model.networks)
        takes += model.takes
    return Fusion(config, networks, takes)
