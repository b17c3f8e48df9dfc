"""The gallery's copy of its model. It names nobody, so that erasing a person leaves nothing of them."""

import hashlib
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch

from gaitembed.database.rows import Store
from gaitembed.errors import GaitError
from gaitembed.evaluation import unseen
from gaitembed.models import Model, from_bytes, load, to_bytes
from gaitembed.models.config import People
from gaitembed.walks.table import Table

_OWN_DATA = ("folders", "manifest")


@dataclass(frozen=True)
class HeldModel:
    content: bytes
    model: Model
    """Read from `content`, so that it embeds now as it will once the gallery is opened again."""
    original: Model
    """Knows whom it was trained on, if the user gave it."""

    @classmethod
    def open(
        cls,
        gallery: Path,
        stored: tuple[str, bytes] | None,
        wanted: Model | str | os.PathLike[str] | None,
        device: str | torch.device | None,
    ) -> "HeldModel":
        """`stored` is the name and content that the gallery has, unless it is new."""
        if stored and wanted is None:
            model = from_bytes(stored[1], stored[0], device)
            return cls(stored[1], model, model)
        original = wanted if isinstance(wanted, Model) else load(wanted, device)
        original.require_vectors()
        name, content = stored or (original.name, _anonymous_copy(original))
        model = from_bytes(content, name, device or original.device)
        if stored and not _same(original, model):
            raise _other_model(gallery, name)
        return cls(content, model, original)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.content).digest()

    def confirm(self, gallery: Path, store: Store) -> None:
        """A gallery that was new when this was opened may since have been made by another process."""
        if store.model_digest() != self.digest:
            raise _other_model(gallery, store.model_name())

    def trained_on(self, table: Table) -> dict[str, bool | None]:
        """Was it trained on each of the table's people? None where the anonymous copy cannot rule it out."""
        forgotten = {people.layout for people in self.original.config.trained_on if not people.subjects}
        otherwise = False if forgotten.isdisjoint({table.layout, *_OWN_DATA}) else None
        strangers = unseen(self.original, table)
        return {subject: otherwise if subject in strangers else True for subject in table.subjects}


def _other_model(gallery: Path, name: str) -> GaitError:
    return GaitError(
        f"{gallery} holds another model, copied from {name}, and two models' vectors do not compare. Leave "
        "out --model, or index its walks again with `gaitembed index GALLERY --out NEW --model M`."
    )


def _anonymous_copy(model: Model) -> bytes:
    """Keeps which layouts it was trained on, but neither the people nor the recipe and its paths."""
    layouts = sorted({people.layout for people in model.config.trained_on})
    trained_on = tuple(People(layout, ()) for layout in layouts)
    return to_bytes(model, replace(model.config, trained_on=trained_on, recipe={}))


def _same(given: Model, held: Model) -> bool:
    if not given.state_dict():  # a method without weights takes its preprocessing from the data
        return replace(given.config, preprocessing=held.preprocessing) == held.config
    return _anonymous_copy(given) == _anonymous_copy(held)
