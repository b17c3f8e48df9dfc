"""Any source as a table of walks, a gallery included."""

from contextlib import closing
from os import PathLike
from pathlib import Path

from gaitembed.data.sources import open_source
from gaitembed.data.table import Table
from gaitembed.errors import GaitError
from gaitembed.gallery.database import Database, is_gallery
from gaitembed.gallery.store import Store


def open_table(source: str | PathLike[str]) -> Table:
    """A gallery gives its walks' original files, with the labels they were enrolled under."""
    if not is_gallery(source):
        return open_source(source)
    with closing(Database(Path(source))) as database, database.reading() as connection:
        store = Store(connection)
        walks, layouts = store.walks(store.rows().ids.tolist()), store.layouts()
    if not walks:
        raise GaitError(f"the gallery {source} is empty. Add walks to it with `gaitembed index`.")
    layout = layouts[0] if len(layouts) == 1 else "manifest"
    return Table(layout, Path(source), tuple(walks[walk_id] for walk_id in sorted(walks)))
