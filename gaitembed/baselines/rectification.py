"""View rectification (Goffredo, Bouchrika, Carter and Nixon): the legs' angles as if seen from the side."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gaitembed.baselines.cycles import LONGEST_CYCLE, SHORTEST_CYCLE
from gaitembed.baselines.method import Method
from gaitembed.errors import GaitError
from gaitembed.walks.table import Clip, Extras, name_of

# Left and right, among COCO's joints: ears, shoulders, hips, knees and ankles.
_BODY = [[3, 4], [5, 6], [11, 12], [13, 14], [15, 16]]
_HIPS = 2
_LEAST_TRAVEL = 0.3  # heights across the picture; a shorter path shows no direction
_LEAST_DEPTH = 0.2  # of the depth in the middle of the walk
_WIDENING = 0.5, 3.0  # beyond these the fit has failed; 3 undoes a view 20 degrees from the front
_PERIODS = np.arange(SHORTEST_CYCLE, LONGEST_CYCLE, 0.1)
_CYCLE = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_SMOOTHING = 4  # harmonics kept of the limbs' paths
_ROUNDS = 3


@dataclass
class LegAngles(Method):
    """The Fourier coefficients of the thigh's and the shin's angles, as the camera sees them.

    It reads the joints that the neural segmenter finds in video. `harmonics` is the length of the series.
    """

    extras: ClassVar[Extras] = frozenset({"joints"})
    harmonics: int = 3

    @property
    def needs_frames(self) -> bool:
        return False

    def describe(self, clip: Clip) -> np.ndarray:
        if clip.joints is None:
            raise GaitError(
                f"{name_of(clip.walk)} comes without joints, which this method reads. Masks and "
                "stores hold none, so give the videos themselves, and use --segmenter neural."
            )
        limbs = self._cycle(clip.joints[:, _BODY].astype(float))
        series = np.linalg.lstsq(_waves(_CYCLE, self.harmonics), _angles(limbs))[0]
        # The 1 keeps the angles' size from being lost when the vector is scaled to unit length.
        return np.append(series, 1).astype(np.float32)

    def _cycle(self, body: np.ndarray) -> np.ndarray:
        return leg_cycle(body)


class Rectified(LegAngles):
    """View rectification, after Goffredo, Bouchrika, Carter and Nixon: `leg_angles`, turned to the side view.

    The lines along which the joints travel give the perspective, and the limbs' fixed lengths give the
    foreshortening. It assumes a straight walk and a level camera. The details are this project's, and were
    not checked against the paper.
    """

    def _cycle(self, body: np.ndarray) -> np.ndarray:
        limbs = leg_cycle(without_perspective(body))
        return limbs * [widening(limbs), 1]


def without_perspective(body: np.ndarray) -> np.ndarray:
    """Joints (time, ears to ankles, sides, 2) -> the same, travelling along level lines.

    Lines that meet in one point have slopes that are linear in their levels: slope = tilt + taper * level.
    """
    middles = body.mean(2)
    height = np.ptp(middles[..., 1], axis=1).mean()
    if np.ptp(middles[:, _HIPS, 0]) <= _LEAST_TRAVEL * height:
        return body
    x, y = np.moveaxis((body - middles[:, _HIPS].mean(0)) / height, -1, 0)
    slopes, levels = np.array([np.polyfit(*path, 1) for path in zip(x.mean(2).T, y.mean(2).T, strict=True)]).T
    taper, tilt = np.polyfit(levels, slopes, 1)
    return np.stack([x, y - tilt * x], -1) / np.maximum(1 + taper * x, _LEAST_DEPTH)[..., None]


def leg_cycle(body: np.ndarray) -> np.ndarray:
    """(phases, thigh and shin, 2): each limb's reach forwards and downwards, over a mean cycle of both legs.

    At phase 0 a leg is furthest ahead. The other does the same half a cycle later.
    """
    limbs = np.diff(body[:, _HIPS:], axis=1).swapaxes(1, 2)  # (time, sides, thigh and shin, 2)
    limbs[..., 0] *= np.sign(np.subtract(*_angles(limbs).mean((0, 1))))  # knees point the way
    gap = np.subtract(*_angles(limbs.sum(2)).T)
    phase, legs = _phase(np.abs(gap)), limbs.reshape(len(limbs), 2, -1)
    waves = _waves(phase[:, None] + [0, np.pi], _SMOOTHING)
    # A pose network often takes one leg for the other, so each frame's legs go where they fit best.
    swapped = gap * np.cos(phase) < 0
    for _ in range(_ROUNDS):
        ordered = np.where(swapped[:, None, None], legs[:, ::-1], legs)
        series = np.linalg.lstsq(np.concatenate(waves), np.concatenate(ordered), rcond=0.01)[0]
        swapped = ((legs - legs[:, ::-1]) * (waves @ series)).sum((1, 2)) < 0
    return (_waves(_CYCLE, _SMOOTHING) @ series).reshape(-1, 2, 2)


def widening(limbs: np.ndarray) -> float:
    """The stretch forwards under which a cycle's limbs best keep their lengths, by least squares."""
    forwards, down = (limbs**2 - (limbs**2).mean(0)).T
    square = -(forwards * down).sum() / ((forwards**2).sum() + 1e-12)
    return float(np.sqrt(square.clip(*np.square(_WIDENING))))


def _angles(limbs: np.ndarray) -> np.ndarray:
    return np.arctan2(limbs[..., 0], limbs[..., 1])


def _waves(phases: np.ndarray, harmonics: int) -> np.ndarray:
    """(..., 1 + 2 * harmonics): a constant, the cosines and the sines."""
    turns = phases[..., None] * np.arange(1, harmonics + 1)
    return np.concatenate([np.ones_like(turns[..., :1]), np.cos(turns), np.sin(turns)], -1)


def _phase(spread: np.ndarray) -> np.ndarray:
    """In radians, from the legs' spread, which peaks twice in a cycle."""
    phases = 2 * np.pi * np.arange(len(spread)) / _PERIODS[:, None]
    waves = _waves(2 * phases, 1)
    fits = np.linalg.pinv(waves) @ spread
    best = np.square(np.vecdot(waves, fits[:, None]) - spread).sum(1).argmin()
    return phases[best] - np.arctan2(fits[best, 2], fits[best, 1]) / 2
