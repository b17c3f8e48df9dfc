"""Opening a gallery's SQLite file, and transactions that survive a kill or a second process."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path, PurePath
from urllib.parse import quote

from gaitembed.console import note
from gaitembed.database.contents import Contents
from gaitembed.database.schema import APPLICATION_ID, FORMAT_VERSION, bring_up_to_date
from gaitembed.errors import GaitError

# The default rollback journal is kept on purpose: a write-ahead log would outlive an erasure.
_SETTINGS = ("page_size = 16384", "foreign_keys = ON", "secure_delete = ON", "trusted_schema = OFF")


class Unwritable(GaitError):
    """The disk is full, or the file is protected. The gallery is as it was."""


def is_gallery(path: str | os.PathLike[str]) -> bool:
    """Whatever the file is called.

    SQLite looks, because closing the file in any other way would drop this process's locks on it.
    """
    if not Path(path).is_file():
        return False
    try:
        with closing(sqlite3.connect(f"{uri_of(Path(path).absolute())}?immutable=1", uri=True)) as connection:
            return connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT  # opening it will say so


def uri_of(path: PurePath) -> str:
    """Of an absolute path. `as_uri` would make a Windows share's server the host, which SQLite refuses."""
    text = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{text}" if text.startswith("/") else f"file:///{text}"


class Database:
    """Nothing is created before `writing(create=True)`. Threads take turns.

    Reading leaves an older file as it is, and the first write migrates it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._location = path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._seen: tuple[int, ...] = ()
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
            return self._version(connection) > 0

    @contextmanager
    def reading(self) -> Iterator[Contents]:
        with self._transaction("BEGIN") as connection:
            if not (version := self._version(connection)):
                raise self._missing()
            yield Contents(connection, version, self.path)

    @contextmanager
    def writing(self, create: bool = False) -> Iterator[Contents]:
        if create and not self._location.exists():
            self._location.parent.mkdir(parents=True, exist_ok=True)
            self._location.touch(0o600)
        with self._transaction("BEGIN EXCLUSIVE") as connection:
            if not (version := self._version(connection)):
                if not create:
                    raise self._missing()
                self._location.chmod(0o600)
            if version < FORMAT_VERSION:
                bring_up_to_date(connection, version)
            yield Contents(connection, FORMAT_VERSION, self.path)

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
                if not (self._connection and self._connection.in_transaction):
                    self._follow_file()
                self._connection = self._connection or self._connect()
                yield self._connection
            except sqlite3.ProgrammingError:  # the caller's fault, not the file's
                raise
            except sqlite3.DatabaseError as error:
                raise self._explain(error) from error
            except UnicodeEncodeError as error:
                raise GaitError(f"{error.object!r} is not valid UTF-8 text. Rename it.") from error

    def _follow_file(self) -> None:
        """A connection would go on reading a file that has been replaced, or its own copy of the pages."""
        try:
            now = self._location.stat()
        except (FileNotFoundError, NotADirectoryError):
            self.close()
            raise self._missing() from None
        if self._seen != (seen := (now.st_dev, now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns)):
            self.close()
            self._seen = seen

    def _connect(self) -> sqlite3.Connection:
        if not self._location.is_file():
            raise self._foreign()
        uri = f"{uri_of(self._location)}?mode=rw"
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

    def _version(self, connection: sqlite3.Connection) -> int:
        """Of the file's format. 0 for an empty file."""
        kinds = {kind for (kind,) in connection.execute("SELECT type FROM sqlite_master")}
        if not kinds and not self._location.stat().st_size:
            return 0
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise self._foreign()
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise GaitError(f"{self.path} was written by a newer gaitembed. Upgrade to open it.")
        if version < 1 or kinds != {"table", "index"}:  # a view or a trigger is a program
            raise self._foreign()
        return version

    def _missing(self) -> GaitError:
        return GaitError(
            f"no gallery at {self.path}. Check the path, or make one with `gaitembed index SOURCE --out`."
        )

    def _foreign(self) -> GaitError:
        return GaitError(f"{self.path} is not a gallery. Give a file that `gaitembed index --out` wrote.")

    def _explain(self, error: sqlite3.DatabaseError) -> GaitError:
        kind: type[GaitError] = Unwritable
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_NOTADB:
                return self._foreign()
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                remedy = "It is whole. Free some disk space and try again"
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                remedy = "Check that you may read and write it and its folder"
            case _:
                kind = GaitError
                remedy = "It is damaged or cut short: restore a copy, or index the sources into a new one"
        return kind(f"cannot use {self.path} ({error}). {remedy}.")
