"""The gallery's SQLite file: its format, and transactions that survive a kill or a second process."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path

from gaitembed.console import note
from gaitembed.errors import GaitError

FORMAT_VERSION = 1
_APPLICATION_ID = b"GAIT"

# Every later release must open this. Vectors and images have tables of their own, so that
# reading labels never pages them in.
_SCHEMA = (
    """CREATE TABLE model (
        name TEXT NOT NULL,
        digest BLOB NOT NULL,           -- SHA-256 of the content
        content BLOB NOT NULL,          -- a model file that names nobody
        pushed_apart REAL               -- as in that file
    )""",
    """CREATE TABLE people (
        id INTEGER PRIMARY KEY,
        subject TEXT NOT NULL UNIQUE,
        trained_on INTEGER NOT NULL     -- 1 if the model was, or may have been, trained on them
    )""",
    """CREATE TABLE walks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        digest BLOB NOT NULL UNIQUE,    -- SHA-256 of the energy image
        partial INTEGER NOT NULL,       -- 1 if the vector lacks its sequence network's part
        layout TEXT NOT NULL,
        path TEXT NOT NULL,
        view TEXT NOT NULL,
        sequence TEXT NOT NULL,
        first_frame INTEGER,
        last_frame INTEGER,
        extra TEXT NOT NULL             -- a JSON object of text
    )""",
    "CREATE INDEX walks_by_person ON walks (person)",
    """CREATE TABLE vectors (
        walk INTEGER PRIMARY KEY REFERENCES walks ON DELETE CASCADE,
        content BLOB NOT NULL           -- little-endian float32
    )""",
    """CREATE TABLE energies (
        walk INTEGER PRIMARY KEY REFERENCES walks ON DELETE CASCADE,
        height INTEGER NOT NULL,
        content BLOB NOT NULL           -- uint8, row by row
    )""",
    "CREATE TABLE cache (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE unfinished_erasures (token TEXT PRIMARY KEY)",
    f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

# The default rollback journal is kept on purpose: a write-ahead log would outlive an erasure.
_SETTINGS = ("page_size = 16384", "foreign_keys = ON", "secure_delete = ON", "trusted_schema = OFF")


def is_gallery(path: str | PathLike[str]) -> bool:
    """Whatever the file is called."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == _APPLICATION_ID


class Database:
    """Nothing is created before `writing(create=True)`. Threads take turns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._location = path.resolve()
        self._connection: sqlite3.Connection | None = None
        self._turn = threading.RLock()

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = None

    def exists(self) -> bool:
        """An empty file, which is what a kill during the first write leaves, is no gallery yet."""
        if not self._location.exists():
            return False
        with self._transaction("BEGIN") as connection:
            return self._has_schema(connection)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as connection:
            if not self._has_schema(connection):
                raise self._missing()
            yield connection

    @contextmanager
    def writing(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        if create and not self._location.exists():
            self._location.parent.mkdir(parents=True, exist_ok=True)
            self._location.touch(0o600)
        with self._transaction("BEGIN EXCLUSIVE") as connection:
            if not self._has_schema(connection):
                if not create:
                    raise self._missing()
                self._location.chmod(0o600)
                for statement in _SCHEMA:
                    connection.execute(statement)
            yield connection

    def rewrite(self) -> None:
        """Copy the live rows into fresh pages.

        `secure_delete` zeroes a row where it lies, but not the copies that were left behind each
        time its page was split.
        """
        with self._connected() as connection:
            self._in_turn(connection, "VACUUM")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._connected() as connection:
            if connection.in_transaction:  # a read within a read
                yield connection
                return
            with connection:
                # The pragma takes the lock at once, so all waiting happens here.
                self._in_turn(connection, begin, "PRAGMA schema_version")
                yield connection

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._turn:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except sqlite3.ProgrammingError:  # the caller's fault, not the file's
                raise
            except sqlite3.DatabaseError as error:
                raise self._explain(error) from error
            except UnicodeEncodeError as error:
                raise GaitError(f"{error.object!r} is not valid UTF-8 text. Rename it.") from error

    def _connect(self) -> sqlite3.Connection:
        if not self._location.exists():
            raise self._missing()
        if not self._location.is_file():
            raise self._foreign()
        uri = f"{self._location.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, uri=True, timeout=1, isolation_level=None, check_same_thread=False)
        self._in_turn(connection, *(f"PRAGMA {setting}" for setting in _SETTINGS))
        return connection

    def _in_turn(self, connection: sqlite3.Connection, *statements: str) -> None:
        """Wait for other processes a second at a time, since SQLite's own waiting ignores Ctrl-C."""
        for attempt in count():
            try:
                for statement in statements:
                    connection.execute(statement)
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                connection.rollback()
                if attempt == 1:
                    note(f"Waiting for another process to finish with {self.path}.")

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        kinds = {kind for (kind,) in connection.execute("SELECT type FROM sqlite_master")}
        if not kinds and not self._location.stat().st_size:
            return False
        if connection.execute("PRAGMA application_id").fetchone()[0] != int.from_bytes(_APPLICATION_ID):
            raise self._foreign()
        if connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
            raise GaitError(f"{self.path} was written by a newer gaitembed. Upgrade to open it.")
        if kinds != {"table", "index"}:  # a view or a trigger is a program
            raise self._foreign()
        return True

    def _missing(self) -> GaitError:
        return GaitError(
            f"no gallery at {self.path}. Check the path, or make one with `gaitembed index SOURCE --out`."
        )

    def _foreign(self) -> GaitError:
        return GaitError(f"{self.path} is not a gallery. Give a file that `gaitembed index --out` wrote.")

    def _explain(self, error: sqlite3.DatabaseError) -> GaitError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_NOTADB:
                return self._foreign()
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                remedy = "It is whole. Free some disk space and try again"
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                remedy = "Check that you may read and write it and its folder"
            case _:
                remedy = "It is damaged or cut short: restore a copy, or index the sources into a new one"
        return GaitError(f"cannot use {self.path} ({error}). {remedy}.")
