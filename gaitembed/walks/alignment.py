"""Scaling and centring a walk's masks, in the field's standard way or robustly."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, compress
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from gaitembed.walks.crops import follow_the_walker
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.trend import steady

BLANK = "blank or nearly blank"
CUT = "cut by the border"

_LEAST_PIXEL_SUM = 10_000  # the field's rule: 39 white pixels or fewer are no walker
_LEAST_HEIGHT = 16
_SMALL_PIECE = 1 / 60  # of the largest piece's area; a hand is about this size
_LARGE_PIECE = 1 / 22  # of the walker's area; a head is about twice this
_PIECE_REACH = 0.08  # of the walker's height
_HEADROOM, _FOOTROOM = 0.02, 0.03  # the head bobs and the feet swing about their steadied levels


class Window(NamedTuple):
    """The part of a mask that an aligned frame shows, in the mask's pixels."""

    left: float
    top: float
    width: float
    height: float


# With the walker's height in each, their windows, and those dropped.
type _Frames = tuple[list[np.ndarray], list[int], dict[int, Window], Counter[str]]


@dataclass(frozen=True)
class Aligned:
    frames: np.ndarray
    """(time, height, width) uint8; time may be 0."""
    dropped: Counter[str]
    """How many masks gave no frame, by reason."""
    height: float
    """The walker's usual height in the masks, in pixels. 0 if no frame is left."""
    windows: dict[int, Window]
    """Of each frame in order, under the place of its mask, from 0."""


def align(masks: Iterable[np.ndarray], preprocessing: Preprocessing) -> Aligned:
    """One walk's uint8 masks (0 background, 255 person), in order and of any size. One is held at a time."""
    method = _standard if preprocessing.alignment == "standard" else _robust
    frames, heights, windows, dropped = method(masks, preprocessing.shape)
    stacked = np.array(frames, np.uint8).reshape(-1, *preprocessing.shape)
    return Aligned(stacked, +dropped, median(heights or [0]), windows)


def picture_in(window: Window, picture: np.ndarray, box: Window, shape: tuple[int, int]) -> np.ndarray:
    """A picture that spans `box` of a mask, cut and scaled as the mask was. Around it is black."""
    size, own = np.array(shape[::-1]), np.array(picture.shape[::-1])
    scale = 2 * size / window[2:]
    zoom = scale * box[2:] / own
    shift = scale * np.subtract(box[:2], window[:2]) + (zoom - 1) / 2
    return _warped(picture, np.column_stack([np.diag(zoom), shift]), shape)


def _running_sums(image: np.ndarray) -> list[int]:
    """Of the columns. A list, since each further call of NumPy's would pass the interpreter lock around."""
    return list(accumulate(cv2.reduce(image, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0].tolist()))


