"""Any source to one table. A few files tell the layout; the walks are then listed without being opened."""

import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from gaitembed.console import note
from gaitembed.data import folders
from gaitembed.data.archives import unpacking_advice
from gaitembed.data.manifest import MANIFEST, read_manifest
from gaitembed.data.store import Store, is_store
from gaitembed.datasets.layouts import CASIA_A, OPENGAIT, Layout, named_walk, recognise
from gaitembed.datasets.oulp import cut_into_views
from gaitembed.datasets.splits import find_split
from gaitembed.errors import GaitError
from gaitembed.listing import IMAGES, PICKLES, VIDEOS, contents, frames_among, is_a, natural
from gaitembed.walks.faults import LEAST_FRAMES
from gaitembed.walks.table import Split, Table

SIMULATED_MARKER = "simulated-people.txt"

_EXPECTED = (
    "Expected <person>/<walk>/<frames>, a manifest CSV, a store, or a data set as published, "
    "such as Silhouette_<view>-<seq>/<id>/*.png"
)
_DEEPEST = 7
_BRANCHES_SAMPLED = 32


def open_source(source: str | os.PathLike[str]) -> Table:
    """A data set as published or a part of one, a store, a manifest, plain folders, or one walk."""
    # Links stay unresolved: the name that the user gave a folder may be its label.
    path = Path(os.path.normpath(Path(source).expanduser().absolute()))
    if not os.fspath(source) or not path.exists():
        raise GaitError(f"there is no file or folder {os.fspath(source)!r}. Check the path.")
    table = _read_folder(path) if path.is_dir() else _read_file(path)
    above = Path(table.walks[0].path).parents[:5]
    return replace(
        table, simulated=table.simulated or any((folder / SIMULATED_MARKER).exists() for folder in above)
    )


def _read_file(file: Path) -> Table:
    if is_a(file.name, (".csv", ".tsv", ".txt")):
        return read_manifest(file)
    if not is_a(file.name, IMAGES + VIDEOS + PICKLES):
        if advice := unpacking_advice([str(file)]):
            raise GaitError(f"{file} is {advice}")
        raise GaitError(
            f"{file} is not a source. Give a folder, an energy image, or a manifest saved as CSV."
        )
    layout, _ = recognise(file) or (None, None)
    if layout and (layout.energy or (layout.pickled and file.parent.name in file.stem)):
        walk = layout.walk(str(file if layout.energy else file.parent))
        assert walk
        return Table(layout.name, file, (replace(walk, path=str(file)),))
    return folders.read_one_walk(file, file)


def _read_folder(folder: Path) -> Table:
    if is_store(folder):
        return Store.open(folder).table
    if (folder / MANIFEST).is_file():
        return read_manifest(folder / MANIFEST)
    samples = _samples(folder)
    if not samples:
        return _read_folder(_only_store_in(folder))
    published = Counter(filter(None, map(_published, samples)))
    for (layout, root), _ in published.most_common():
        if folder.is_relative_to(root) and (table := _read_published(layout, root, folder, samples[0])):
            return table
    depths = Counter(len(folders.walk_holding(file).relative_to(folder).parts) for file in samples[:8])
    depth = max(depths, key=lambda depth: (depths[depth], depth))
    if depth > 2 or any(not folder.is_relative_to(root) for _, root in published):
        return _read_folder(_only_branch(folder, samples))
    if depth == 0:
        return folders.read_one_walk(folder, samples[0])
    return folders.read_one_level(folder) if depth == 1 else folders.read_people(folder)


def _published(file: Path) -> tuple[Layout, Path] | None:
    found = recognise(file)
    # Any three names fit OpenGait's tree, so its pickles must also be named for their view, as they are.
    return None if found and found[0] is OPENGAIT and file.parent.name not in file.stem else found


def _samples(folder: Path) -> list[Path]:
    """One data file from each of the first subfolders, or else from the folder itself."""
    subfolders, files = contents(folder)
    if len(frames_among(files)) < LEAST_FRAMES:
        found = filter(None, (_first_file(subfolder, _DEEPEST) for subfolder in subfolders))
        if samples := list(islice(found, _BRANCHES_SAMPLED)):
            return samples
    return [Path(file) for file in _data_files(files)[:1]]


