"""From aligned clips to unit vectors."""

from gaitembed.models.file import from_bytes, load, save, to_bytes
from gaitembed.models.model import Embedded, Model
from gaitembed.models.registry import register_backbone

__all__ = ["Embedded", "Model", "from_bytes", "load", "register_backbone", "save", "to_bytes"]
