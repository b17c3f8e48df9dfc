"""Recognise people by their walk, across camera views."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from gaitembed.errors import GaitError

if TYPE_CHECKING:
    from gaitembed.data.sources import open_source as open  # noqa: F401
    from gaitembed.evaluation import evaluate
    from gaitembed.gallery import Gallery
    from gaitembed.models import Embedder, Matcher, load, register_backbone, register_model
    from gaitembed.training.api import train
    from gaitembed.training.losses import register_loss

# Imported on first use: torch takes seconds to load, and `gaitembed --help` needs none of it.
_HOMES = {
    "Embedder": "models:Embedder",
    "Gallery": "gallery:Gallery",
    "Matcher": "models:Matcher",
    "evaluate": "evaluation:evaluate",
    "load": "models:load",
    "open": "data.sources:open_source",
    "register_backbone": "models:register_backbone",
    "register_loss": "training.losses:register_loss",
    "register_model": "models:register_model",
    "train": "training.api:train",
}

# `open` is left out, so that `from gaitembed import *` does not hide Python's own.
__all__ = [
    "Embedder",
    "GaitError",
    "Gallery",
    "Matcher",
    "evaluate",
    "load",
    "register_backbone",
    "register_loss",
    "register_model",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gaitembed' has no attribute {name!r}")
    return resolve_name(f"gaitembed.{_HOMES[name]}")
