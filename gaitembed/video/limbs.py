"""What the legs do, read from the masks alone, so that it does not matter how the camera moves."""

from collections.abc import Sequence

import cv2
import numpy as np

from gaitembed.video.detections import Detection

_ROWS, _COLUMNS = 32, 24
_KNEES = 23  # the row where the lower legs begin
_FLICKER = 0.075  # seconds before and after a frame, over which the faults of its mask average out
_STEP, _SLOWEST_STEP, _SLOWEST_STRIDE = 0.55, 0.9, 1.8  # seconds
_SIDE_VIEW = 0.07  # heights by which the legs' spread varies, at least
_REPEATS = 0.75  # how unlike the legs are a stride later, against how unlike they become in between


def thumbnails(detections: Sequence[Detection]) -> np.ndarray:
    """(frames, 32, 24) in 0..1: each mask at one height, centred on its trunk."""
    frames = np.zeros((len(detections), _ROWS, _COLUMNS), np.float32)
    for frame, detection in zip(frames, detections, strict=True):
        mask = detection.mask
        trunk = mask[: len(mask) // 2].sum(0) + 1e-3
        zoom, middle = 4 * _ROWS / len(mask), np.average(np.arange(len(trunk)), weights=trunk)
        warp = np.array([[zoom, 0, 2 * _COLUMNS - 0.5 - zoom * middle], [0, zoom, (zoom - 1) / 2]])
        large = cv2.warpAffine(mask, warp, (4 * _COLUMNS, 4 * _ROWS))
        frame[:] = cv2.resize(large, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA) / 255
    return frames


def lower_legs(detections: Sequence[Detection], times: np.ndarray) -> np.ndarray:
    """(frames, rows, columns): that part of the thumbnails."""
    near = np.abs(times[:, None] - times) < _FLICKER
    return np.tensordot(near / near.sum(1, keepdims=True), thumbnails(detections)[:, _KNEES:], 1)


def motion(legs: np.ndarray) -> float:
    """Variance over time, for each unit of area: 0.2 walking from the side, 0.08 from the front."""
    return float(legs.var(0).sum() / (legs.mean(0).sum() + 1))


def repeat(legs: np.ndarray, times: np.ndarray) -> bool:
    """Whether they come back to the same shapes, as they do in walking, and not in fidgeting or flicker."""
    interval = np.median(np.diff(times))
    lags = range(1, min(round(_SLOWEST_STRIDE / interval), len(legs) * 3 // 4))
    unlike = np.array([np.square(legs[lag:] - legs[:-lag]).mean() for lag in lags])
    return bool(np.any(unlike < _REPEATS * np.maximum.accumulate(unlike)))


def slow_motion(legs: np.ndarray, times: np.ndarray) -> int:
    """How many times slower than life the video must be, if its steps are too slow for anyone's."""
    columns = legs.sum(1)
    spread = columns @ np.abs(np.arange(_COLUMNS) - _COLUMNS / 2 + 0.5) / (columns.sum(1) + 1e-3) / _ROWS
    narrow, wide = np.quantile(spread, [0.1, 0.9])
    changes = times[_reversals(spread, (wide - narrow) / 4)]  # at an angle, every other step is shallow
    if wide - narrow < _SIDE_VIEW or len(changes) < 3:
        return 1
    steps = changes[2:] - changes[:-2]
    # A missed step makes one interval long. Slow motion makes them all so.
    return round(float(np.median(steps)) / _STEP) if np.quantile(steps, 0.2) > _SLOWEST_STEP else 1


def _reversals(values: np.ndarray, least: float) -> list[int]:
    """The peaks and troughs from which the values turn back by at least that much, after the first."""
    found, extreme, sign = [], 0, 1
    for place, value in enumerate(values):
        if sign * (value - values[extreme]) > 0:
            extreme = place
        elif sign * (values[extreme] - value) > least:
            found.append(extreme)
            extreme, sign = place, -sign
    return found[1:]
