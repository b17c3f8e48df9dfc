"""Taking out the shake that the scene is too plain to reveal, by the walker's own body."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gaitembed.video.detections import Detection
from gaitembed.walks.faults import LEAST_FRAMES

_JOLTS = 0.004  # of the height; more than this, in head and feet alike, is the camera's
_STEP, _INSTANT = 0.4, 0.04  # seconds


def steadied(detections: Sequence[Detection]) -> list[Detection]:
    """If the picture still shakes, the feet are kept on the ground, which leaves the head its own bob."""
    sound = [place for place, each in enumerate(detections) if not each.fault]
    result = list(detections)
    if len(sound) < LEAST_FRAMES:
        return result
    times = np.array([detections[place].time for place in sound])
    middle, top, bottom = np.array([_anchors(detections[place]) for place in sound]).T
    head, feet = (_jolts(times, level) for level in (top, bottom))
    # A faulty mask moves only one of the two, and a quantile ignores the few that move both.
    together = np.minimum(np.abs(head), np.abs(feet)) * np.sign(head * feet)
    height, shake = np.median(bottom - top), np.array([detections[place].shake for place in sound])
    jolts = np.quantile(together, 0.7) + np.median(np.abs(_jolts(times, shake[:, 1]))) / 2  # a part is missed
    if jolts < _JOLTS * height:
        return result
    grounded = top + _smoothed(times, bottom, _STEP) - bottom
    moves = np.column_stack(
        [_smoothed(times, middle, _STEP) - middle, _smoothed(times, grounded, _INSTANT) - top]
    )
    for place, move in zip(sound, moves, strict=True):
        result[place] = replace(result[place], shake=result[place].shake + move)
    return result


def _anchors(detection: Detection) -> tuple[float, float, float]:
    """The middle of the trunk, the crown and the soles."""
    box, trunk = detection.steady_box, detection.mask[: len(detection.mask) // 2 + 1].sum(0) + 1e-3
    return (
        box.left + box.width * np.average(np.arange(len(trunk)) + 0.5, weights=trunk) / len(trunk),
        box.top,
        box.bottom,
    )


def _jolts(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How far each lies off the line between its neighbours."""
    share = (times[1:-1] - times[:-2]) / (times[2:] - times[:-2])
    return values[1:-1] - values[:-2] - share * (values[2:] - values[:-2])


def _smoothed(times: np.ndarray, values: np.ndarray, seconds: float) -> np.ndarray:
    """By a straight line through the neighbours of each, so that the ends are not pulled in."""
    lags = times - times[:, None]
    weights = np.exp(-0.5 * (lags / seconds) ** 2)
    weights *= (
        (weights * lags**2).sum(1, keepdims=True) + 1e-9 - lags * (weights * lags).sum(1, keepdims=True)
    )
    return weights @ values / weights.sum(1)
