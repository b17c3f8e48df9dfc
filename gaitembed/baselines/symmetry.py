"""Gait by symmetry (Hayfron-Acquah, Nixon and Carter)."""

from dataclasses import dataclass

import numpy as np

from gaitembed.baselines.contours import contours_of
from gaitembed.baselines.cycles import whole_cycles
from gaitembed.baselines.method import Method, frames_of, unit
from gaitembed.walks.table import Clip

_SIDE = 64
_EDGE_POINTS = 128


def symmetry_map(frames: np.ndarray, reach: float) -> np.ndarray:
    """(64, 64): every pair of a frame's edge points votes at its midpoint. The mean over the frames.

    The vote is (1 - cos(a + b - 2c))(1 - cos(a - b)), for gradients at angles a and b joined by a line at
    angle c: largest where they mirror each other and are opposed. It fades with their distance.
    """
    points = contours_of(frames, _EDGE_POINTS).astype(np.complex64)
    gradients = np.angle(1j * (np.roll(points, -1, 1) - np.roll(points, 1, 1)))
    first, second = np.triu_indices(_EDGE_POINTS, 1)
    a, b, line = gradients[:, first], gradients[:, second], points[:, first] - points[:, second]
    votes = (1 - np.cos(a + b - 2 * np.angle(line))) * (1 - np.cos(a - b))
    votes *= np.exp(-((abs(line) / reach) ** 2) / 2)
    middles = (points[:, first] + points[:, second]) * (_SIDE / 2)
    cells = middles.imag.astype(int) * _SIDE + middles.real.astype(int)
    return np.bincount(cells.ravel(), votes.ravel(), _SIDE**2).reshape(_SIDE, _SIDE) / len(frames)


@dataclass
class Symmetry(Method):
    """The low Fourier coefficients of a walk's symmetry map (Hayfron-Acquah, Nixon and Carter).

    Our edges are 128 points of the outer contour, of equal strength, and the coefficients keep their phase.
    """

    reach: float = 0.2
    """In frame heights."""
    radius: int = 16
    """The highest frequency that is kept, in waves over the frame's height."""

    def describe(self, clip: Clip) -> np.ndarray:
        spectrum = np.fft.rfft2(symmetry_map(whole_cycles(frames_of(clip)), self.reach))
        frequency = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE)) * _SIDE
        return unit(spectrum[frequency <= self.radius].view(float)).astype(np.float32)
