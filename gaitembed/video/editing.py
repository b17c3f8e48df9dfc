"""What an editor leaves in a recording: repeated frames, cuts between shots, and bars around the picture."""

import math
from collections import deque

import cv2
import numpy as np

from gaitembed.video.ranks import median

_RIM = 2  # pixels; recorders leave lines there, which do not shake with the scene
_CAPTIONS = 0.05  # the share of the bars that text may take
_USUAL_SHAPES = (1, 5 / 4, 4 / 3, 3 / 2, 16 / 9)
_LOOK_EVERY = 0.2  # seconds between looks for bars
_LONGEST_REPEAT = 0.22  # seconds
_LONGEST_GAP = 0.5  # seconds without a frame; nobody can be followed across more

_SLIGHT = np.full((2, 3), [[-0.15], [0.15]])  # the range of a change in colour that is no change of scene

type _Depths = tuple[int, int]
type _Bars = tuple[_Depths, _Depths]  # above and below, left and right
_NO_BARS: _Bars = (0, 0), (0, 0)


class Repeats:
    """A video exported at a higher rate than it was filmed at shows each frame several times.

    The walker would seem to stop and leap. A still scene is told from this by having no leaps.
    """

    def __init__(self) -> None:
        self._kept: np.ndarray = np.zeros(0)
        self._time = self._leap = 0.0

    def is_one(self, image: np.ndarray, time: float) -> bool:
        small = cv2.pyrDown(cv2.resize(image, None, fx=0.5, fy=0.5))
        change = cv2.norm(small, self._kept, cv2.NORM_INF) if small.shape == self._kept.shape else 0
        if change < min(12, self._leap / 4) and time - self._time < _LONGEST_REPEAT:
            return True
        self._kept, self._time, self._leap = small, time, change
        return False


class Shots:
    """Takes a recording's pictures in order."""

    def __init__(self) -> None:
        self._time = self._looked = -math.inf
        self._shape: tuple[int, ...] = ()
        self._bars = self._suspected = _NO_BARS
        self._thumbnail = np.zeros((18, 32, 3), np.float32)
        self._black, self._level = False, 0.0
        self._changes = deque([0.0], maxlen=5)

    def take(self, image: np.ndarray, time: float) -> tuple[np.ndarray, bool]:
        """The picture without its bars, and whether a cut comes before it."""
        first, bars = not self._shape, self._bars
        if reshaped := image.shape != self._shape:
            self._bars = _NO_BARS
        cut = self._scene_changes(_inside(image, self._bars)) or reshaped or time - self._time > _LONGEST_GAP
        if cut or time - self._looked >= _LOOK_EVERY:
            # Within a shot, as after a fade, bars count only once they are seen twice.
            seen = _find_bars(image, _NO_BARS if cut else self._bars)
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
        level = median(small)
        was_black, self._black = self._black, level < (8 if self._black else 2)
        before, self._thumbnail = self._thumbnail, small / max(level, 12)
        changed = 1 - cv2.mean(cv2.inRange(self._thumbnail - before, *_SLIGHT))[0] / 255
        # At the dark end of a fade, rounding alone changes much.
        sudden = changed > 0.35 + max(self._changes) and max(level, self._level) > 24
        self._level = level
        self._changes.append(changed)
        return sudden or was_black != self._black


def _inside(image: np.ndarray, bars: _Bars) -> np.ndarray:
    (top, bottom), (left, right) = bars
    return image[top + _RIM : -bottom - _RIM, left + _RIM : -right - _RIM]


def _find_bars(image: np.ndarray, known: _Bars) -> _Bars:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    beside = _bar_depths(cv2.transpose(_between(grey, known[0])), known[1])
    return _bar_depths(_between(grey.T, beside).T, known[0]), beside


def _bar_depths(grey: np.ndarray, known: _Depths) -> _Depths:
    """Of the bars above and below. A bar ends in a straight line, and is blank or blurred."""
    if any(known) and _detail(*_outside(grey, known)) < _CAPTIONS + _detail(_between(grey, known)) / 4:
        return known
    reach = int(0.42 * len(grey)) - _RIM
    steps = np.count_nonzero(_sharp(grey, 0, 2), axis=1) / grey.shape[1]
    # How much more of a row is sharp than of one a little further out, which texture alone does not give.
    lines = [np.maximum(side[4:-1], side[5:]) - side[:-5] for side in (steps[:reach], steps[::-1][:reach])]
    depth = _depth_of(np.minimum(*lines), 0.4)
    if depth and _frame_a_picture(grey, (depth, depth)):
        return depth, depth
    # Only black is so surely no part of the scene that it counts on one side alone.
    top, bottom = (
        depth if depth and np.mean(side[: depth - 3] < 6) > 1 - _CAPTIONS else 0
        for side, depth in zip((grey, grey[::-1]), (_depth_of(line, 0.7) for line in lines), strict=True)
    )
    return top, bottom


def _depth_of(lines: np.ndarray, least: float) -> int:
    """Up to the outermost straight line of at least that length, or 0 without one."""
    first = int(np.argmax(lines > least))
    return first + int(lines[first : first + 3].argmax()) + 6 if lines[first] > least else 0


def _frame_a_picture(grey: np.ndarray, depths: _Depths) -> bool:
    """A plain wall and floor hold no detail either, so blur must frame a sharp picture of a usual shape."""
    bars, picture = _outside(grey, depths), _between(grey, depths)
    if len(picture) < 0.4 * grey.shape[1]:  # it may be a walker, before a plain ground
        return False
    levels = np.vstack(bars)
    if np.mean(np.abs(levels - np.median(levels)) < 3) > 1 - _CAPTIONS:
        return True
    shape = abs(np.log((len(picture) + 3) / grey.shape[1]))
    is_usual = np.abs(np.log(_USUAL_SHAPES) - shape).min() < 0.025
    return is_usual and _detail(picture) > 0.02 + 8 * _detail(*bars)


def _between(grey: np.ndarray, depths: _Depths) -> np.ndarray:
    return grey[depths[0] : len(grey) - depths[1]]


def _outside(grey: np.ndarray, depths: _Depths) -> list[np.ndarray]:
    return [side[: depth - 3] for side, depth in zip((grey, grey[::-1]), depths, strict=True) if depth]


def _detail(*parts: np.ndarray) -> float:
    """The share of pixels on a sharp edge."""
    return float(np.mean([np.mean(_sharp(part, 2, 0) | _sharp(part, 0, 2)) for part in parts]))


def _sharp(grey: np.ndarray, across: int, down: int) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.Sobel(grey, cv2.CV_16S, across, down, ksize=1)) > 6
