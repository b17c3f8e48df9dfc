"""From walks to features and distances: the kinds of model, and the model file."""

from gaitembed.models.file import from_bytes, load, save, to_bytes
from gaitembed.models.fusion import Fusion
from gaitembed.models.matcher import Described, Distance, Embedder, Features, Matcher
from gaitembed.models.networks import NetworkMatcher
from gaitembed.models.registry import build, register_backbone, register_model

__all__ = [
    "Described",
    "Distance",
    "Embedder",
    "Features",
    "Fusion",
    "Matcher",
    "NetworkMatcher",
    "build",
    "from_bytes",
    "load",
    "register_backbone",
    "register_model",
    "save",
    "to_bytes",
]
