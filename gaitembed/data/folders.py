"""One's own folders: `<person>/<walk>/<frames>`, or any part of that."""

import re
from pathlib import Path

from gaitembed.datasets.layouts import named_walk
from gaitembed.listing import IMAGES, PICKLES, VIDEOS, contents, frames_among, is_a
from gaitembed.walks import masks
from gaitembed.walks.faults import LEAST_FRAMES, Unusable
from gaitembed.walks.table import Table, Walk

_VIEW_AND_SEQUENCE = re.compile(r"view(\d+)[-_](.+)")
_WALK_NAME = re.compile(r"(view|walk|seq|sequence|take|pass|trial)[-_ ]?\d.*", re.IGNORECASE)


def walk_holding(file: Path) -> Path:
    """A frame belongs to its folder; a video, a pickle or an energy image is a walk by itself."""
    return (
        file.parent if is_a(file.name, IMAGES) and not _are_energy_images(contents(file.parent)[1]) else file
    )


def read_one_walk(path: Path, file: Path) -> Table:
    layout, walk = named_walk(str(path), file) or ("folders", _walk(str(path), ""))
    return Table(layout, path, (walk,))


def read_one_level(folder: Path) -> Table:
    """These may be one person's walks, or one walk of each person. Only their names can tell."""
    folders, files = contents(folder)
    loose = _walk_files(files)
    subject = folder.name if all(_WALK_NAME.fullmatch(Path(path).stem) for path in folders + loose) else ""
    walks = [_walk(path, subject) for path in folders]
    for file in loose:
        published = named_walk(file, Path(file))
        walks.append(published[1] if published else _walk(file, subject))
    return Table("folders", folder, tuple(walks))


def read_people(root: Path) -> Table:
    walks = []
    for person in contents(root)[0]:
        folders, files = contents(person)
        paths = folders + _walk_files(files)
        if len(frames := frames_among(files)) >= LEAST_FRAMES and frames[0] not in paths:
            paths.append(person)  # their only walk, with no folder of its own
        walks += [_walk(path, Path(person).name) for path in paths]
    return Table("folders", root, tuple(walks))


def _walk(path: str, subject: str) -> Walk:
    name = Path(path).stem if is_a(path, IMAGES + VIDEOS + PICKLES) else Path(path).name
    match = _VIEW_AND_SEQUENCE.fullmatch(name)
    return Walk(path, subject, match[1], match[2]) if match else Walk(path, subject, "", name)


def _walk_files(files: list[str]) -> list[str]:
    kinds = VIDEOS + PICKLES + (IMAGES if _are_energy_images(files) else ())
    return [file for file in files if is_a(file, kinds)]


def _are_energy_images(files: list[str]) -> bool:
    """Judged from a few of them."""
    images = frames_among(files)
    votes = []
    for image in images[:: len(images) // 5 + 1]:
        try:
            votes.append(masks.is_energy_image(masks.read_grey(image)))
        except Unusable:
            continue
    return sum(votes) > len(votes) / 2
