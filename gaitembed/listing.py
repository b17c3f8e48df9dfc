"""What a folder holds, in the order that a person would count it, without the clutter."""

import os
import re
from collections import Counter

# Formats that we do not decode are listed too, so that they can be refused by name.
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pbm", ".webp", ".gif")
VIDEOS = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".flv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".asf"),
)
PICKLES = (".pkl",)

_CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found", "System Volume Information")
_NUMBER = re.compile(r"([0-9]+)")


def is_a(name: str, kind: tuple[str, ...]) -> bool:
    return name.lower().endswith(kind)


def natural(name: str) -> str:
    """A sort key that puts 2 before 10."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), name) + "\0" + name


def contents(folder: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """The paths of the visible subfolders, and of the visible files."""
    with os.scandir(folder) as scan:
        entries = sorted((e for e in scan if not e.name.startswith(_CLUTTER)), key=lambda e: natural(e.name))
    return [e.path for e in entries if e.is_dir()], [e.path for e in entries if not e.is_dir()]


def frames_among(files: list[str]) -> list[str]:
    """Where most images are numbered alike, the others (a preview, an energy image) are not frames."""
    images = [file for file in files if is_a(file, IMAGES)]
    styles = [_NUMBER.sub("0", _stem(image)) for image in images]
    for usual, count in Counter(styles).most_common(1):
        if count > len(images) / 2:
            return [image for image, style in zip(images, styles, strict=True) if style == usual]
    return images


def frame_number(path: str) -> int:
    """The last number in the file's name, or -1."""
    numbers = _NUMBER.findall(_stem(path))
    return int(numbers[-1]) if numbers else -1


def _stem(path: str) -> str:
    return path.rpartition(os.sep)[2].rpartition(".")[0]
