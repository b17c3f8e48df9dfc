"""Whether aligned masks show a whole person walking.

Real masks are often broken, so a walk is refused only for what faults of segmentation do not cause. Nothing
here depends on the order of the frames. Lengths are in the walker's heights.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from gaitembed.walks import faults
from gaitembed.walks.faults import Unusable

_WHOLE_PERSON = "Check that the masks show one whole person, upright."
TOO_SMALL = faults.reason("the walker is too small", "Film from closer, or at a higher resolution.")
LEGS_HIDDEN = faults.reason("the legs are hidden", "Give a walk that shows the whole body, down to the feet.")
STILL = faults.reason("no walking person: the legs do not move", "Give a few steps of walking.")
TOO_WIDE = faults.reason("no walking person: the shape is too wide", _WHOLE_PERSON)
NO_BODY = faults.reason("no walking person: the shape is hollow or scattered", _WHOLE_PERSON)
NO_HEAD = faults.reason("no walking person: the shape has no head and shoulders", _WHOLE_PERSON)

_POOR_HEIGHT = 48  # pixels
_STRIDE_SECONDS = 1.0


@dataclass(frozen=True)
class _Shape:
    """Beside each measure is its range among real walkers."""

    overflow: float
    """How much of the frame's sides is covered, above the knees: under 0.04."""
    solidity: float
    """The share of frames in which the middle of the trunk is there: over 0.4."""
    head: float
    """Its width: up to 0.17."""
    neck: float
    """Its width over that of the shoulders: up to 0.8."""
    notch: float
    """How far the outline sinks in between head and shoulders: 0.07, or 0 under a hood."""
    stump: bool
    """The bottom is broad, and in the same place in every frame."""
    strides: bool
    """At times, two shins are apart."""
    leg_motion: float
    head_motion: float
    """Variance over time for each unit of area. Legs give 0.3 from the side, and 0.02 from the front."""


def check(frames: np.ndarray, frame_rate: float = 25, height: float | None = None) -> str:
    """Judges one walk.

    Args:
        frames: Its aligned masks, (time, height, width) uint8.
        frame_rate: Their frames a second.
        height: The walker's height in the pixels that the masks were made from, if that is known.

    Returns:
        Why it may match poorly, or "" if it is fine.

    Raises:
        Unusable: It is clearly not a whole person walking.
    """
    if height is not None and height < faults.LEAST_WALKER_HEIGHT:
        raise Unusable(TOO_SMALL, f"{height:.0f} pixels tall, and {faults.LEAST_WALKER_HEIGHT} are needed")
    shape, brief = _measure(frames), len(frames) < _STRIDE_SECONDS * frame_rate
    if shape.overflow > 0.3:
        raise Unusable(TOO_WIDE)
    if shape.solidity < (0.3 if shape.neck < 0.65 else 0.42):
        raise Unusable(NO_BODY)
    if shape.stump and shape.head > 0.135 and shape.neck < 0.95 and shape.leg_motion < 0.12:
        raise Unusable(LEGS_HIDDEN)
    if _is_headless(shape):
        raise Unusable(NO_HEAD)
    if shape.leg_motion < (0.005 if brief else min(0.009 + shape.head_motion / 10, 0.02)):
        raise Unusable(STILL)

    if height is not None and height < _POOR_HEIGHT:
        return f"the walker is only {height:.0f} pixels tall"
    if shape.head > 0.26:
        return "something, such as an umbrella, merges with the head"
    if shape.stump:
        return "the feet are hidden, or merge with a shadow"
    if shape.solidity < 0.6 or shape.head_motion > max(0.15, shape.leg_motion / 2):
        return "parts of the body are missing from many masks"
    return "it lasts less than two steps" if brief else ""


def _is_headless(shape: _Shape) -> bool:
    if shape.head > 0.26 and shape.neck > 0.6:
        return True
    if shape.strides and shape.leg_motion > max(0.1, 3 * shape.head_motion):
        return False  # a hood, long hair or a raised hand can hide the neck
    is_blot = shape.notch < 0.012 and shape.solidity > 0.95 and shape.head_motion > shape.leg_motion / 3
    return is_blot or shape.neck > (0.8 if shape.head > 0.15 else 0.92)


def _measure(frames: np.ndarray) -> _Shape:
    frames = frames[:: len(frames) // 200 + 1]
    gei = cv2.resize(frames.mean(0, dtype=np.float32) / 255, (44, 64), interpolation=cv2.INTER_AREA)
    widths = gei.sum(1) / 64
    # Cells of a sixteenth of the height, so that a flickering edge hardly counts as motion.
    cells = cv2.resize(np.concatenate(frames), (11, 16 * len(frames)), interpolation=cv2.INTER_AREA)
    cells = cells.reshape(-1, 16, 11) / np.float32(255)
    variance, area = cells.var(0).sum(1), cells.mean(0).sum(1) + 1e-3
    shins = frames[:, frames.shape[1] * 54 // 64] > 127
    return _Shape(
        overflow=float(gei[:42, [0, -1]].mean()),
        solidity=float(np.sort(gei[13:36, 14:30].mean(0))[-6:].mean()),
        head=float(widths[3:8].mean()),
        neck=float(widths[7:15].min() / (widths[12:28].max() + 1e-3)),
        notch=max(_sag(widths[head:shoulders]) for head in (4, 6) for shoulders in (15, 18, 21)),
        stump=bool(widths[57:61].mean() > 0.26 and np.count_nonzero(gei[58:61] > 0.93) > 18),
        strides=bool(np.mean(np.count_nonzero(shins[:, 1:] > shins[:, :-1], axis=1) > 1) > 0.2),
        leg_motion=float(variance[12:].sum() / area[12:].sum()),
        head_motion=float(variance[:4].sum() / area[:4].sum()),
    )


def _sag(values: np.ndarray) -> float:
    """Below the straight line from the first to the last."""
    return float((np.linspace(values[0], values[-1], len(values)) - values).max())
