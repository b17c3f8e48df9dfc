"""Backbones by name. A model file holds only the name, so opening one never imports anything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from torch import nn

from gaitembed.baselines import METHODS
from gaitembed.errors import GaitError
from gaitembed.models.backbones import EnergyNet, PlainEnergy, SequenceNet
from gaitembed.models.linear import LinearEnergy
from gaitembed.models.peers import DeepGaitV2, GaitBase, GEINet, SlicePair, pair_network

Build = TypeVar("Build", bound=Callable[..., nn.Module])
Input = Literal["energy", "frames"]


@dataclass(frozen=True)
class Backbone:
    build: Callable[..., Any]
    takes: Input | Literal["clip"]
    """What takes the clip itself is a classical method, and the rest are modules."""


_BACKBONES = {
    "gei_cnn": Backbone(EnergyNet, "energy"),
    "3d_cnn": Backbone(SequenceNet, "frames"),
    "gei_linear": Backbone(LinearEnergy, "energy"),
    "plain_gei": Backbone(PlainEnergy, "energy"),
    "geinet": Backbone(GEINet, "energy"),
    "gaitbase": Backbone(GaitBase, "frames"),
    "deepgaitv2": Backbone(DeepGaitV2, "frames"),
    "pair": Backbone(pair_network, "energy"),
    "pair_3d": Backbone(SlicePair, "frames"),
    **{name: Backbone(method, "clip") for name, method in METHODS.items()},
}


def register_backbone(name: str, takes: Input) -> Callable[[Build], Build]:
    """Decorates a module class, built as `cls(height=..., **options)`.

    Its input is floats in 0..1: (batch, 1, height, width) if it takes "energy", or
    (batch, time, height, width) if it takes "frames". Its output is (batch, dimensions).
    With a template of several channels, it is also given `channels=...`.
    """
    if takes not in ("energy", "frames"):
        raise GaitError(f"a backbone takes 'energy' or 'frames', not {takes!r}.")

    def register(build: Build) -> Build:
        _BACKBONES[name] = Backbone(build, takes)
        return build

    return register


def find_backbone(name: str) -> Backbone:
    if name not in _BACKBONES:
        raise GaitError(
            f"unknown backbone {name!r}; there are {', '.join(_BACKBONES)}. If it is your own, register it "
            "with gaitembed.register_backbone, and on the command line name that file with --plugin."
        )
    return _BACKBONES[name]
