"""Listing the walks of a data set, without opening them."""

from collections.abc import Iterator
from pathlib import Path

from gaitembed.console import note
from gaitembed.datasets.catalogue import DATA_SETS, named_walk
from gaitembed.datasets.record import Layout
from gaitembed.datasets.splits import find_split
from gaitembed.listing import PICKLES, VIDEOS, contents, frames_among, is_a, natural
from gaitembed.walks.table import Table, Walk


def list_walks(layout: Layout, root: Path, place: Path) -> Table | None:
    """The walks at `place`, which is the data set's root, a folder in it, or one GEI or pickle.

    Returns None where they are better read as one's own folders.
    """
    data_set = layout.data_set
    if place.is_file() and not layout.energy:
        table = (
            list_walks(layout, root, place.parent)
            if layout.pickled and place.parent.name in place.stem
            else None
        )
        return table and table.with_rows(
            Walk(str(place), walk.subject, walk.view, walk.sequence) for walk in table.walks
        )
    ignored = {str(root / name) for name in data_set.ignored}
    found = dict(_descend(layout, str(place), len(place.relative_to(root).parts), ignored))
    walks = [walk for walk in found.values() if walk]
    strays = [path for path, walk in found.items() if not walk and _data_files(path)]
    if any(each.pattern.startswith("(?P<subject>") for each in layout.by_depth.get(2, ())):
        # <person>/<walk> is also how people arrange their own walks, some of which they may take from here.
        if strays:
            return None
        files = _data_files(str(place)) if found.get(str(place)) else []
        if named := files and named_walk(str(place), Path(files[0])):
            walks = [named[1]]  # the folder above may not be the person's
    if strays:
        note(f"Ignoring {len(strays):,} folders that are not named as in {layout.name}, such as {strays[0]}.")
    if data_set.relabel:
        walks = data_set.relabel(walks, root)
    if not walks:
        return None
    order = {
        label: natural(label) for label in {label for w in walks for label in (w.subject, w.view, w.sequence)}
    }
    walks.sort(key=lambda walk: (order[walk.subject], order[walk.view], order[walk.sequence]))
    split = find_split(root, data_set.name, data_set.lists, {walk.subject for walk in walks}, DATA_SETS)
    return Table(layout.name, place, tuple(walks), split)


def _descend(layout: Layout, path: str, depth: int, ignored: set[str]) -> Iterator[tuple[str, Walk | None]]:
    """Each walk, and with None each folder that is as deep as a walk but is named otherwise."""
    walk, deepest = layout.walk(path, depth), max(layout.by_depth)
    # A pickle may lie one folder deeper. Folders of frames are too many and too large to look into.
    if walk and (depth == deepest or not layout.pickled or _data_files(path)):
        yield path, walk
        return
    if depth in layout.by_depth and not layout.energy:
        yield path, None
    if depth < deepest:
        folders, files = contents(path)
        for inner in files if layout.energy and depth + 1 in layout.by_depth else folders:
            if inner not in ignored:
                yield from _descend(layout, inner, depth + 1, ignored)


def _data_files(folder: str) -> list[str]:
    try:
        files = contents(folder)[1]
    except PermissionError:
        return []
    return frames_among(files) or [file for file in files if is_a(file, PICKLES + VIDEOS)]
