"""The exact equal error rate, without sorting the impostors' distances."""

from collections.abc import Iterable

import numpy as np


def equal_error_rate(
    genuine: np.ndarray, impostors: Iterable[np.ndarray], impostor_count: int, sample: np.ndarray
) -> float:
    """Where the ROC curve, its points joined by straight lines, has as many false accepts as rejects.

    `impostors` yields tiles of distances, with NaN for every other pair, and may be read twice.
    `sample` is a few of them. It tells where to look first: it affects the time, never the result.
    """
    genuine = np.sort(genuine)
    # The curve bends only at genuine distances. It has a point just below each, and one at it.
    thresholds = np.unique(genuine)
    rejects = 1 - _count_up_to(genuine, thresholds) / len(genuine)

    def crossing(first: int, stop: int) -> float | None:
        accepts = _count_in_tiles(impostors, thresholds[first:stop]).ravel() / impostor_count
        gaps = accepts - rejects[first:stop].ravel()
        if (first > 0 and gaps[0] > 0) or (stop < len(thresholds) and gaps[-1] < 0):
            return None
        return float(np.interp(0, [-1, *gaps, 1], [0, *accepts, 1]))

    likely_gaps = _count_up_to(np.sort(sample), thresholds) / max(len(sample), 1) - rejects
    margin = 2 / max(len(sample), 1) ** 0.5  # four standard errors, at the least
    first = max(int(np.searchsorted(likely_gaps[:, 0], -margin)) - 1, 0)
    stop = int(np.searchsorted(likely_gaps[:, 1], margin)) + 1
    rate = crossing(first, stop)
    if rate is None:
        rate = crossing(0, len(thresholds))
    assert rate is not None
    return rate


def _count_up_to(ascending: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """(thresholds, 2): how many values are below each threshold, and how many are at most it."""
    return np.stack([ascending.searchsorted(thresholds), ascending.searchsorted(thresholds, "right")], 1)


def _count_in_tiles(tiles: Iterable[np.ndarray], thresholds: np.ndarray) -> np.ndarray:
    """As `_count_up_to`, sorting only the values between the first threshold and the last."""
    counts = np.zeros((len(thresholds), 2), np.int64)
    for tile in tiles:
        values = tile.ravel()
        below = values < thresholds[0]
        between = values[np.flatnonzero((values <= thresholds[-1]) ^ below)]
        counts += np.count_nonzero(below) + _count_up_to(np.sort(between), thresholds)
    return counts
