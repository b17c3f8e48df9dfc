"""The smooth path of a walker's top, bottom and centre, which a lost head or a shadow does not disturb."""

import cv2
import numpy as np

# Faults mostly take pixels away, so the top follows the higher frames and the bottom the lower.
_QUANTILES = np.array([0.25, 0.65, 0.5])
_TOLERANCE = np.array([0.035, 0.06, 0.06])  # of the height; a frame further from the trend is faulty
_LONGEST_FIT = 150  # frames that one cubic can follow
_SMOOTHING = 6.0  # frames; removes the bob of a step from the path, and so leaves it in the picture


def steady(times: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(frames,) and (frames, 3) of top, bottom and centre -> (frames, 3)."""
    parts = np.array_split(np.arange(len(times)), -(-len(times) // _LONGEST_FIT))
    return np.concatenate([_steady_part(times[part], places[part]) for part in parts])


def _steady_part(times: np.ndarray, places: np.ndarray) -> np.ndarray:
    if len(times) < 8:
        return places
    trend = _quantile_fit(times, places, degree=3 if len(times) >= 40 else 2)
    heights = trend[:, 1:2] - trend[:, :1]
    residuals = places - trend
    sound = np.abs(residuals) < _TOLERANCE * heights
    # Shuffled frames, a jumping crop or a turn follow no trend: each frame then speaks for itself.
    if sound.mean(0).min() < 0.5 or heights.min() < 0.5 * (places[:, 1] - places[:, 0]).min():
        return places
    sums = cv2.GaussianBlur(np.hstack([residuals * sound, sound]), (1, 0), 0, sigmaY=_SMOOTHING)
    return trend + sums[:, :3] / (sums[:, 3:] + 0.05)


def _quantile_fit(times: np.ndarray, places: np.ndarray, degree: int) -> np.ndarray:
    """Polynomial quantile regression of each column, by iteratively reweighted least squares."""
    basis = np.vander(np.interp(times, times[[0, -1]], (-1, 1)), degree + 1)
    weights = np.ones_like(places)
    for _ in range(12):
        weighted = basis.T * weights.T[:, None]
        trend = basis @ np.linalg.solve(weighted @ basis, weighted @ places.T[..., None])[..., 0].T
        residuals = places - trend
        weights = np.where(residuals > 0, _QUANTILES, 1 - _QUANTILES) / np.maximum(np.abs(residuals), 0.5)
    return trend
