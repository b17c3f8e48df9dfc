"""What a folder holds, in the order that a person would count it, without the clutter."""

import os
import re
from collections import Counter
from operator import attrgetter
from pathlib import Path
from typing import Any

from gaitembed.errors import GaitError

IMAGES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".avif", ".tga"),
)
ARRAYS = (".npy", ".npz")
# Frames that we do not decode are listed too, so that they can be refused by name.
UNREADABLE = (
    *(".heic", ".heif", ".jxl", ".exr", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
    *(".pt", ".pth", ".mat", ".h5", ".hdf5"),
)
FRAMES = IMAGES + ARRAYS + UNREADABLE
STACKS = (*ARRAYS, ".tif", ".tiff", ".gif", ".png", ".webp")  # may hold one frame, or a whole walk
PICKLES = (".pkl",)
VIDEOS = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".avi", ".mkv", ".webm", ".flv", ".f4v", ".ogv", ".mxf"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".mts", ".m2ts", ".ts", ".wmv", ".asf", ".dv", ".nut"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".dav", ".mjpeg", ".mjpg", ".ivf", ".obu", ".y4m"),
)
# What lies beside walks and is none: notes, lists, and the side files of cameras and tools.
DOCUMENTS = (
    *(".txt", ".md", ".pdf", ".doc", ".docx", ".html", ".tex", ".csv", ".tsv", ".xls", ".xlsx", ".ods"),
    *(".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".ini", ".log", ".db", ".py", ".sh", ".ipynb"),
    *(".srt", ".vtt", ".thm", ".lrv", ".aae", ".xmp", ".gallery", ".safetensors", "license", "readme"),
)

_CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found", "System Volume Information")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_NUMBER = re.compile(r"([0-9]+)")
_DOTTED_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_COUNTS_AFTER_A_DOT = re.compile(r"[0-9]\.[0-9]+0(?![0-9])")  # 1.9 and 1.10; a time would be written 1.1
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_LEAST_SERIES = 10  # so many images that are named alike are no strays


def is_a(name: str, kind: tuple[str, ...]) -> bool:
    return name.lower().endswith(kind)


def natural(name: str) -> str:
    """A sort key that puts 2 before 10."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), name) + "\0" + name


def contents(folder: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """The paths of the visible subfolders, and of the visible files."""
    with os.scandir(folder) as scan:
        entries = sorted((e for e in scan if not e.name.startswith(_CLUTTER)), key=attrgetter("name"))
    if not _are_numbered_alike(names := [entry.name for entry in entries]):
        order = natural if _COUNTS_AFTER_A_DOT.search("/".join(names)) else _by_value
        entries.sort(key=lambda entry: order(entry.name))
    return [e.path for e in entries if e.is_dir()], [e.path for e in entries if not e.is_dir()]


def refuse_loop(folder: str) -> str:
    """Returns `folder`, unless it is a link to a folder that it lies in."""
    if (link := Path(folder)).is_symlink():
        target = link.resolve()
        if any(above.resolve().is_relative_to(target) for above in link.parents):
            raise GaitError(f"{folder} is a link back to {target}, which holds it. Remove the link.")
    return folder


def spread(items: Any, count: int) -> list[Any]:
    """At most `count` of a sequence's items, evenly apart."""
    count = min(count, len(items))
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]


def frames_among(files: list[str]) -> list[str]:
    """Where most images are numbered alike, a few others (a preview, an energy image) are not frames."""
    images = [file for file in files if is_a(file, IMAGES)]
    for kind in (ARRAYS, UNREADABLE) if 3 * len(images) < len(files) else ():
        # Arrays beside as many images are something else about each frame, such as key points.
        if len(others := [file for file in files if is_a(file, kind)]) > 2 * len(images):
            images = others
    if _are_numbered_alike(images) or rival_series(images):
        return images
    styles = [_DOTTED_NUMBER.sub("0", _stem(image)) for image in images]
    for usual, count in Counter(styles).most_common(1):
        if count > len(images) / 2:
            return [image for image, style in zip(images, styles, strict=True) if style == usual]
    return images


def rival_series(frames: list[str]) -> list[list[str]]:
    """The frames of each series, where there are several, as in ann_1.png and bob_1.png."""
    series: dict[str, list[str]] = {}
    for frame in () if _are_numbered_alike(frames) else frames:
        series.setdefault(_NOT_LETTERS.sub("", _stem(frame)), []).append(frame)
    rivals = [own for own in series.values() if len(own) >= _LEAST_SERIES]
    return rivals if len(rivals) > 1 else []


def frame_number(path: str) -> int:
    """The last number in the file's name, or -1."""
    numbers = _NUMBER.findall(_stem(path))
    return int(numbers[-1]) if numbers else -1


def _by_value(name: str) -> str:
    """As `natural`, but 0.12 comes before 0.2."""

    def padded(number: re.Match[str]) -> str:
        whole, _, fraction = number[0].partition(".")
        return number[0] if "." in fraction else f"{whole}.{fraction:0<20}"

    return natural(_DOTTED_NUMBER.sub(padded, name))


def _are_numbered_alike(names: list[str]) -> bool:
    """Do they differ only in their digits, as most frames do? That is quicker to tell than their order."""
    return len(set(os.fsencode("\0".join(names)).translate(_ZEROS).split(b"\0"))) == 1


def _stem(path: str) -> str:
    return path.rpartition(os.sep)[2].rpartition(".")[0]
