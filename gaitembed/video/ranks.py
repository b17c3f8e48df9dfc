"""Medians and quantiles of the small samples taken from every frame, where NumPy's are mostly overhead."""

import numpy as np


def quantile(values: np.ndarray, share: float) -> float:
    """As `np.quantile`, of all the values."""
    place = share * (values.size - 1)
    # Bytes are sorted by counting, and floats by vector instructions.
    ranked = np.sort(values, axis=None, stable=values.dtype == np.uint8)
    below, above = float(ranked[int(place)]), float(ranked[min(int(place) + 1, values.size - 1)])
    return below + (above - below) * (place % 1)


def median(values: np.ndarray) -> float:
    return quantile(values, 0.5)
