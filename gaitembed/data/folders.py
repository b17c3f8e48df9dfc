"""One's own folders: `<person>/<walk>/<frames>`, perhaps with `<camera>` in between, or any part of that."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from gaitembed.console import note
from gaitembed.data.archives import is_archive, unpacking_advice
from gaitembed.data.decoding import files_of
from gaitembed.data.pickles import silhouettes_among
from gaitembed.datasets import named_walk
from gaitembed.errors import GaitError
from gaitembed.listing import (
    ARRAYS,
    DOCUMENTS,
    FRAMES,
    IMAGES,
    PICKLES,
    STACKS,
    VIDEOS,
    contents,
    frames_among,
    is_a,
    natural,
    refuse_loop,
    spread,
)
from gaitembed.walks import images, masks
from gaitembed.walks.faults import LEAST_FRAMES
from gaitembed.walks.table import Recording, Row, Table, Walk
from gaitembed.wording import counted, listed

_VIEW_AND_SEQUENCE = re.compile(r"view(\d+)[-_](.+)")
_ANGLE = re.compile(r"(?:view[-_ ]?)(\d+)|(\d{3})")
_WALK_NAME = re.compile(
    r"(view|walk|seq|sequence|take|pass|trial|run|clip|video|rec|recording|session|day)[-_ ]?\d.*"
    r"|(nm|bg|cl|normal|coat|jacket|bag|backpack|carry(ing)?|fast|slow|indoors?|outdoors?|day|night)[-_ ]?\d*"
    r"|(00|45|90)_\d|20\d\d-\d\d-\d\d.*|(mon|tues|wednes|thurs|fri|satur|sun)day",
    re.IGNORECASE,
)
_CAMERA_NAME = re.compile(
    r"(cam|camera|camid|channel|angle)[-_ ]?\d.*|(front(al)?|side|back|rear|left|right)[-_ ]?\d*",
    re.IGNORECASE,
)
_PART_NAME = re.compile(
    r"train(ing)?|test(ing)?|val(id|idation)?|(gallery|probes?|query|queries)[-_ ]?\d*", re.IGNORECASE
)
_NOT_PEOPLE = (_WALK_NAME, _CAMERA_NAME, _PART_NAME)
_MOST_INSPECTED = 64  # folders of walks; of more than this, a sample speaks for all


def walk_holding(file: Path) -> Path:
    """A frame belongs to its folder. A video, a stack of masks or a GEI is a walk by itself."""
    return file if str(file) in _whole_files(contents(file.parent)[1]) else file.parent


def is_one_of_several(file: Path) -> bool:
    return len(_whole_files(contents(file.parent)[1])) > 1


def have_cameras(root: Path) -> bool:
    """Are three levels `<person>/<camera>/<walk>`, as against `<collection>/<person>/<walk>`?"""
    people = contents(root)[0]
    if _all_named(people, _PART_NAME):
        return False
    middle = [Path(inner).name for person in spread(people, 8) for inner in contents(person)[0]]
    return _all_named(middle, _CAMERA_NAME, _WALK_NAME) or max(Counter(middle).values(), default=0) > 1


def advice_on(unread: list[str]) -> str:
    """What to do about files that gave no walk."""
    broken = [file for file in unread if not Path(file).exists()]
    links = f"Repair the links that lead nowhere: {listed(broken)}."
    formats = (
        "Convert video with `ffmpeg -i FILE new.mp4`, photographs to JPEG, and masks to PNG or .npy files."
    )
    return " ".join([links] * bool(broken) + [formats] * (len(broken) < len(unread)))


def rows_at(walks: list[Walk]) -> list[Row]:
    """The same, with each video or folder of photographs as a recording."""
    plain = _are_plain([walk.path for walk in walks if not is_a(walk.path, VIDEOS)])
    return [
        Recording.of(walk) if is_a(walk.path, VIDEOS) or (not plain and _is_footage(walk.path)) else walk
        for walk in walks
    ]


def read_one_walk(path: Path, file: Path) -> Table:
    layout, walk = named_walk(str(path), file) or ("folders", _walk(str(path)))
    return Table(layout, path, tuple(rows_at([walk])))


def read_one_level(folder: Path) -> Table:
    """These may be one person's walks, or one walk of each person. Only their names can tell."""
    subfolders, files = contents(folder)
    paths = subfolders + _whole_files(files)
    subject = folder.name if _all_named(paths, _WALK_NAME) else ""
    walks = []
    for path in paths:
        refuse_loop(path)
        published = None if Path(path).is_dir() else named_walk(path, Path(path))
        walks.append(published[1] if published else _walk(path, subject))
    _name_unread(files, walks)
    return Table("folders", folder, tuple(rows_at(walks)))


