"""Removing people so that no byte of them stays in the file."""

from collections.abc import Sequence

from gaitembed.database.connection import Database
from gaitembed.database.rows import Store
from gaitembed.errors import GaitError
from gaitembed.gallery import cache


def erase(database: Database, subjects: Sequence[str]) -> int:
    """Returns how many walks went."""
    finish_erasing(database)
    with database.writing() as connection:
        store = Store(connection)
        store.require(subjects)
        before = store.size()
        store.delete(subjects)
        cache.refresh(store)
        removed = before - store.size()
    finish_erasing(database)
    return removed


def finish_erasing(database: Database) -> None:
    """The rewrite cannot share the deletion's transaction, so the file records that one is due."""
    with database.reading() as connection:
        erasures = Store(connection).unfinished_erasures()
    if not erasures:
        return
    try:
        database.rewrite()
    except GaitError as error:
        raise GaitError(
            f"people were removed, but traces of them may remain until `remove` is run again: {error}"
        ) from error
    with database.writing() as connection:
        Store(connection).finish_erasures(erasures)
