"""What a gallery holds, read and written inside one transaction. The only SQL over its rows."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from gaitembed.database.names import folded, tidy, unaccented
from gaitembed.database.schema import LABELS, LIGHTLY_TUNED, checksum_of, sum_of_words
from gaitembed.errors import GaitError
from gaitembed.walks.labels import canonical
from gaitembed.walks.table import Track, Walk, name_of

type Where = Mapping[str, str | Sequence[str]]
"""For each label or manifest column, the value or values that a walk may have."""

_KEYS = ("subject", "view", "sequence")
_WALKS = "walks JOIN people ON people.id = person"
_LISTED = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class NewWalk:
    """A walk to be stored."""

    walk: Walk
    layout: str
    fingerprint: str
    vector: np.ndarray
    gei: np.ndarray | None
    gei_only: bool
    """A model that also reads frames was given the GEI alone."""
    trained_on: bool | None
    """Was the model trained on this person? None if it may have been."""


@dataclass(frozen=True)
class Rows:
    """Some of the walks, in order of id."""

    ids: np.ndarray
    people: np.ndarray
    templates: np.ndarray
    """Equal for one person's walks from one view, or else from one recording. 0 for a walk with neither."""


def template_key(view: str, recording: str | None) -> str:
    """Which of a person's walks are pooled. Empty for a walk that stands alone."""
    return f"view {canonical(view)}" if view else recording or ""


def check_one_name(walk: Walk, earlier: Walk) -> None:
    """For two walks with the same fingerprint."""
    if walk.subject != tidy(earlier.subject):
        this, that = (f"{name_of(one)} (as {one.subject!r})" for one in (walk, earlier))
        raise GaitError(
            f"{this} is the same walk as {that}. A walk has one name: correct the label, or remove the "
            "wrong person."
        )


