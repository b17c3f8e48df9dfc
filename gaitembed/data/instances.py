"""Masks saved as one file for each person in each frame, such as 0001_0.png or person2_0001.png."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gaitembed.listing import natural
from gaitembed.walks import faults, masks
from gaitembed.walks.faults import Unusable

MIXED = faults.reason(
    "the masks show several people, who cannot be followed apart",
    "Save each person's masks in a folder of their own.",
)

_NAMED = re.compile(r"(?<![a-z])(?:person|id|obj|object|track|inst|instance)[-_]?(\d+)", re.IGNORECASE)
_LAST_DIGIT = re.compile(r"(?<=\d)[-_](\d)$")
_MOST_UNNAMED = 5  # more values than this in a last digit are tenths of a second


class Instances(Sequence[np.ndarray]):
    """Each frame as one image, with a label for each file that belongs to it."""

    def __init__(self, frames: list[dict[int, str]]) -> None:
        self._frames = frames

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, place: Any) -> Any:
        parts = {label: masks.read_mask(file) > 127 for label, file in self._frames[place].items()}
        if len({part.shape for part in parts.values()}) > 1:
            raise Unusable(MIXED, "they are crops")
        return np.maximum.reduce([part * np.int32(label) for label, part in parts.items()])


def by_frame(files: Sequence[str]) -> Sequence[str] | Instances:
    """The files as they are, unless their names show that several belong to one frame."""
    pattern = _NAMED if _NAMED.search(Path(files[0]).stem) else _LAST_DIGIT
    frames, labels = defaultdict[str, dict[int, str]](dict), dict[str, int]()
    for file in files:
        if not (match := pattern.search(stem := Path(file).stem)):
            return files
        frame = stem[: match.start(1)] + stem[match.end(1) :]
        frames[frame][labels.setdefault(match[1], len(labels) + 1)] = file
    too_many = pattern is _LAST_DIGIT and len(labels) > _MOST_UNNAMED
    if len(labels) < 2 or too_many or len(frames) < faults.LEAST_FRAMES:
        return files
    return Instances([frames[frame] for frame in sorted(frames, key=natural)])
