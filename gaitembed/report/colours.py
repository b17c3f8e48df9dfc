"""Colour scales: evenly spaced RGB colours, from the least value to the greatest."""

import numpy as np

ACCURACY = np.array([[244, 248, 252], [125, 180, 222], [12, 58, 120]])
# Bright throughout, because it is multiplied with the energy image, which must stay legible.
ATTENTION = np.array([[50, 110, 255], [130, 205, 255], [255, 240, 170], [255, 160, 50], [255, 60, 40]])


def coloured(shares: np.ndarray | float, scale: np.ndarray) -> np.ndarray:
    """(...) in 0..1 -> (..., 3) uint8."""
    channels = [np.interp(shares, np.linspace(0, 1, len(scale)), channel) for channel in scale.T]
    return np.stack(channels, -1).round().astype(np.uint8)
