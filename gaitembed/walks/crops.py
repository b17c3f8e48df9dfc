"""Masks that were cropped to the walker's box, and then perhaps padded, resized or stretched."""

from collections.abc import Sequence

import cv2
import numpy as np

STRETCHED = "the crops were stretched to one shape, so the walker's build is lost"

_USUAL_AREA = 0.18  # of a silhouette, over the square of its height


def follow_the_walker(boxes: np.ndarray, canvases: set[tuple[int, ...]]) -> bool:
    """Does the picture move with the walker's box? `boxes` holds the left, top, width and height in each."""
    if len(canvases) > 1:
        return True
    height = np.median(boxes[:, 3])
    across, down = (_is_pinned(boxes[:, axis], boxes[:, axis + 2], height) for axis in (0, 1))
    if across and down:
        return True
    # A detector's boxes are not tight, but they shake the walker as no step does.
    if len(boxes) < 8 or height < 0.6 * next(iter(canvases))[0]:
        return False
    ends = np.column_stack([boxes[:, 1], boxes[:, 1] + boxes[:, 3]])
    return bool(np.median(np.abs(np.diff(ends, 2, axis=0)), axis=0).min() > 0.02 * height)


def are_centred_by_box(masks: Sequence[np.ndarray]) -> bool:
    """Aligned frames are centred by their mass, so their box swings with the legs. A crop's does not."""
    boxes = np.array([cv2.boundingRect(mask) for mask in masks])
    width = masks[0].shape[1]
    left_heavier = [mask[:, : width // 2].sum() / mask.sum() for mask in masks]
    margins = boxes[:, 0] - (width - boxes[:, 0] - boxes[:, 2])
    return bool(np.mean(np.abs(margins) <= 2) > 0.9 and np.ptp(left_heavier) > 0.2)


def are_stretched(masks: Sequence[np.ndarray]) -> bool:
    """Does the walker fill the picture's width, whether the legs are together or apart?"""
    shown = [mask for mask in masks if mask.any()]
    if len(shown) < 4 or len({mask.shape for mask in shown}) > 1:
        return False
    sizes = np.array([cv2.boundingRect(mask)[2:] for mask in shown])
    if (sizes < 0.7 * np.array(shown[0].shape[::-1])).any():
        return False
    return bool(np.ptp(sizes[:, 0]) <= 2 or (sizes[:, 0] / sizes[:, 1]).min() > 0.5)


def unstretched(mask: np.ndarray) -> np.ndarray:
    """At the width that gives it a usual area, which hardly changes along a stride."""
    area, rows = cv2.countNonZero(cv2.compare(mask, np.array(127), cv2.CMP_GT)), cv2.boundingRect(mask)[3]
    scale = np.clip(_USUAL_AREA * rows**2 / max(area, 1), 0.15, 2)
    width = max(round(mask.shape[1] * scale), 1)
    return np.pad(cv2.resize(mask, (width, len(mask)), interpolation=cv2.INTER_AREA), 2)


def _is_pinned(starts: np.ndarray, sizes: np.ndarray, height: float) -> bool:
    """Does the box's start, middle or end stay in one place?"""
    return min(np.std(starts + share * sizes) for share in (0, 0.5, 1)) < 0.3 + 0.002 * height
