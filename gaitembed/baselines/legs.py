"""The legs' angles in a side view, and the pendular thigh model (Cunado, Nixon and Carter)."""

from dataclasses import dataclass

import numpy as np

from gaitembed.baselines.cycles import gait_phase, mean_cycle
from gaitembed.baselines.method import Method, frames_of
from gaitembed.walks.table import Clip

# Shares of the frame's height from the top: below the hands to the knee, and from there to the ankle.
THIGHS, SHINS = (0.55, 0.72), (0.72, 0.9)


def leg_angles(frames: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    """(time, 2): radians from the vertical of the lines that fit the band's left and right edges."""
    top, bottom = (round(share * frames.shape[1]) for share in band)
    rows = frames[:, top:bottom]
    # The running maximum's sum is the distance of the outermost edge from the far side, within a pixel.
    left = -np.maximum.accumulate(rows, 2).sum(2, float) / 255
    right = np.maximum.accumulate(rows[..., ::-1], 2).sum(2, float) / 255
    seen = rows.max(2) > 127  # a row that segmentation lost has no edge
    y = np.arange(bottom - top)
    y = seen * (y - (seen @ y / np.maximum(seen.sum(1), 1))[:, None])
    return np.stack([np.arctan2((y * edge).sum(1), (y * y).sum(1)) for edge in (left, right)], 1)


@dataclass
class Thigh(Method):
    """The pendular thigh model (Cunado, Nixon and Carter): the Fourier series of a thigh's angle from the
    side.

    Each harmonic gives its magnitude times its phase. Our angle comes from lines fitted to the silhouette's
    edges, not from evidence gathering in the grey image. A constant is appended, so that unit length keeps
    the signature's size.
    """

    harmonics: int = 5

    def describe(self, clip: Clip) -> np.ndarray:
        frames = frames_of(clip)
        left, right = mean_cycle(leg_angles(frames, THIGHS), gait_phase(frames)).T
        # A silhouette does not say which leg is which: a thigh is the right edge until the legs cross.
        phase = np.arange(len(left)) / len(left)
        angle = np.where(abs(phase - 0.5) > 0.25, right, left)
        series = np.fft.rfft(angle)[: self.harmonics + 1] / len(angle)
        # The 1 keeps the signature's size from being lost when the vector is scaled to unit length.
        return np.append(abs(series) * np.angle(series), 1).astype(np.float32)
