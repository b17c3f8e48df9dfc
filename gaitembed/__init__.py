"""Recognise people by their walk, across camera views."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gaitembed.errors import GaitError

if TYPE_CHECKING:
    from gaitembed.evaluation import evaluate
    from gaitembed.gallery import Gallery
    from gaitembed.models import load, register_backbone
    from gaitembed.training.losses import register_loss
    from gaitembed.training.trainer import train

# Imported on first use: torch takes seconds to load, and `gaitembed --help` needs none of it.
_HOMES = {
    "Gallery": "gaitembed.gallery",
    "evaluate": "gaitembed.evaluation",
    "load": "gaitembed.models",
    "register_backbone": "gaitembed.models",
    "register_loss": "gaitembed.training.losses",
    "train": "gaitembed.training.trainer",
}

__all__ = ["GaitError", "Gallery", "evaluate", "load", "register_backbone", "register_loss", "train"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gaitembed' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
