"""From a table to stored walks. Reading and embedding hold no lock, so others wait only for the write."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import batched, islice

from gaitembed.console import note
from gaitembed.data.picking import picked_by_number
from gaitembed.data.reader import read_walks
from gaitembed.database.connection import Database
from gaitembed.database.contents import Contents, NewWalk, check_one_name
from gaitembed.database.names import check_spellings, tidy, unaccented
from gaitembed.errors import GaitError
from gaitembed.gallery import cache, doubts, tracks
from gaitembed.gallery.erasure import finish_earlier_erasure
from gaitembed.gallery.held_model import HeldModel, other_model
from gaitembed.gallery.originals import has_file
from gaitembed.gallery.results import Added
from gaitembed.gallery.searcher import IMPOSTORS, Searcher
from gaitembed.video import DEFAULT_SEGMENTER
from gaitembed.walks.table import Clip, Embedding, Table, Walk, name_of
from gaitembed.wording import counted, listed, printable

# Up to this many are added all together or not at all. A longer job that is stopped keeps whole batches.
_WALKS_PER_TRANSACTION = 10_000
_WALKS_AT_ONCE = 64
_WARNINGS_SHOWN = 10


@dataclass
class Enrolment:
    """One call of `Gallery.add`."""

    database: Database
    held: HeldModel
    segmenter: str | None
    """The one that the user named."""
    force: bool
    carried: set[str]
    """The people of galleries among the sources, who come over as they were enrolled there."""
    _read: int = 0
    _added: int = 0
    _last_id: int = 0
    """Before this call."""
    _enrolled: set[str] = field(default_factory=set)
    _moved: dict[str, Walk] = field(default_factory=dict)
    _relabelled: list[Walk] = field(default_factory=list)
    _labels_ignored: set[str] = field(default_factory=set)
    _unpicked: list[Walk] = field(default_factory=list)
    _tracked: list[Walk] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)

    def run(self, table: Table) -> Added:
        segmenter = self._begin(table)
        new_walks, last = self._new_walks(table, segmenter), False
        while not last:
            batch = list(islice(new_walks, _WALKS_PER_TRANSACTION))
            last = len(batch) < _WALKS_PER_TRANSACTION
            tracks.check_one_at_a_time(walk for walk in self._tracked if walk.has_company)
            if batch or self._moved or self._added:
                _check_one_name_each(batch)
                self._write(batch, last)
        if self._added:
            finish_earlier_erasure(self.database)
        if not self.segmenter and segmenter not in (None, DEFAULT_SEGMENTER):
            picked = picked_by_number(table)
            for line in tracks.picks_made(
                walk for walk in self._tracked if walk.segmenter and walk.path in picked
            ):
                note(line)
        if self._relabelled:
            note(
                f"{self.database.path} keeps the first labels of {counted(len(self._relabelled), 'walk')} "
                f"that it already held, such as {printable(name_of(self._relabelled[0]))}, and ignores the "
                f"new values of {listed(sorted(self._labels_ignored), 20)}. To use them, build a new gallery "
                "from a manifest of everyone: `gaitembed index MANIFEST --out NEW`."
            )
        for warning in self._warnings[:_WARNINGS_SHOWN]:
            note(f"Warning: {warning}")
        if more := self._warnings[_WARNINGS_SHOWN:]:
            note(f"There are {counted(len(more), 'more warning')} like these.")
        if self._unpicked:
            raise tracks.pick_needed(self._unpicked, self._added)
        return Added(new=self._added, held_already=self._read - self._added)

    def _begin(self, table: Table) -> str | None:
        """Refuses what it can before anything is read. Returns the segmenter to read with."""
        _check_everyone_is_named(table)
        segmenter = self.segmenter
        if self.database.exists():
            with self.database.reading() as contents:
                self._last_id, self._enrolled = contents.last_id(), set(map(tidy, contents.subjects()))
                segmenter = segmenter or contents.segmenter()
                if table.recordings or table.segmenter:
                    self._check_segmenter(contents, segmenter)
        if newcomers := set(map(tidy, table.subjects)) - self._enrolled:
            check_spellings(newcomers, "person", self._enrolled)
            # An older gallery may hold both José and Jose.
            one_each = {unaccented(name): name for name in newcomers & self.carried}.values()
            check_spellings([*newcomers - self.carried, *one_each], "person", self._enrolled, unaccented)
        return segmenter

    def _new_walks(self, table: Table, segmenter: str | None) -> Iterator[NewWalk]:
        model, trained_on = self.held.model, self.held.trained_on(table)
        read = read_walks(
            table,
            model.preprocessing,
            model.needs_frames,
            self.held.identity,
            segmenter=segmenter,
            note_unnamed=False,
            extras=model.extras,
        )
        for walks in batched(read, _WALKS_AT_ONCE):
            # The reader takes the name off the walks of a recording that shows several people.
            self._unpicked += [each.walk for each in walks if not each.walk.subject]
            group = [each for each in walks if each.walk.subject]
            self._tracked += [
                replace(each.walk, subject=name)
                for each in group
                if each.walk.track and (name := tidy(each.walk.subject)) not in self.carried
            ]
            if not (group := self._not_held(group)):
                continue
            described = model.describe_clips(group)
            for each, vector, gei_only in zip(group, described.vectors, described.partial, strict=True):
                walk = replace(each.walk, subject=tidy(each.walk.subject), content=None)
                gei, trained = each.energy if isinstance(each, Clip) else None, trained_on[each.walk.subject]
                yield NewWalk(walk, table.layout, each.fingerprint, vector, gei, gei_only, trained)

    def _not_held(self, group: list[Clip | Embedding]) -> list[Clip | Embedding]:
        """Saves embedding what is there. The write checks again, for another process may add it meanwhile."""
        self._read += len(group)
        if not self.database.exists():
            return group
        with self.database.reading() as contents:
            held = [contents.find(each.fingerprint) for each in group]
        for each, earlier in zip(group, held, strict=True):
            if earlier:
                walk = replace(each.walk, subject=tidy(each.walk.subject))
                check_one_name(walk, earlier)
                if others := _other_labels(walk, earlier):
                    self._relabelled.append(walk)
                    self._labels_ignored |= others
                if has_file(walk) and (not has_file(earlier) or _was_saved_again(walk, earlier)):
                    moved = replace(walk, view=earlier.view, sequence=earlier.sequence, extra=earlier.extra)
                    self._moved[each.fingerprint] = moved
        return [each for each, earlier in zip(group, held, strict=True) if not earlier]

    def _write(self, batch: list[NewWalk], last: bool) -> None:
        with self.database.writing(create=True) as contents:
            if not contents.model_digest():
                contents.set_model(self.held.model.name, self.held.content)
            if contents.model_digest() != self.held.digest:
                raise other_model(self.database.path, contents.model_name())
            found_by = next((new.walk.segmenter for new in batch if new.walk.segmenter), None)
            self._check_segmenter(contents, found_by)
            if found_by:
                contents.set_segmenter(found_by)
            elif self.segmenter and not contents.holds_video():
                contents.set_segmenter(self.segmenter)
            while self._moved:
                contents.move(*self._moved.popitem())
            known = self._enrolled.intersection(contents.subjects()) if self._enrolled else set()
            if later := [new for new in batch if new.walk.subject in known]:
                self._warnings += doubts.unlike_their_name(contents, self.held, later, self.force)
            added = self._insert(contents, batch, known)
            if last and self._added + added:
                cache.refresh(contents)
                searcher = Searcher(contents, self.held, {})
                searcher.keep_impostors()
                settled = self._enrolled | self.carried
                self._warnings += doubts.unlike_each_other(contents, searcher, self._last_id, settled)
                self._warnings += doubts.under_two_names(searcher, self._last_id)
        self._added += added

    def _insert(self, contents: Contents, batch: list[NewWalk], known: set[str]) -> int:
        """A newcomer's further tracks in a recording are compared with their first, as if added later."""
        firsts: dict[tuple[str, str], tuple[str, int]] = {}
        added, further = 0, []
        for new in batch:
            name, key = new.walk.subject, new.walk.track_key
            if key and name not in known and firsts.setdefault((name, key[0]), key) != key:
                further.append(new)
            else:
                added += contents.insert(new)
        if batch:
            contents.cache(IMPOSTORS, None)
        if further:
            self._warnings += doubts.unlike_their_name(contents, self.held, further, force=True)
        return added + sum(map(contents.insert, further))

    def _check_segmenter(self, contents: Contents, segmenter: str | None) -> None:
        if segmenter and (own := contents.segmenter()) not in (None, segmenter) and contents.holds_video():
            raise GaitError(
                f"the people in {self.database.path} were found with the {own} segmenter, and the "
                f"{segmenter} one draws other outlines. Leave out --segmenter, or start again with "
                f"`gaitembed index {self.database.path} --out NEW --segmenter {segmenter}`."
            )