def _median_column(running: list[int]) -> int:
    """The first column where the running sum passes half of the total."""
    return bisect_right(running, running[-1] // 2)


def _standard(masks: Iterable[np.ndarray], shape: tuple[int, int]) -> _Frames:
    """Each frame on its own, with no cleaning, as published results are made."""
    height, width = shape
    frames, heights, windows, dropped = [], [], {}, Counter[str]()
    for time, mask in enumerate(masks):
        left, top, columns, rows = cv2.boundingRect(mask)
        if not rows or cv2.sumElems(mask[top : top + rows, left : left + columns])[0] <= _LEAST_PIXEL_SUM:
            dropped[BLANK] += 1
            continue
        size = max(height * mask.shape[1] // rows, 1), height
        resized = cv2.resize(mask[top : top + rows], size, interpolation=cv2.INTER_CUBIC)
        centre = _median_column(_running_sums(resized))
        if not 0 < centre < resized.shape[1]:
            dropped[BLANK] += 1
            continue
        padded = cv2.copyMakeBorder(resized, 0, 0, width // 2, width // 2, cv2.BORDER_CONSTANT, value=0)
        frames.append(padded[:, centre : centre + width].copy())
        heights.append(rows)
        column = mask.shape[1] / size[0]
        windows[time] = Window((centre - width // 2) * column, top, width * column, rows)
    return frames, heights, windows, dropped


@dataclass(frozen=True, slots=True)
class _Figure:
    """The walker in one mask, without the specks around them."""

    time: int
    pixels: np.ndarray
    left: int
    top: int
    centre: float
    canvas: tuple[int, ...]

    @property
    def touches_side(self) -> bool:
        return self.left == 0 or self.left + self.pixels.shape[1] == self.canvas[1]

    @property
    def touches_end(self) -> bool:
        return self.top == 0 or self.top + self.pixels.shape[0] == self.canvas[0]


def _find_figure(time: int, mask: np.ndarray) -> _Figure | None:
    left, top, columns, rows = cv2.boundingRect(mask)
    if rows < _LEAST_HEIGHT:
        return None
    pixels = cv2.threshold(mask[top : top + rows, left : left + columns], 127, 255, cv2.THRESH_BINARY)[1]
    pieces = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if len(pieces) > 1:
        cv2.drawContours(pixels, _specks(list(pieces)), -1, 0, cv2.FILLED)
    x, y, columns, rows = cv2.boundingRect(pixels)
    if (rows, columns) != pixels.shape:
        pixels, left, top = pixels[y : y + rows, x : x + columns].copy(), left + x, top + y
    if rows < _LEAST_HEIGHT or (running := _running_sums(pixels))[-1] <= _LEAST_PIXEL_SUM:
        return None
    return _Figure(time, pixels, left, top, left + _median_column(running) + 0.5, mask.shape)


def _specks(pieces: list[np.ndarray]) -> list[np.ndarray]:
    """The pieces that are no part of the walker.

    A large piece in line with the largest is a severed head, trunk or leg, however far off. A small
    one counts only close to those, as a hand or a foot is.
    """
    areas = [cv2.contourArea(piece) for piece in pieces]
    largest = max(areas)
    boxes = {i: cv2.boundingRect(pieces[i]) for i, area in enumerate(areas) if area >= _SMALL_PIECE * largest}
    left, _, width, height = boxes[areas.index(largest)]
    reach = _PIECE_REACH * height
    in_line = {
        i: (y, y + h) for i, (x, y, w, h) in boxes.items() if left - reach - w <= x <= left + width + reach
    }
    total = sum(areas[i] for i in in_line)
    large = [span for i, span in in_line.items() if areas[i] >= min(_LARGE_PIECE * total, largest)]
    top, bottom = min(span[0] for span in large), max(span[1] for span in large)
    reach = _PIECE_REACH * (bottom - top)
    kept = {i for i, (first, last) in in_line.items() if last >= top - reach / 2 and first <= bottom + reach}
    return [piece for i, piece in enumerate(pieces) if i not in kept]


def _robust(masks: Iterable[np.ndarray], shape: tuple[int, int]) -> _Frames:
    found = [_find_figure(time, mask) for time, mask in enumerate(masks)]
    seen = [figure for figure in found if figure]
    figures = list(compress(seen, _whole(seen)))
    dropped = Counter({BLANK: len(found) - len(seen), CUT: len(seen) - len(figures)})
    if not figures:
        return [], [], {}, dropped
    places = _steadied(figures).tolist()
    frames = [_resample(figure, place, shape) for figure, place in zip(figures, places, strict=True)]
    windows = {figure.time: _window(place, shape) for figure, place in zip(figures, places, strict=True)}
    return frames, [len(figure.pixels) for figure in figures], windows, dropped


def _steadied(figures: list[_Figure]) -> np.ndarray:
    """The top, bottom and centre by which each figure is placed."""
    times = np.array([figure.time for figure in figures])
    places = np.array([(f.top, f.top + len(f.pixels), f.centre) for f in figures], float)
    boxes = np.array([(f.left, f.top, *f.pixels.shape[::-1]) for f in figures])
    if not follow_the_walker(boxes, {figure.canvas for figure in figures}):
        return steady(times, places)
    # Crops have no common coordinates, but one foot is always on the ground. Above it, the head still bobs.
    ground = places[:, [1, 1, 2]]
    return ground + steady(times, places - ground)


def _whole(figures: list[_Figure]) -> np.ndarray:
    """Which figures the border leaves whole. Where nearly all touch it, the masks are crops, not cuts."""
    sides = np.array([figure.touches_side for figure in figures], bool)
    ends = np.array([figure.touches_end for figure in figures], bool)
    cropped = ends.sum() > 0.75 * len(figures)
    return ~(sides | ends) if not cropped else ~sides | (sides.sum() > 0.5 * len(figures))


def _window(place: list[float], shape: tuple[int, int]) -> Window:
    top, bottom, centre = place
    rows = (bottom - top) / (1 - _HEADROOM - _FOOTROOM)
    columns = rows * shape[1] / shape[0]
    return Window(centre - columns / 2, top - _HEADROOM * rows, columns, rows)


def _resample(figure: _Figure, place: list[float], shape: tuple[int, int]) -> np.ndarray:
    (height, width), (top, bottom, centre) = shape, place
    scale = 2 * height * (1 - _HEADROOM - _FOOTROOM) / (bottom - top)
    shift_x = width - 0.5 - scale * (centre - figure.left - 0.5)
    shift_y = 2 * height * _HEADROOM - 0.5 - scale * (top - figure.top - 0.5)
    return _warped(figure.pixels, np.array([[scale, 0, shift_x], [0, scale, shift_y]]), shape)


def _warped(image: np.ndarray, warp: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """`warp` samples at twice the size. Averaged from there, edges keep their place within a pixel."""
    height, width = shape
    doubled = cv2.warpAffine(image, warp, (2 * width, 2 * height))
    return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)