def read_people(root: Path) -> Table:
    people, unread = contents(root)
    inside = {person: contents(refuse_loop(person)) for person in people}
    subfolders = [refuse_loop(folder) for folders, _ in inside.values() for folder in folders]
    plain, walks, absent = _are_plain(subfolders), list[Walk](), []
    for person, (folders, files) in inside.items():
        name, whole = Path(person).name, _whole_files(files)
        own = [
            walk for each in folders for walk in ([_walk(each, name)] if plain else _in(each, name, unread))
        ]
        own += [_walk(file, name) for file in whole]
        if _are_one_walk(files, whole):
            own.append(_walk(person, name))  # their only walk, with no folder of its own
        walks += own
        unread += files
        absent += [] if own else [person]
    names = {walk.subject for walk in walks}
    if sum(_all_named([name], *_NOT_PEOPLE) for name in names) > len(names) / 2:
        walks = _relabelled(root, walks)
    views, sequences = {walk.view for walk in walks}, {walk.sequence for walk in walks}
    if all(views) and _are_angles(sequences) and not (_are_angles(views) or _all_named(views, _CAMERA_NAME)):
        note(f"Reading {root} as <person>/<walk>/<angle>, at {listed(sorted(sequences, key=int))} degrees.")
        walks = [replace(walk, view=walk.sequence, sequence=walk.view) for walk in walks]
    _name_unread(unread, walks)
    if absent:
        note(f"Found no walk in {listed(absent)}.")
    return Table("folders", root, tuple(rows_at(walks)))


def _in(folder: str, subject: str, unread: list[str]) -> list[Walk]:
    """A person's subfolder is one walk, or a camera's walks."""
    try:
        subfolders, files = contents(folder)
    except PermissionError:  # reading reports it
        return [_walk(folder, subject)]
    whole = _whole_files(files)
    if _are_one_walk(files, whole) or not (whole or subfolders):
        return [_walk(folder, subject)]
    unread += files
    middle, walks = Path(folder).name, []
    for path in (*map(refuse_loop, subfolders), *whole):
        walk = _walk(path, subject)
        camera, sequence = middle, walk.sequence
        if _WALK_NAME.fullmatch(middle) and not _ANGLE.fullmatch(middle):  # <walk>/<camera>, or <day>/<walk>
            is_camera = _ANGLE.fullmatch(sequence) or _CAMERA_NAME.fullmatch(sequence)
            camera, sequence = (sequence, middle) if is_camera else ("", f"{middle}/{sequence}")
        angle = _ANGLE.fullmatch(camera)
        walks.append(replace(walk, view=walk.view or (angle and angle[1]) or camera, sequence=sequence))
    return walks


def _relabelled(root: Path, walks: list[Walk]) -> list[Walk]:
    """The folders in `root` are named like walks or cameras, so they are not people."""
    folders = contents(root)[0]
    is_certain = _all_named({walk.subject for walk in walks}, *_NOT_PEOPLE)
    if is_certain and _all_named([walk.path for walk in walks], _WALK_NAME, _CAMERA_NAME):
        note(f"Reading {root} as one person's walks, since its folders are named like walks or cameras.")
        return [walk for folder in folders for walk in _in(folder, root.name, [])]
    found = (
        f"the folders in {root} are named like walks or cameras, not people, "
        f"as in {Path(walks[0].path).relative_to(root)}"
    )
    # People's names come back in each walk's folder. Short ones may as well be the numbers of walks.
    names = Counter(walk.sequence for walk in walks if Path(walk.path).parent.parent == root)
    are_people = names.total() == len(walks) > len(names) and min(map(len, names)) > 2
    if not are_people or not _all_named(folders, _WALK_NAME, _CAMERA_NAME):
        raise GaitError(f"{found}. Arrange them as <person>/<walk>/<frames>, or list them in a manifest.")
    note(f"Reading <walk>/<person>, since {found}. The people are {listed(list(names))}.")
    swapped = []
    for walk in walks:
        above = _walk(str(Path(walk.path).parent))
        view = above.sequence if _CAMERA_NAME.fullmatch(above.sequence) else above.view
        swapped.append(Walk(walk.path, walk.sequence, view, above.sequence))
    return sorted(swapped, key=lambda walk: natural(walk.subject))


