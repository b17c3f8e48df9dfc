"""From which side a walk was filmed, as its GEI shows. Few videos come with an angle to trust."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaitembed.evaluation.calibration import are_across

_HEAD_ON_MOTION = 0.27  # real walks give up to 0.25 from the front, and from 0.3 at 45 degrees or more
_LEVEL, _SLOPING = 0.05, 0.09  # real walks from the side give 0.02 or so, and diagonal ones 0.1 to 0.4


def angle_seen(gei: np.ndarray) -> float:
    """0 from the front or from behind, 45 for a diagonal walk, 90 from the side, or NaN if it is unclear.

    From the front, the legs hardly move across the picture. On a diagonal, the further foot is higher.
    """
    legs, feet = gei[len(gei) * 5 // 8 :] / 255, gei[len(gei) * 3 // 4 :] / 255
    if (legs * (1 - legs)).sum() < _HEAD_ON_MOTION * legs.sum():
        return 0
    mass = feet.sum(0)
    columns = np.flatnonzero(mass > 0.15 * mass.max())
    if len(columns) < 2:
        return np.nan
    below = feet[::-1, columns].cumsum(0) / mass[columns]
    ground = (1 - below / 0.03).clip(0).sum(0)  # the height under which 3% of each column lies
    offsets = columns - columns.mean()
    slope = abs(offsets @ ground) / (offsets @ offsets)
    return 90 if slope < _LEVEL else 45 if slope > _SLOPING else np.nan


def common_angle(angles: Sequence[float]) -> float:
    """Of the walks of one track. NaN unless all that are clear agree."""
    clear = {angle for angle in angles if not math.isnan(angle)}
    return clear.pop() if len(clear) == 1 else np.nan


class Filming(NamedTuple):
    """The angles of the closest people's nearest walks. Each array is (probes, people), NaN if unknown."""

    seen: np.ndarray
    labelled: np.ndarray
    """A view such as 75 may be a camera's number, so labels only ever make a verdict stricter."""

    def like_the_first(self) -> np.ndarray:
        """For each person after the first."""
        return ~np.any([are_across(angles[:, 1:], angles[:, :1]) for angles in self], 0)
