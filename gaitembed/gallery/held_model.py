"""The gallery's copy of its model. It names nobody, so that erasing a person leaves nothing of them."""

import hashlib
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch

from gaitembed.database.contents import Contents
from gaitembed.errors import GaitError
from gaitembed.evaluation import unseen
from gaitembed.evaluation.calibration import Calibration, calibration_of
from gaitembed.gallery.index import faiss_has_gpu
from gaitembed.gallery.ranking import OwnDistance
from gaitembed.models import Embedder, Matcher, from_bytes, load, to_bytes
from gaitembed.models.config import People
from gaitembed.walks.table import Table

_OWN_DATA = ("folders", "manifest")


@dataclass(frozen=True)
class HeldModel:
    content: bytes
    model: Embedder
    """Read from `content`, so that it embeds now as it will once the gallery is opened again."""
    original: Matcher
    """Knows whom it was trained on, if the user gave it."""

    @classmethod
    def open(
        cls,
        gallery: Path,
        contents: Contents | None,
        wanted: Matcher | str | os.PathLike[str] | None,
        device: str | torch.device | None,
    ) -> "HeldModel":
        """The gallery's own model, which must be the `wanted` one. A new gallery has no `contents`."""
        if contents and wanted is None:
            model = from_bytes(content := contents.model(), contents.model_name(), device)
            return cls(content, model.as_embedder(), model)
        original = (wanted if isinstance(wanted, Matcher) else load(wanted, device)).as_embedder()
        name, content = (
            (contents.model_name(), contents.model()) if contents else (original.name, _anonymous(original))
        )
        held = cls(content, from_bytes(content, name, device or original.device).as_embedder(), original)
        if contents and original.adapted(held.model.preprocessing).identity != held.identity:
            raise other_model(gallery, name)
        return held

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.content).digest()

    @cached_property
    def identity(self) -> str:
        return self.model.identity

    @cached_property
    def calibration(self) -> Calibration | None:
        numbers = calibration_of(self.model)
        return Calibration.from_dict(numbers) if numbers else None

    @property
    def own_distance(self) -> OwnDistance | None:
        return None if self.model.euclidean else self.model.distance

    @property
    def gpu(self) -> int | None:
        """The card that the model is on, if FAISS can use it."""
        device = self.model.device
        return device.index if device.type == "cuda" and faiss_has_gpu() else None

    def trained_on(self, table: Table) -> dict[str, bool | None]:
        """Was it trained on each of the table's people? None where the anonymous copy cannot rule it out."""
        forgotten = {people.layout for people in self.original.config.trained_on if not people.subjects}
        otherwise = False if forgotten.isdisjoint({table.layout, *_OWN_DATA}) else None
        strangers = unseen(self.original, table)
        return {subject: otherwise if subject in strangers else True for subject in table.subjects}


def other_model(gallery: Path, name: str) -> GaitError:
    return GaitError(
        f"{gallery} holds another model, copied from {name}, and two models' vectors do not compare. Leave "
        "out --model, or index its walks again with `gaitembed index GALLERY --out NEW --model M`."
    )


def _anonymous(model: Matcher) -> bytes:
    """Keeps which layouts it was trained on, but neither the people nor the recipe and its paths."""
    layouts = sorted({people.layout for people in model.config.trained_on})
    trained_on = tuple(People(layout, ()) for layout in layouts)
    return to_bytes(model, replace(model.config, trained_on=trained_on, recipe={}))