class Contents:
    def __init__(self, connection: sqlite3.Connection, version: int, path: Path) -> None:
        self.version, self.path = version, path
        self._run = connection.execute
        self._connection = connection
        # Format 1 has neither checksums nor fingerprints of sources.
        self._checksum, self._source = ("checksum", "source") if version > 1 else ("NULL", "NULL")

    def revision(self) -> tuple[object, ...]:
        """Changes whenever the file is written to or replaced."""
        return self._connection, self._one("PRAGMA data_version"), self._connection.total_changes

    def model(self) -> bytes:
        content = self._column("SELECT content FROM model")[0]
        if hashlib.sha256(content).digest() != self.model_digest():
            raise sqlite3.DatabaseError("its model does not match its checksum")
        return content

    def model_name(self) -> str:
        return self._column("SELECT name FROM model")[0]

    def model_digest(self) -> bytes | None:
        return next(iter(self._column("SELECT digest FROM model")), None)

    def set_model(self, name: str, content: bytes) -> None:
        self._run("INSERT INTO model VALUES (?, ?, ?)", (name, hashlib.sha256(content).digest(), content))

    def segmenter(self) -> str | None:
        """None until the user names one or a video is enrolled."""
        if self.version == 1:
            return "background"
        return next(iter(self._column("SELECT name FROM segmenter")), None)

    def set_segmenter(self, name: str) -> None:
        self._run("DELETE FROM segmenter")
        self._run("INSERT INTO segmenter VALUES (?)", (name,))

    def holds_video(self) -> bool:
        return bool(self._column("SELECT 1 FROM walks WHERE json_extract(extra, '$.tracks') LIMIT 1"))

    def size(self) -> int:
        return self._one("SELECT count(*) FROM walks")

    def last_id(self) -> int:
        return self._one("SELECT coalesce(max(id), 0) FROM walks")

    def population(self) -> int:
        return self._one("SELECT count(*) FROM people")

    def subjects(self) -> list[str]:
        return self._column("SELECT subject FROM people ORDER BY subject")

    def spellings(self, subject: str) -> list[str]:
        """The enrolled names that a reader could take for this one. It must be among them."""
        if not isinstance(subject, str):
            raise GaitError(f"a subject is one name, as text, not {subject!r}.")
        subjects, key = self.subjects(), folded(subject)
        alike = [each for each in subjects if folded(each) == key]
        if tidy(subject) in map(tidy, alike):
            return alike
        alike = [each for each in subjects if unaccented(each) == unaccented(subject)]
        close = " or ".join(map(repr, alike or get_close_matches(subject, subjects)))
        hint = f"Did you mean {close}?" if close else "Check the spelling, or whether they were removed."
        raise GaitError(f"{subject!r} is not in {self.path}. {hint}")

    def views(self) -> list[str]:
        return self._column("SELECT DISTINCT view FROM walks ORDER BY view")

    def layouts(self) -> list[str]:
        return self._column("SELECT DISTINCT layout FROM walks")

    def keys(self) -> list[str]:
        """All that a search can be narrowed by."""
        return [*_KEYS, *self.columns()]

    def columns(self) -> list[str]:
        """The further columns of the manifests that were enrolled."""
        return self._column("SELECT DISTINCT key FROM walks, json_each(extra) ORDER BY key")

    def cells(self, column: str) -> Iterable[tuple[int, str]]:
        """Each person with each of their values in one of those columns."""
        query = (
            "SELECT DISTINCT person, value FROM walks, json_each(extra) WHERE key = ? AND trim(value) != ''"
        )
        return self._run(query, (column,))

    def values(self, key: str) -> list[str]:
        """Those that the walks have for one of the `keys`, sorted."""
        if key in _KEYS:
            return self._column(f"SELECT DISTINCT {key} FROM {_WALKS} WHERE {key} != '' ORDER BY 1")
        return sorted({value for _, value in self.cells(key)})

    def is_gei_only(self) -> bool:
        return bool(self._one("SELECT coalesce((SELECT partial FROM walks LIMIT 1), 0)"))

    def trained_people(self) -> list[int]:
        excused = LIGHTLY_TUNED if self.version == 1 else 0
        return self._column(f"SELECT id FROM people WHERE trained_on AND NOT {excused}")

    def rows(self, where: Where | None = None, after: int = 0) -> Rows:
        conditions, values = ["walks.id > ?"], list[int | str]([after])
        for key, allowed in (where or {}).items():
            if key in _KEYS:
                conditions.append(f"{key} IN {_LISTED}")
            else:
                conditions.append(
                    f"EXISTS (SELECT 1 FROM json_each(extra) WHERE key = ? AND value IN {_LISTED})"
                )
                values.append(key)
            values.append(json.dumps([allowed] if isinstance(allowed, str) else allowed, ensure_ascii=False))
        recording = f"CASE WHEN first_frame NOT NULL THEN coalesce({self._source}, path) END"
        query = f"SELECT walks.id, person, view, {recording} FROM {_WALKS} WHERE {' AND '.join(conditions)}"
        numbers = (
            (walk, person, person << 32 | zlib.crc32(key.encode()) if (key := template_key(*origin)) else 0)
            for walk, person, *origin in self._run(f"{query} ORDER BY walks.id", values)
        )
        return Rows(*np.fromiter(numbers, (np.int64, 3)).T.copy())

    def walks(self, ids: Iterable[int]) -> dict[int, Walk]:
        ids = list(ids)
        walks = self._walks(f"walks.id IN {_LISTED}", json.dumps(ids))
        if len(walks) < len(set(ids)):
            raise sqlite3.DatabaseError("its walks do not fit its people")
        return walks

    def find(self, fingerprint: str) -> Walk | None:
        return next(iter(self._walks("digest = ?", _digest(fingerprint)).values()), None)

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        """(len(ids), dimensions), in the order asked for."""
        query = f"SELECT content, {self._checksum} FROM json_each(?) CROSS JOIN vectors ON walk = value"
        found = self._run(query, (json.dumps(ids.tolist()),)).fetchall()
        if len(found) != len(ids) or len({len(content) for content, _ in found}) != 1:
            raise sqlite3.DatabaseError("its vectors do not fit its walks")
        contents, checksums = zip(*found, strict=True)
        words = np.frombuffer(b"".join(contents), "<u4").reshape(len(ids), -1)
        if self.version > 1 and words.sum(1, np.int64).tolist() != list(checksums):
            raise sqlite3.DatabaseError("a vector does not match its checksum")
        return words.view("<f4")

    def geis(self, ids: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """With their ids. A walk that was enrolled as a vector has none."""
        query = f"SELECT walk, height, content FROM energies WHERE walk IN {_LISTED}"
        for walk_id, height, content in self._run(query, (json.dumps(ids),)):
            yield walk_id, np.frombuffer(content, np.uint8).reshape(height, -1)

    def holds(self, walk_id: int) -> bool:
        return bool(self._column("SELECT 1 FROM walks WHERE id = ?", walk_id))

    def insert(self, new: NewWalk) -> bool:
        """False if the walk is there already."""
        walk = new.walk
        if earlier := self.find(new.fingerprint):
            check_one_name(walk, earlier)
            return False
        # A doubt does not overrule what was known when the person was first enrolled.
        self._run(
            "INSERT OR IGNORE INTO people VALUES (NULL, ?, ?)", (walk.subject, new.trained_on is not False)
        )
        if new.trained_on:
            self._run("UPDATE people SET trained_on = 1 WHERE subject = ?", (walk.subject,))
        labels = _labels(walk)
        walk_id = self._run(
            "INSERT INTO walks SELECT NULL, id, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? "
            "FROM people WHERE subject = ?",
            (
                *(_digest(new.fingerprint), new.gei_only, new.layout, *labels[1:]),
                *(walk.source_fingerprint or None, checksum_of(*labels), walk.subject),
            ),
        ).lastrowid
        vector = new.vector.astype("<f4").tobytes()
        self._run("INSERT INTO vectors VALUES (?, ?, ?)", (walk_id, vector, sum_of_words(vector)))
        if new.gei is not None:
            self._run("INSERT INTO energies VALUES (?, ?, ?)", (walk_id, len(new.gei), new.gei.tobytes()))
        if new.gei_only != self.is_gei_only():
            raise GaitError(
                f"{name_of(walk)} cannot join {self.path}: with this model, energy images and "
                "silhouette sequences give distances on different scales. Keep each kind in a "
                "gallery of its own."
            )
        return True

    def move(self, fingerprint: str, walk: Walk) -> None:
        """Gives the stored walk these labels and files."""
        labels = _labels(walk)
        self._run(
            "UPDATE walks SET (path, view, sequence, first_frame, last_frame, extra, source, checksum) = "
            "(?, ?, ?, ?, ?, ?, ?, ?) WHERE digest = ?",
            (*labels[1:], walk.source_fingerprint or None, checksum_of(*labels), _digest(fingerprint)),
        )

    def delete(self, subjects: Sequence[str]) -> None:
        """The people, their walks and all that was computed from them."""
        self._connection.executemany("DELETE FROM people WHERE subject = ?", [(name,) for name in subjects])
        self._run("DELETE FROM cache")
        self._run("INSERT INTO unfinished_erasures VALUES (hex(randomblob(8)))")

    def unfinished_erasures(self) -> list[str]:
        """Deletions since the file was last rewritten."""
        return self._column("SELECT token FROM unfinished_erasures")

    def finish_erasures(self, erasures: Sequence[str]) -> None:
        self._run(f"DELETE FROM unfinished_erasures WHERE token IN {_LISTED}", (json.dumps(erasures),))

    def cached(self, name: str) -> dict[str, np.ndarray] | None:
        """None if it is absent or damaged, since it can be computed again."""
        row = self._run(f"SELECT content, {self._checksum} FROM cache WHERE name = ?", (name,)).fetchone()
        try:
            return safetensors.numpy.load(row[0]) if row and row[1] in (None, zlib.crc32(row[0])) else None
        except SafetensorError:
            return None

    def cache(self, name: str, arrays: Mapping[str, np.ndarray] | None) -> None:
        """Replaces what is kept under the name, or with None forgets it."""
        self._run("DELETE FROM cache WHERE name = ?", (name,))
        if arrays:
            content = safetensors.numpy.save(
                {key: np.ascontiguousarray(each) for key, each in arrays.items()}
            )
            self._run("INSERT INTO cache VALUES (?, ?, ?)", (name, content, zlib.crc32(content)))

    def _walks(self, condition: str, value: object) -> dict[int, Walk]:
        query = f"SELECT walks.id, {self._checksum}, {self._source}, {LABELS} FROM {_WALKS} WHERE {condition}"
        walks = {}
        for walk_id, checksum, source, *labels in self._run(query, (value,)):
            if checksum not in (None, checksum_of(*labels)):
                raise sqlite3.DatabaseError("a walk's labels do not match their checksum")
            subject, path, view, sequence, first, last, columns = labels
            span, extra = (
                None if first is None else (first, last),
                {} if columns == "{}" else json.loads(columns),
            )
            track = Track.from_extra(span, extra)
            walks[walk_id] = Walk(
                path, subject, view, sequence, span, extra, track=track, source_fingerprint=source or ""
            )
        return walks

    def _one(self, query: str, *values: object) -> int:
        return self._column(query, *values)[0]

    def _column(self, query: str, *values: object) -> list:
        return [value for (value,) in self._run(query, values)]


def _labels(walk: Walk) -> tuple[object, ...]:
    span = map(int, walk.span) if walk.span else (None, None)
    extra = json.dumps(dict(walk.extra), ensure_ascii=False)
    return walk.subject, walk.path, walk.view, walk.sequence, *span, extra


def _digest(fingerprint: str) -> bytes:
    try:
        return bytes.fromhex(fingerprint)
    except ValueError:
        raise GaitError(f"{fingerprint[:20]!r} is not a walk's fingerprint. Embed the walks again.") from None
