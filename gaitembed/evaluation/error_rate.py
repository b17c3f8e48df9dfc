"""The exact equal error rate, without sorting the impostors' distances."""

from collections.abc import Callable, Iterable

import numpy as np


def equal_error_rate(
    genuine: np.ndarray,
    impostors: Callable[[], Iterable[np.ndarray]],
    impostor_count: int,
    sample: np.ndarray,
) -> float:
    """Where the ROC curve, its points joined by straight lines, has as many false accepts as rejects.

    `impostors()` yields tiles of distances, with NaN for every other pair. `sample` is drawn from the
    tiles and tells where to look first: it affects the time, never the result.
    """
    genuine, sample = np.sort(genuine), np.sort(sample[~np.isnan(sample)])
    # The curve bends only at genuine distances. It has a point just below each, and one at it.
    thresholds = np.unique(genuine)
    rejects = 1 - _count_up_to(genuine, thresholds) / len(genuine)

    drawn = max(len(sample), 1)
    likely_gaps = _count_up_to(sample, thresholds) / drawn - rejects
    margin = 2 / drawn**0.5  # four standard errors, at the least
    first = max(int(likely_gaps[:, 0].searchsorted(-margin)) - 1, 0)
    stop = int(likely_gaps[:, 1].searchsorted(margin)) + 1

    for window in (slice(first, stop), slice(None)):
        accepts = _count_in_tiles(impostors(), thresholds[window]).ravel() / impostor_count
        gaps = accepts - rejects[window].ravel()
        if (first == 0 or gaps[0] <= 0) and (stop >= len(thresholds) or gaps[-1] >= 0):
            break  # the crossing is not outside the window
    return float(np.interp(0, np.r_[-1, gaps, 1], np.r_[0, accepts, 1]))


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