def _are_angles(names: set[str]) -> bool:
    """Walks are counted one by one, and cameras stand many degrees apart."""
    if not all(re.fullmatch("[0-9]{1,3}", name) for name in names) or names <= {"0", "00"}:
        return False
    degrees = sorted({0, *map(int, names)})
    return degrees[-1] <= 360 and all(second - first >= 10 for first, second in pairwise(degrees))


def _walk(path: str, subject: str = "") -> Walk:
    name = Path(path).stem if is_a(path, FRAMES + VIDEOS + PICKLES) else Path(path).name
    match = _VIEW_AND_SEQUENCE.fullmatch(name)
    return Walk(path, subject, match[1], match[2]) if match else Walk(path, subject, "", name)


def _whole_files(files: list[str]) -> list[str]:
    """Those that are each a walk or a recording."""
    frames, pickles = frames_among(files), [file for file in files if is_a(file, PICKLES)]
    if len({"sil" in Path(file).name.lower() for file in pickles}) > 1:  # modalities of one walk
        pickles = [silhouettes_among(pickles)]
    whole = {*pickles, *(file for file in files if is_a(file, VIDEOS))}
    if frames and masks.are_energy_images(frames):
        whole.update(frames)
    for suffix in STACKS:
        stackable = [file for file in files if is_a(file, (suffix,))]
        if any(map(images.holds_many, spread(stackable, 3))):
            whole.update(stackable)
    return [file for file in files if file in whole]


def _are_one_walk(files: list[str], whole: list[str]) -> bool:
    frames = frames_among(files)
    return len(frames) >= LEAST_FRAMES and frames[0] not in whole


def _are_plain(paths: list[str]) -> bool:
    """Are these many folders, each of one walk's masks? Opening them all would take too long."""

    def is_plain(path: str) -> bool:
        is_one = not Path(path).is_dir() or _in(path, "", []) == [_walk(path)]
        return is_one and not _is_footage(path)

    return len(paths) > _MOST_INSPECTED and all(map(is_plain, spread(paths, 8)))


def _is_footage(path: str) -> bool:
    try:
        files = files_of(Walk(path))
    except PermissionError:  # reading reports it
        return False
    return bool(files) and masks.is_footage(files)


def _all_named(paths: Iterable[str], *patterns: re.Pattern[str]) -> bool:
    stems = [Path(path).stem for path in paths]
    return bool(stems) and all(any(pattern.fullmatch(stem) for pattern in patterns) for stem in stems)


def _name_unread(files: list[str], walks: list[Walk]) -> None:
    """Nobody may be left out in silence. A loose picture or document is no walk."""
    read = {walk.path for walk in walks}
    unread = [
        file
        for file in files
        if not is_a(file, DOCUMENTS + IMAGES + ARRAYS + PICKLES)
        and read.isdisjoint([file, str(Path(file).parent)])
    ]
    loose = [file for file in unread if is_a(file, VIDEOS)]
    if loose:
        note(f"Left out {counted(len(loose), 'video')} in no person's folder: {listed(loose)}.")
    if advice := unpacking_advice(unread):
        note(f"Some walks may be missing: found {advice}")
    if unknown := [file for file in unread if file not in loose and not is_archive(file)]:
        note(
            f"Left out {counted(len(unknown), 'file')} of a kind that is not read: {listed(unknown)}. "
            f"{advice_on(unknown)}"
        )
