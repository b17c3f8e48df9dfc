"""Removing people so that no byte of them stays in the file."""

from collections.abc import Sequence

from gaitembed.console import note
from gaitembed.database.connection import Database, Unwritable
from gaitembed.database.contents import Contents
from gaitembed.database.names import tidy
from gaitembed.errors import GaitError
from gaitembed.gallery import cache


def erase(database: Database, subjects: Sequence[str]) -> int:
    """Returns how many walks went. It also finishes an earlier erasure, even if a name is not enrolled."""
    finish_earlier_erasure(database)
    if not subjects:
        finish_erasing(database, "traces of people who were removed earlier may remain")
        return 0
    try:
        with database.writing() as contents:
            before = contents.size()
            contents.delete(_enrolled_names(contents, subjects))
            cache.refresh(contents)
            removed = before - contents.size()
    except Unwritable as error:
        raise GaitError(f"nobody was removed: {error}") from error
    names = ", ".join(map(repr, subjects))
    finish_erasing(database, f"no search finds {names} any more, but traces of them may remain")
    return removed


def finish_erasing(database: Database, otherwise: str) -> bool:
    """The rewrite cannot share the deletion's transaction, so the file records that one is due."""
    with database.reading() as contents:
        erasures = contents.unfinished_erasures()
    try:
        if erasures:
            database.rewrite()
            with database.writing() as contents:
                contents.finish_erasures(erasures)
    except Unwritable as error:
        raise Unwritable(f"{otherwise} until `gaitembed remove {database.path}` succeeds: {error}") from error
    return bool(erasures)


def finish_earlier_erasure(database: Database) -> None:
    """Beside other work, which its failure must not stop."""
    try:
        if finish_erasing(database, "Traces of people who were removed earlier may remain"):
            note(f"An earlier erasure from {database.path} is now finished.")
    except Unwritable as error:
        note(str(error))


def _enrolled_names(contents: Contents, subjects: Sequence[str]) -> list[str]:
    """An older gallery may hold one person as both Fyc and fyc."""
    alike = {name for subject in subjects for name in contents.spellings(subject)}
    if unnamed := sorted(alike - set(map(tidy, subjects))):
        raise GaitError(
            f"nobody was removed, because {contents.path} also holds {', '.join(map(repr, unnamed))}, who "
            "may be the same person. Give those names too, and enrol again anyone who is someone else."
        )
    return sorted(alike)