def _check_everyone_is_named(table: Table) -> None:
    nameless = [row for row in table.rows if not row.subject.strip()]
    if unpicked := [row for row in nameless if isinstance(row, Walk) and row.has_company]:
        raise tracks.pick_needed(unpicked)
    if nameless:
        raise GaitError(
            f"{name_of(nameless[0])} does not say whose walk it is. Name the person with --subject "
            "(in Python, subject=). For several people, give the folder that holds <person>/<walk>/<frames> "
            "or <person>/<video>, or a manifest."
        )


def _check_one_name_each(batch: list[NewWalk]) -> None:
    """Before the write, which would leave a new gallery's file behind, empty."""
    seen: dict[str, Walk] = {}
    for new in batch:
        check_one_name(new.walk, seen.setdefault(new.fingerprint, new.walk))


def _other_labels(walk: Walk, earlier: Walk) -> set[str]:
    """The keys for which a walk now comes with another value than the one that it was enrolled with."""
    new, old = ({**each.extra, "view": each.view, "sequence": each.sequence} for each in (walk, earlier))
    found = walk.track.as_extra() if walk.track else {}
    return {key for key, value in new.items() if value and value != old.get(key) and key not in found}


def _was_saved_again(walk: Walk, earlier: Walk) -> bool:
    """The same walk in the same place, in files whose fingerprint the gallery does not have."""
    return walk.path == earlier.path and walk.source_fingerprint not in ("", earlier.source_fingerprint)
