"""The exact ROC curve, and its equal error rate without sorting the impostors' distances."""

from collections.abc import Callable, Iterable

import numpy as np

FALSE_ACCEPT_RATES = 10 ** (np.arange(-100, 1) / 20)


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
    sample = np.sort(sample[~np.isnan(sample)])
    thresholds, true_accepts = _bends(genuine)
    rejects = 1 - true_accepts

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


def roc_curve(genuine: np.ndarray, impostors: Iterable[np.ndarray], impostor_count: int) -> np.ndarray:
    """The share of true accepts at each of `FALSE_ACCEPT_RATES`. NaN at a rate of less than one pair."""
    thresholds, true_accepts = _bends(genuine)
    false_accepts = _count_in_tiles(impostors, thresholds).ravel() / impostor_count
    curve = np.interp(FALSE_ACCEPT_RATES, false_accepts, true_accepts.ravel())
    return np.where(FALSE_ACCEPT_RATES * impostor_count >= 1, curve, np.nan)


def _bends(genuine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curve bends only at genuine distances. Each, and the true accepts just below it and at it."""
    thresholds = np.unique(genuine)
    return thresholds, _count_up_to(np.sort(genuine), thresholds) / len(genuine)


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
