"""What a gallery holds, read and written inside one transaction. The only SQL over its rows."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from gaitembed.errors import GaitError
from gaitembed.walks.table import Clip, Walk

_LABELS = ("subject", "view", "sequence")
_WALKS = "walks JOIN people ON people.id = person"
_WALK_COLUMNS = "path, subject, view, sequence, first_frame, last_frame, extra"
_LISTED = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class Entry:
    """A walk to be stored."""

    walk: Walk
    layout: str
    energy: np.ndarray
    vector: np.ndarray
    partial: bool = False
    trained_on: bool | None = False
    """Was the model trained on this person? None if it may have been."""


@dataclass(frozen=True)
class Rows:
    """Some of the walks, in order of id, and whose each one is."""

    ids: np.ndarray
    people: np.ndarray


def digest(energy: np.ndarray) -> bytes:
    """Identifies a walk by what it shows, wherever its files are and however they are saved."""
    return hashlib.sha256(energy.tobytes()).digest()


def check_one_name(walk: Walk, earlier: Walk) -> None:
    """For two walks with the same digest."""
    if walk.subject != earlier.subject:
        this, that = (f"{one.path or 'an array'} (as {one.subject!r})" for one in (walk, earlier))
        raise GaitError(
            f"{this} is the same walk as {that}. A walk has one name: correct the label, or remove the "
            "wrong person."
        )


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self._connection = connection

    def revision(self) -> tuple[int, int]:
        """Changes whenever this connection or another writes."""
        return self._one("PRAGMA data_version"), self._connection.total_changes

    def model(self) -> tuple[str, bytes] | None:
        return self._run("SELECT name, content FROM model").fetchone()

    def model_name(self) -> str:
        return self._column("SELECT name FROM model")[0]

    def model_digest(self) -> bytes | None:
        return next(iter(self._column("SELECT digest FROM model")), None)

    def set_model(self, name: str, content: bytes, pushed_apart: float | None = None) -> None:
        row = name, hashlib.sha256(content).digest(), content, pushed_apart
        self._run("INSERT INTO model VALUES (?, ?, ?, ?)", row)

    def pushed_apart(self) -> float | None:
        return self._column("SELECT pushed_apart FROM model")[0]

    def size(self) -> int:
        return self._one("SELECT count(*) FROM walks")

    def population(self) -> int:
        return self._one("SELECT count(*) FROM people")

    def subjects(self) -> list[str]:
        return self._column("SELECT subject FROM people ORDER BY subject")

    def require(self, subjects: Sequence[str]) -> None:
        for subject in subjects:
            if not isinstance(subject, str):
                raise GaitError(f"a subject is one name, as text, not {subject!r}.")
            if not self._column("SELECT id FROM people WHERE subject = ?", subject):
                close = get_close_matches(str(subject), self.subjects())
                hint = (
                    f"Did you mean {' or '.join(map(repr, close))}?"
                    if close
                    else "Check the spelling, or whether they were removed."
                )
                raise GaitError(f"{subject!r} is not in this gallery. {hint}")

    def views(self) -> list[str]:
        return self._column("SELECT DISTINCT view FROM walks ORDER BY view")

    def layouts(self) -> list[str]:
        return self._column("SELECT DISTINCT layout FROM walks")

    def keys(self) -> list[str]:
        """All that a search can be narrowed by."""
        return [*_LABELS, *self._column("SELECT DISTINCT key FROM walks, json_each(extra) ORDER BY key")]

    def is_partial(self) -> bool:
        return bool(self._one("SELECT coalesce((SELECT partial FROM walks LIMIT 1), 0)"))

    def trained_people(self) -> list[int]:
        return self._column("SELECT id FROM people WHERE trained_on")

    def rows(self, where: Mapping[str, str] | None = None, after: int = 0) -> Rows:
        conditions, values = ["walks.id > ?"], list[int | str]([after])
        for key, value in (where or {}).items():
            if key in _LABELS:
                conditions.append(f"{key} = ?")
                values.append(value)
            else:
                conditions.append("EXISTS (SELECT 1 FROM json_each(extra) WHERE key = ? AND value = ?)")
                values += [key, value]
        query = f"SELECT walks.id, person FROM {_WALKS} WHERE {' AND '.join(conditions)} ORDER BY walks.id"
        found = np.fromiter(self._run(query, values), (np.int64, 2))
        return Rows(found[:, 0].copy(), found[:, 1].copy())

    def walks(self, ids: Iterable[int]) -> dict[int, Walk]:
        query = f"SELECT walks.id, {_WALK_COLUMNS} FROM {_WALKS} WHERE walks.id IN {_LISTED}"
        return {row[0]: _walk(*row[1:]) for row in self._run(query, (json.dumps(list(ids)),))}

    def find(self, energy: np.ndarray) -> Walk | None:
        query = f"SELECT {_WALK_COLUMNS} FROM {_WALKS} WHERE digest = ?"
        row = self._run(query, (digest(energy),)).fetchone()
        return row and _walk(*row)

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        """(len(ids), dimensions), in the order asked for."""
        query = "SELECT content FROM json_each(?) CROSS JOIN vectors ON walk = value"
        contents = self._column(query, json.dumps(ids.tolist()))
        if len(contents) != len(ids) or len(set(map(len, contents))) != 1:
            raise sqlite3.DatabaseError("its vectors do not fit its walks")
        return np.frombuffer(b"".join(contents), "<f4").reshape(len(ids), -1)

    def energy(self, walk_id: int) -> np.ndarray:
        row = self._run("SELECT height, content FROM energies WHERE walk = ?", (walk_id,)).fetchone()
        if row is None:
            raise GaitError(f"walk {walk_id} is not in this gallery, or no longer. Search again.")
        return np.frombuffer(row[1], np.uint8).reshape(row[0], -1)

    def insert(self, entry: Entry) -> bool:
        """False if the walk is there already."""
        walk = entry.walk
        if earlier := self.find(entry.energy):
            check_one_name(walk, earlier)
            return False
        if not np.isfinite(entry.vector).all():
            raise GaitError(f"the vector of {walk.path} is not finite. The model is damaged: use another.")
        # A doubt does not overrule what was known when the person was first enrolled.
        person = self._one(
            "INSERT INTO people (subject, trained_on) VALUES (?, ?) "
            "ON CONFLICT (subject) DO UPDATE SET trained_on = trained_on OR ? RETURNING id",
            *(walk.subject, entry.trained_on is not False, entry.trained_on is True),
        )
        walk_id = self._one(
            "INSERT INTO walks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(person, digest(entry.energy), entry.partial, entry.layout, walk.path, walk.view, walk.sequence),
            *(walk.span or (None, None)),
            json.dumps(dict(walk.extra), ensure_ascii=False),
        )
        self._run("INSERT INTO vectors VALUES (?, ?)", (walk_id, entry.vector.astype("<f4").tobytes()))
        self._run(
            "INSERT INTO energies VALUES (?, ?, ?)", (walk_id, len(entry.energy), entry.energy.tobytes())
        )
        if entry.partial != self.is_partial():
            raise GaitError(
                f"{walk.path} cannot join this gallery: with this model, energy images and silhouette "
                "sequences give distances on different scales. Keep each kind in a gallery of its own."
            )
        return True

    def move(self, clip: Clip) -> None:
        """Points the stored walk at where it is now."""
        query = "UPDATE walks SET path = ?, first_frame = ?, last_frame = ? WHERE digest = ?"
        self._run(query, (clip.walk.path, *(clip.walk.span or (None, None)), digest(clip.energy)))

    def delete(self, subjects: Sequence[str]) -> None:
        """The people, their walks and all that was computed from them."""
        self._connection.executemany("DELETE FROM people WHERE subject = ?", [(name,) for name in subjects])
        self.clear_cache()
        self._run("INSERT INTO unfinished_erasures VALUES (hex(randomblob(8)))")

    def unfinished_erasures(self) -> list[str]:
        """Deletions since the file was last rewritten."""
        return self._column("SELECT token FROM unfinished_erasures")

    def finish_erasures(self, erasures: Sequence[str]) -> None:
        self._run(f"DELETE FROM unfinished_erasures WHERE token IN {_LISTED}", (json.dumps(erasures),))

    def cached(self, name: str) -> dict[str, np.ndarray] | None:
        """None if it is absent or unreadable, since it can be computed again."""
        contents = self._column("SELECT content FROM cache WHERE name = ?", name)
        try:
            return safetensors.numpy.load(contents[0]) if contents else None
        except SafetensorError:
            return None

    def cache(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        content = safetensors.numpy.save({key: np.ascontiguousarray(array) for key, array in arrays.items()})
        self._run("INSERT INTO cache VALUES (?, ?)", (name, content))

    def clear_cache(self) -> None:
        self._run("DELETE FROM cache")

    def _one(self, query: str, *values: object) -> int:
        return self._column(query, *values)[0]

    def _column(self, query: str, *values: object) -> list:
        return [value for (value,) in self._run(query, values)]


def _walk(
    path: str, subject: str, view: str, sequence: str, first: int | None, last: int, extra: str
) -> Walk:
    return Walk(path, subject, view, sequence, None if first is None else (first, last), json.loads(extra))
