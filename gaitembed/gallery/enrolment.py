"""From inputs to stored walks. Reading and embedding hold no lock, so others wait only for the write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from gaitembed.database.connection import Database
from gaitembed.database.rows import Entry, Store, check_one_name, digest
from gaitembed.gallery import cache
from gaitembed.gallery.erasure import finish_erasing
from gaitembed.gallery.held_model import HeldModel
from gaitembed.gallery.inputs import Input, embed
from gaitembed.gallery.picking import pick_needed
from gaitembed.gallery.results import Added
from gaitembed.walks.table import Clip, Walk

# Up to this many are added all together or not at all. A longer job that is stopped keeps whole batches.
_WALKS_PER_TRANSACTION = 10_000


class Enrolment:
    def __init__(self, database: Database, held: HeldModel) -> None:
        self._database, self._held = database, held
        self._read = self._added = 0
        self._moved: list[Clip] = []
        self._unpicked: list[Walk] = []

    def run(self, inputs: Sequence[Input]) -> Added:
        entries = chain.from_iterable(map(self._new_entries, inputs))
        while (batch := list(islice(entries, _WALKS_PER_TRANSACTION))) or self._moved:
            _check_one_name_each(batch)
            self._write(batch)
            finish_erasing(self._database)
        if self._unpicked:
            raise pick_needed(self._unpicked, self._added)
        return Added(new=self._added, held_already=self._read - self._added)

    def _new_entries(self, given: Input) -> Iterator[Entry]:
        model, trained_on = self._held.model, self._held.trained_on(given.table)
        clips = filter(self._is_new, filter(self._is_named, given.clips(model)))
        for clip, vector, partial in embed(model, clips):
            walk = clip.walk
            yield Entry(walk, given.table.layout, clip.energy, vector, partial, trained_on[walk.subject])

    def _is_named(self, clip: Clip) -> bool:
        """The reader takes the name off the walks of a recording that shows several people."""
        if not clip.walk.subject:
            self._unpicked.append(clip.walk)
        return bool(clip.walk.subject)

    def _is_new(self, clip: Clip) -> bool:
        """Saves embedding what is there. The write checks again, for another process may add it meanwhile."""
        self._read += 1
        if not self._database.exists():
            return True
        with self._database.reading() as connection:
            earlier = Store(connection).find(clip.energy)
        if earlier:
            check_one_name(clip.walk, earlier)
            if _has_file(clip.walk) and not _has_file(earlier):
                self._moved.append(replace(clip, frames=None))
        return earlier is None

    def _write(self, entries: list[Entry]) -> None:
        with self._database.writing(create=True) as connection:
            store = Store(connection)
            if not store.model_digest():
                model = self._held.model
                store.set_model(model.name, self._held.content, model.config.pushed_apart)
            self._held.confirm(self._database.path, store)
            while self._moved:
                store.move(self._moved.pop())
            if added := sum(map(store.insert, entries)):
                cache.refresh(store)
        self._added += added


def _check_one_name_each(entries: list[Entry]) -> None:
    """Before the write, which would leave a new gallery's file behind, empty."""
    seen: dict[bytes, Walk] = {}
    for entry in entries:
        check_one_name(entry.walk, seen.setdefault(digest(entry.energy), entry.walk))


def _has_file(walk: Walk) -> bool:
    return bool(walk.path) and Path(walk.path).exists()
