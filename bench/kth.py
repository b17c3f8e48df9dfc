"""KTH's walks with their pictures and joints. No store keeps those, so they have a cache of their own."""

import argparse
from pathlib import Path

import numpy as np
from real import Walks, labels

from gaitembed.data.reader import read_clips
from gaitembed.files import atomic_write
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk, energy_of

NAME = "kth-walking"
_FIELDS = "frames", "pictures", "joints"


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("runs/kth"), help="keeps what the videos hold")
    return parser


def clips_of(video: Path, cache: Path) -> list[Clip]:
    path = cache / f"{video.parent.name}-{video.stem}.npz"
    if not path.exists():
        clips = read_clips(video, Preprocessing(), extras=frozenset({"pictures", "joints"}))
        with atomic_write(path) as file:
            np.savez(file, *(getattr(clip, field) for clip in clips for field in _FIELDS))
    with np.load(path) as file:
        arrays = list(file.values())
    walks = (arrays[first : first + len(_FIELDS)] for first in range(0, len(arrays), len(_FIELDS)))
    return [Clip(Walk(str(video)), energy_of(fields[0]), *fields) for fields in walks]


def read(data: Path, cache: Path) -> Walks:
    clips = [clip for video in sorted((data / NAME).glob("*/d?.*")) for clip in clips_of(video, cache)]
    return Walks(clips, *np.array([labels(NAME, clip) for clip in clips]).T)
