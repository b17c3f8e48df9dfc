"""What `Gallery` is given, as labelled clips and their vectors."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gaitembed.data.galleries import open_table
from gaitembed.data.reader import clips_of, read_clips
from gaitembed.errors import GaitError
from gaitembed.gallery.picking import pick_needed
from gaitembed.video.labels import has_company
from gaitembed.walks.table import Clip, Table, Walk

if TYPE_CHECKING:
    from gaitembed.models import Model

Item = str | os.PathLike[str] | Table | np.ndarray
"""A source, its table, masks (time, height, width) or an energy image (height, width)."""

_CLIPS_AT_ONCE = 256


@dataclass(frozen=True)
class Input:
    table: Table
    """Of an array, one row with no path."""
    array: np.ndarray | None = None

    def clips(self, model: "Model") -> Iterator[Clip]:
        if self.array is None:
            return read_clips(self.table, model.preprocessing, model.needs_frames)
        clips = clips_of(self.array, model.preprocessing, model.needs_frames)
        return (replace(clip, walk=self.table.walks[0]) for clip in clips)

    def named(self, subject: str | None, picked: bool = False) -> "Input":
        """Every walk under `subject`, or else under the name that it came with."""
        table = self.table
        if not picked and (
            unpicked := [walk for walk in table.walks if has_company(walk) and not walk.subject]
        ):
            raise pick_needed(unpicked)
        if subject is None:
            if nameless := next((walk for walk in table.walks if not walk.subject), None):
                raise GaitError(
                    f"{nameless.path or 'an array'} does not say whose walk it is. Name the person with "
                    "--subject (in Python, subject=). For several people, give the folder that holds "
                    "<person>/<walk>/<frames> or <person>/<video>, or a manifest."
                )
            return self
        if not isinstance(subject, str) or not subject.strip():
            raise GaitError(f"the subject {subject!r} is empty or not text. Give a name, such as '007'.")
        people = table.subjects
        if len(people) > 1:
            raise GaitError(
                f"{table.root} holds {len(people)} people, who would all become {subject!r}. "
                "Leave out --subject, or give only that person's walks."
            )
        walks = tuple(replace(walk, subject=subject) for walk in table.walks)
        return replace(self, table=replace(table, walks=walks))


def open_inputs(items: Item | Iterable[Item]) -> list[Input]:
    """All are opened before any is read, so that a mistake in the last does not wait for the others."""
    if isinstance(items, str | os.PathLike | Table) or (isinstance(items, np.ndarray) and items.ndim < 4):
        items = [items]
    return [_open(item) for item in items]


def embed(model: "Model", clips: Iterator[Clip]) -> Iterator[tuple[Clip, np.ndarray, bool]]:
    """Each clip, its vector, and whether that is partial."""
    while group := list(islice(clips, _CLIPS_AT_ONCE)):
        yield from zip(group, model.embed_clips(group).vectors, map(model.is_partial, group), strict=True)


def _open(item: Item) -> Input:
    if isinstance(item, str | os.PathLike):
        return Input(open_table(item))
    return Input(item) if isinstance(item, Table) else Input(Table("folders", Path(), (Walk(""),)), item)
