"""A gallery as a source of walks."""

from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path

from gaitembed.database.connection import Database
from gaitembed.errors import GaitError
from gaitembed.walks.table import Table


def gallery_table(path: str | PathLike[str]) -> Table:
    """The original files of a gallery's walks, with the labels that they were enrolled under."""
    with closing(Database(Path(path))) as database, database.reading() as contents:
        walks, layouts = contents.walks(contents.rows().ids.tolist()), contents.layouts()
        segmenter = contents.segmenter() or ""
    if not walks:
        raise GaitError(f"the gallery {path} is empty. Add walks to it with `gaitembed index`.")
    layout = layouts[0] if len(layouts) == 1 else "manifest"
    rows = (replace(walk, segmenter=segmenter) if walk.track else walk for _, walk in sorted(walks.items()))
    return Table(layout, Path(path), tuple(rows))
