"""Any source as a table of walks, a gallery included."""

from contextlib import closing
from os import PathLike
from pathlib import Path

from gaitembed.data.journal import walk_fields, walk_from
from gaitembed.database.connection import Database
from gaitembed.database.connection import is_gallery as is_gallery
from gaitembed.database.rows import Store
from gaitembed.errors import GaitError
from gaitembed.walks.table import Table
from gaitembed.wording import counted


def open_table(source: str | PathLike[str]) -> Table:
    from gaitembed.data.sources import open_source

    return open_source(source)


def gallery_table(source: Path) -> Table:
    """A gallery gives its walks' original files, with the labels they were enrolled under."""
    with closing(Database(Path(source))) as database, database.reading() as connection:
        store = Store(connection)
        walks, layouts = store.walks(store.rows().ids.tolist()), store.layouts()
    if not walks:
        raise GaitError(f"the gallery {source} is empty. Add walks to it with `gaitembed index`.")
    layout = layouts[0] if len(layouts) == 1 else "manifest"
    return Table(
        layout, Path(source), tuple(walk_from(walk_fields(walks[walk_id])[:6]) for walk_id in sorted(walks))
    )


def require_everyones_files(table: Table) -> None:
    """Of a gallery's table. The gallery made from it will take its place, so nobody may drop out."""
    readable = {walk.subject for walk in table.walks if walk.path and Path(walk.path).exists()}
    if lost := [subject for subject in table.subjects if subject not in readable]:
        raise GaitError(
            f"the original files of {counted(len(lost), 'person', 'people')} in {table.root} are gone, "
            f"such as {', '.join(lost[:5])}. If they have moved, index them into {table.root} from their new "
            "place. Otherwise remove those people from a copy of it, and use that."
        )
