"""Any source to one table. This is `gaitembed.open`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from gaitembed.data import arrays
from gaitembed.data.paths import read_path
from gaitembed.data.picking import with_pick, with_subject
from gaitembed.data.store import Store
from gaitembed.data.vectors import table_of_vectors
from gaitembed.errors import GaitError
from gaitembed.walks.table import Recording, Split, Table, Walk

type Source = str | os.PathLike[str] | Table | np.ndarray | IO[bytes] | Mapping[str, Any] | Iterable["Source"]
"""What `gaitembed.open` takes, and so does every function that takes walks."""


def open_source(
    source: Source,
    subject: str | None = None,
    track: int | str | None = None,
    view: str | None = None,
    frame_rate: float | None = None,
) -> Table:
    """Lists the walks and recordings of a source. They are decoded later, by whatever is given the table.

    Args:
        source: A path (folders of walks, a manifest, a published data set, a video, a store, a gallery or the
            file of `gaitembed embed`), a table, a `Store`, a `Gallery`, one walk's masks, a GEI, RGB frames,
            a video file opened in binary mode, unit vectors, a dict like the file of `gaitembed embed`, or a
            list of any of these.
        subject: The name of the one person whom it shows.
        track: Who is meant in a recording that may show several people: 2, "1,3" or "all".
        view: The camera or angle that it was filmed from.
        frame_rate: Frames a second of photographs and RGB frames, 25 by default.

    Returns:
        One table, with the rows of a list's items in order.

    Raises:
        GaitError: It holds no walks, it is unclear which are meant, or the labels do not fit it.

    Example:
        >>> gallery.add([gaitembed.open(masks, subject="ann"), gaitembed.open("hall.mp4", "bob", track=2)])
    """
    tables = _tables(source)
    if track is not None:
        tables = with_pick(tables, str(track))
    if subject is not None:
        tables = [with_subject(table, subject, picked=track is not None) for table in tables]
    table = tables[0] if len(tables) == 1 else _joined(tables)
    if view is not None:
        table = table.with_rows(replace(row, view=str(view)) for row in table.rows)
    if frame_rate is not None:
        if not 1 <= frame_rate <= 1000:
            raise GaitError(f"frame_rate is in frames a second, from 1 to 1,000, not {frame_rate!r}.")
        table = table.with_rows(
            replace(row, frame_rate=frame_rate) if isinstance(row, Recording) else row for row in table.rows
        )
    return table


def _tables(source: Any) -> list[Table]:
    if isinstance(source, Table | Store):
        return [source if isinstance(source, Table) else source.table]
    if isinstance(source, str | os.PathLike):
        return [read_path(source)]
    if isinstance(source, Walk | Recording):
        return [Table("folders", Path(source.path), (source,))]
    if isinstance(source, Mapping):
        return [table_of_vectors(source)]
    if hasattr(source, "read"):
        if hasattr(source, "encoding"):
            raise GaitError("an open file must be a video, opened with 'rb'. Give anything else by its path.")
        return [Table("folders", Path(), (Recording("", content=source),))]
    if arrays.is_array(source) and not arrays.is_batch(source := arrays.as_array(source)):
        return [arrays.table_of_array(source)]
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise GaitError(
            f"a value of type {type(source).__name__} is not a source. "
            "Give a path, an array of masks, frames or vectors, an open video file, or a list of those."
        )
    items = list(source)
    if not items:
        raise GaitError("the list of sources is empty. Give at least one walk.")
    if all(arrays.is_array(item) and not isinstance(item, str) for item in items):
        items = [arrays.as_array(item) for item in items]
        if arrays.are_frames(items):
            return [arrays.table_of_array(items)]
    return [table for item in items for table in _tables(item)]


def _joined(tables: Sequence[Table]) -> Table:
    layouts = {table.layout for table in tables}
    splits = [table.split for table in tables if table.split]
    split = None
    if splits:
        sets = zip(*((each.train, each.test, each.probes) for each in splits), strict=True)
        train, test, probes = (frozenset[str]().union(*each) for each in sets)
        split = Split(train - test, test, probes, splits[0].origin)
    roots = [table.root for table in tables if table.root.anchor == tables[0].root.anchor]
    return Table(
        layouts.pop() if len(layouts) == 1 else "manifest",
        Path(os.path.commonpath(roots)),
        tuple(row for table in tables for row in table.rows),
        split,
        any(table.simulated for table in tables),
        next((table.preprocessing for table in tables if table.preprocessing), None),
        frozenset[str]().union(*(table.given_alone for table in tables)),
    )
