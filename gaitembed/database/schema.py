"""The tables of a gallery, and the migration of older files. Every later release must open these."""

import sqlite3
import zlib

import numpy as np

from gaitembed.database.names import tidy

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"GAIT")
LABELS = "subject, path, view, sequence, first_frame, last_frame, extra"
"""What a walk's checksum covers."""
LIGHTLY_TUNED = "(SELECT pushed_apart NOT NULL FROM model)"
"""In format 1. Such a model's own people served as impostors, and go on doing so."""

# Vectors and images have tables of their own, so that reading labels never pages them in.
_TABLES = (
    """CREATE TABLE model (
        name TEXT NOT NULL,
        digest BLOB NOT NULL,           -- SHA-256 of the content
        content BLOB NOT NULL           -- a model file that names nobody
    )""",
    """CREATE TABLE people (
        id INTEGER PRIMARY KEY,
        subject TEXT NOT NULL UNIQUE,
        trained_on INTEGER NOT NULL     -- 1 if the model was, or may have been, trained on them
    )""",
    """CREATE TABLE walks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        digest BLOB NOT NULL UNIQUE,    -- the walk's fingerprint
        partial INTEGER NOT NULL,       -- 1 if a model that also reads frames was given a GEI alone
        layout TEXT NOT NULL,
        path TEXT NOT NULL,
        view TEXT NOT NULL,
        sequence TEXT NOT NULL,
        first_frame INTEGER,
        last_frame INTEGER,
        extra TEXT NOT NULL,            -- a JSON object of text
        source TEXT,                    -- the fingerprint of the original files
        checksum INTEGER                -- CRC-32 of the name and the labels
    )""",
    "CREATE INDEX walks_by_person ON walks (person)",
    """CREATE TABLE vectors (
        walk INTEGER PRIMARY KEY REFERENCES walks ON DELETE CASCADE,
        content BLOB NOT NULL,          -- little-endian float32
        checksum INTEGER                -- the sum of the content's 32-bit words
    )""",
    """CREATE TABLE energies (          -- no row for a walk that was enrolled as a vector
        walk INTEGER PRIMARY KEY REFERENCES walks ON DELETE CASCADE,
        height INTEGER NOT NULL,
        content BLOB NOT NULL           -- the GEI: uint8, row by row
    )""",
    "CREATE TABLE cache (name TEXT PRIMARY KEY, content BLOB NOT NULL, checksum INTEGER)",
    "CREATE TABLE unfinished_erasures (token TEXT PRIMARY KEY)",
    "CREATE TABLE segmenter (name TEXT NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_FROM_FORMAT_1 = (
    "ALTER TABLE walks ADD COLUMN source TEXT",
    "ALTER TABLE walks ADD COLUMN checksum INTEGER",
    "ALTER TABLE vectors ADD COLUMN checksum INTEGER",
    "ALTER TABLE cache ADD COLUMN checksum INTEGER",
    "CREATE TABLE segmenter (name TEXT NOT NULL)",
    "INSERT INTO segmenter VALUES ('background')",
    "DELETE FROM cache",
    f"UPDATE people SET trained_on = 0 WHERE {LIGHTLY_TUNED}",
    "UPDATE vectors SET checksum = sum_of_words(content)",
    # Spellings of one name become one person.
    "CREATE TEMP TABLE spellings (name TEXT PRIMARY KEY, kept INTEGER)",
    "INSERT INTO spellings SELECT tidy(subject), min(id) FROM people GROUP BY 1",
    """UPDATE walks SET person =
        (SELECT kept FROM people JOIN spellings ON name = tidy(subject) WHERE people.id = person)""",
    "DELETE FROM people WHERE id NOT IN (SELECT kept FROM spellings)",
    "DROP TABLE spellings",
    "UPDATE people SET subject = tidy(subject)",
    f"UPDATE walks SET checksum = (SELECT checksum_of({LABELS}) FROM people WHERE people.id = person)",
)


def checksum_of(*labels: object) -> int:
    return zlib.crc32("\0".join(map(str, labels)).encode())


def sum_of_words(content: bytes) -> int:
    """Any flipped bit changes it, and a search can check many vectors at once."""
    return int(np.frombuffer(content, "<u4").sum(dtype=np.int64))


def bring_up_to_date(connection: sqlite3.Connection, version: int) -> None:
    """Makes the tables of an empty file (version 0), or migrates an older one. Call it in a transaction."""
    for function in sum_of_words, tidy, checksum_of:
        connection.create_function(function.__name__, -1, function)
    for statement in _FROM_FORMAT_1 if version else _TABLES:
        connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