def _first_file(folder: str, depth: int) -> Path | None:
    """Subfolders come before a few loose files, which may be portraits or figures."""
    try:
        subfolders, files = contents(folder)
    except PermissionError:
        return None
    data = _data_files(files)
    if depth and len(data) < LEAST_FRAMES:
        for subfolder in subfolders:
            if found := _first_file(subfolder, depth - 1):
                return found
    return Path(data[0]) if data else None


def _data_files(files: list[str]) -> list[str]:
    frames, whole = frames_among(files), [file for file in files if is_a(file, PICKLES + VIDEOS)]
    return frames if len(frames) > len(whole) else whole


def _only_branch(folder: Path, samples: list[Path]) -> Path:
    """The folder is too high. That is no obstacle where one way leads down to walks."""
    branches = {folder / file.relative_to(folder).parts[0]: _published(file) for file in samples}
    layouts = {branch: found[0] for branch, found in branches.items() if found}
    if len({layout.name for layout in layouts.values()}) == 1:
        # Beside a data set, its energy images and a folder of pictures are not rivals.
        rivals = [f for f in samples if not _published(f) and len(f.relative_to(folder).parts) > 2]
        with_frames = [branch for branch, layout in layouts.items() if not layout.energy] or list(layouts)
        if len(with_frames) == 1 and not rivals:
            return with_frames[0]
    if len(branches) == 1:
        return next(iter(branches))
    found = " and ".join(str(file.relative_to(folder)) for file in samples[:2])
    raise GaitError(
        f"cannot tell which walks under {folder} are meant. {_EXPECTED}, and found {found}. "
        "Give one of its subfolders, or list the walks in a manifest."
    )


def _only_store_in(folder: Path) -> Path:
    """The last hope for a folder without images."""
    subfolders, files = contents(folder)
    stores = [Path(subfolder) for subfolder in subfolders if is_store(Path(subfolder))]
    if len(stores) == 1:
        return stores[0]
    files += [file for subfolder in subfolders[:_BRANCHES_SAMPLED] for file in contents(subfolder)[1]]
    kinds = Counter(Path(file).suffix or "other" for file in files).most_common(3)
    counts = [f"{len(subfolders)} folders", *(f"{count} {kind} files" for kind, count in kinds)]
    found = unpacking_advice(files) or f"{', '.join(counts)} and no images. Check the path."
    raise GaitError(f"no walks under {folder}. {_EXPECTED}, and found {found}")


def _read_published(layout: Layout, root: Path, folder: Path, sample: Path) -> Table | None:
    """The walks under `folder`, which is the data set's root or a folder inside it."""
    levels = layout.depth - len(folder.relative_to(root).parts)
    if levels == 0 and layout is CASIA_A and named_walk(str(folder), sample):
        return folders.read_one_walk(folder, sample)  # the folder above may not be the person's
    paths = [str(folder)]
    for level in range(1, levels + 1):
        paths = [inner for path in paths for inner in contents(path)[layout.energy and level == levels]]
    found = {path: layout.walk(path) for path in paths}
    walks = [walk for walk in found.values() if walk]
    strays = [path for path, walk in found.items() if not walk and not layout.energy and _first_file(path, 0)]
    if layout is CASIA_A and strays:  # one's own people, with some of CASIA-A's among them
        return None
    if strays:
        note(f"Ignoring {len(strays):,} folders that are not named as in {layout.name}, such as {strays[0]}.")
    if folder == root and layout is not CASIA_A and (advice := unpacking_advice(contents(root)[1])):
        note(f"Some walks may be missing: found {advice}")
    if layout.name == "oulp":
        walks = cut_into_views(walks, root)
    order = {
        label: natural(label) for label in {label for w in walks for label in (w.subject, w.view, w.sequence)}
    }
    walks.sort(key=lambda walk: (order[walk.subject], order[walk.view], order[walk.sequence]))
    split = find_split(root, layout.name, {walk.subject for walk in walks})
    return Table(layout.name, folder, tuple(walks), split and Split(*split))
