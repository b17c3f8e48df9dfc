"""A file or a folder to a table. A few files tell the layout, so that listing a large data set is quick."""

import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from gaitembed.console import note
from gaitembed.data import folders
from gaitembed.data.archives import unpacking_advice
from gaitembed.data.manifest import read_manifest
from gaitembed.data.store import Store, is_store
from gaitembed.data.vectors import holds_vectors, read_vectors
from gaitembed.database import gallery_table, is_gallery
from gaitembed.datasets import Layout, list_walks, recognise
from gaitembed.errors import GaitError
from gaitembed.files import MANIFEST
from gaitembed.listing import DOCUMENTS, PICKLES, VIDEOS, contents, frames_among, is_a, refuse_loop
from gaitembed.walks.faults import LEAST_FRAMES
from gaitembed.walks.table import Table

SIMULATED_MARKER = "simulated-people.txt"

_EXPECTED = (
    "Expected <person>/<walk>/<frames>, a manifest CSV, a store, or a data set as published, "
    "such as Silhouette_<view>-<seq>/<id>/*.png"
)
_DEEPEST = 7
_BRANCHES_SAMPLED = 32


def read_path(source: str | os.PathLike[str]) -> Table:
    # Links stay unresolved: the name that the user gave a folder may be its label.
    path = Path(os.path.normpath(Path(source).expanduser().absolute()))
    if not os.fspath(source) or not path.exists():
        raise GaitError(f"there is no file or folder {os.fspath(source)!r}. Check the path.")
    table = _read_folder(path) if path.is_dir() else _read_file(path)
    above = Path(table.rows[0].path).parents[:5] if table.rows[0].path else ()
    return replace(
        table,
        simulated=table.simulated or any((folder / SIMULATED_MARKER).exists() for folder in above),
        given_alone=frozenset([table.rows[0].path] if len(table.rows) == 1 else []),
    )


def _read_file(file: Path) -> Table:
    if not file.is_file():
        raise GaitError(f"{file} is a pipe or a device. Only recorded files are read: save it as one first.")
    if is_gallery(file):
        return gallery_table(file)
    if is_a(file.name, (".csv", ".tsv", ".txt")):
        return read_manifest(file)
    if holds_vectors(file):
        return read_vectors(file)
    if advice := unpacking_advice([str(file)]):
        raise GaitError(f"{file} is {advice}")
    if is_a(file.name, DOCUMENTS):
        raise GaitError(
            f"{file} is not a source. Give a folder of walks, a video, masks as PNG or .npy files, "
            "or a manifest saved as CSV."
        )
    published = _published(file)
    return (published and list_walks(*published, file)) or folders.read_one_walk(file, file)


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
        if folder.is_relative_to(root) and (table := list_walks(layout, root, folder)):
            if folder == root and (advice := unpacking_advice(contents(root)[1])):
                note(f"Some walks may be missing: found {advice}")
            return table
    walks = [folders.walk_holding(file).relative_to(folder).parts for file in samples[:8]]
    depths = Counter(map(len, walks))
    depth = max(depths, key=lambda depth: (depths[depth], depth))
    too_high = depth > 3 or (depth == 3 and not folders.have_cameras(folder))
    if too_high or any(not folder.is_relative_to(root) for _, root in published):
        return _read_folder(_only_branch(folder, samples))
    if depth == 0:
        return folders.read_one_walk(folder, samples[0])
    return folders.read_one_level(folder) if depth == 1 else folders.read_people(folder)


def _published(file: Path) -> tuple[Layout, Path] | None:
    found = recognise(file)
    # Any three names fit OpenGait's tree, and so would ann/ann-1.pkl beside ann/ann-2.pkl.
    return None if found and found[0].name == "opengait" and folders.is_one_of_several(file) else found


def _samples(folder: Path) -> list[Path]:
    """One data file from each of the first subfolders, or else from the folder itself."""
    subfolders, files = contents(folder)
    if len(frames_among(files)) < LEAST_FRAMES:
        seen: set[str] = set()
        found = filter(None, (_first_file(subfolder, _DEEPEST, seen) for subfolder in subfolders))
        if samples := list(islice(found, _BRANCHES_SAMPLED)):
            return samples
    return [Path(file) for file in _data_files(files)[:1]]


def _first_file(folder: str, depth: int, seen: set[str]) -> Path | None:
    """Subfolders come before a few loose files, which may be portraits or figures."""
    refuse_loop(folder)
    if (place := os.path.realpath(folder)) in seen:  # links may lead to one folder in very many ways
        return None
    seen.add(place)
    try:
        subfolders, files = contents(folder)
    except PermissionError:
        return None
    data = _data_files(files)
    if depth and len(data) < LEAST_FRAMES:
        for subfolder in subfolders:
            if found := _first_file(subfolder, depth - 1, seen):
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
    for _ in range(2):
        inner = [contents(subfolder) for subfolder in subfolders[:_BRANCHES_SAMPLED]]
        files += [file for _, their_files in inner for file in their_files]
        subfolders = [deeper for their_folders, _ in inner for deeper in their_folders]
    kinds = Counter(Path(file).suffix or "other" for file in files).most_common(3)
    counts = ", ".join(f"{count:,} {kind} files" for kind, count in kinds)
    found = f"only {counts}. {folders.advice_on(files)}" if files else "no files. Check the path."
    raise GaitError(f"no walks under {folder}. {_EXPECTED}, and found {unpacking_advice(files) or found}")
