"""What an editor leaves in a recording: cuts between shots, and bars around the picture."""

import math
from collections import deque

import cv2
import numpy as np

_RIM = 2  # pixels; recorders leave lines there, which do not shake with the scene
_CAPTIONS = 0.05  # the share of the bars that text may take
_USUAL_SHAPES = (1, 5 / 4, 4 / 3, 3 / 2, 16 / 9)
_LOOK_EVERY = 0.2  # seconds between looks for bars
_LONGEST_GAP = 0.5  # seconds without a frame; nobody can be followed across more


class Shots:
    """Takes a recording's pictures in order."""

    def __init__(self) -> None:
        self._time = self._looked = -math.inf
        self._shape: tuple[int, ...] = ()
        self._bars = self._suspected = (0, 0)
        self._thumbnail = np.zeros((18, 32, 3), np.float32)
        self._black = False
        self._changes = deque([0.0], maxlen=5)

    def take(self, image: np.ndarray, time: float) -> tuple[np.ndarray, bool]:
        """The picture without its bars, and whether a cut comes before it."""
        first, bars = not self._shape, self._bars
        if reshaped := image.shape != self._shape:
            self._bars = (0, 0)
        cut = self._scene_changes(_inside(image, self._bars)) or reshaped or time - self._time > _LONGEST_GAP
        if cut or time - self._looked >= _LOOK_EVERY:
            # Within a shot, as after a fade, bars count only once they are seen twice.
            seen = _find_bars(image, (0, 0) if cut else self._bars)
            if cut or seen == self._suspected:
                self._bars = seen
            self._suspected, self._looked = seen, time
        self._time, self._shape, image = time, image.shape, _inside(image, self._bars)
        if self._bars != bars:
            self._scene_changes(image)
        return image, not first and (cut or self._bars != bars)

    def _scene_changes(self, image: np.ndarray) -> bool:
        """At once, unlike in a pan, and in more than brightness. A fade to or from black counts too."""
        step = len(image) // 100 + 1
        small = cv2.resize(image[::step, ::step], (32, 18), interpolation=cv2.INTER_AREA).astype(np.float32)
        level = float(np.median(small))
        was_black, self._black = self._black, level < (12 if self._black else 6)
        before, self._thumbnail = self._thumbnail, small / max(level, 12)
        changed = float(np.mean(np.abs(self._thumbnail - before).max(2) > 0.15))
        sudden = changed > 0.35 + max(self._changes)
        self._changes.append(changed)
        return sudden or was_black != self._black


def _inside(image: np.ndarray, bars: tuple[int, int]) -> np.ndarray:
    top, left = (bar + _RIM for bar in bars)
    return image[top:-top, left:-left]


def _find_bars(image: np.ndarray, known: tuple[int, int]) -> tuple[int, int]:
    """The depth of the bars above and below, and of those at the sides."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    height, width = grey.shape
    left = _bar_depth(cv2.transpose(grey[known[0] : height - known[0]]), known[1])
    return _bar_depth(grey[:, left : width - left], known[0]), left


def _bar_depth(grey: np.ndarray, known: int) -> int:
    """Of the bars above and below. They are equally deep, straight at the edge, and blank or blurred."""
    if known and _detail(_outside(grey, known)) < _CAPTIONS + _detail(grey[known:-known]) / 4:
        return known
    half = int(0.42 * len(grey))
    steps = np.count_nonzero(_sharp(grey, 0, 2), axis=1) / grey.shape[1]
    # How much more of a row is sharp than of one a little further out, which texture alone does not give.
    rises = [np.maximum(side[4:-1], side[5:]) - side[:-5] for side in (steps[:half], steps[::-1][:half])]
    lines = np.minimum(*rises)
    depth = int(lines.argmax()) + 6
    if lines.max() < 0.4:
        return 0
    bars = _outside(grey, depth)
    if np.mean(np.abs(bars - np.median(bars)) < 3) > 1 - _CAPTIONS:
        return depth
    # A plain wall and floor hold no detail either, so blur must frame a sharp picture of a usual shape.
    shape = np.log((len(grey) - 2 * depth + 3) / grey.shape[1])
    usual = np.abs(np.log(_USUAL_SHAPES) - abs(shape)).min() < 0.025
    return depth if usual and _detail(grey[depth:-depth]) > 0.02 + 8 * _detail(bars) else 0


def _outside(grey: np.ndarray, depth: int) -> np.ndarray:
    return np.vstack([grey[: depth - 3], grey[3 - depth :]])


def _detail(grey: np.ndarray) -> float:
    """The share of pixels on a sharp edge. The seam between two bars is not counted."""
    return float(
        np.mean([np.mean(_sharp(part, 2, 0) | _sharp(part, 0, 2)) for part in np.array_split(grey, 2)])
    )


def _sharp(grey: np.ndarray, across: int, down: int) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.Sobel(grey, cv2.CV_16S, across, down, ksize=1)) > 6
