"""The contour as a signal of distances from its centroid (Wang, Tan, Ning and Hu)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gaitembed.baselines.contours import centred, contours_of
from gaitembed.baselines.cycles import cycle_distances, gait_phase, mean_cycle
from gaitembed.baselines.learning import principal_axes, sample
from gaitembed.baselines.method import ScoringMethod, frames_of, unit
from gaitembed.walks.table import Clip

SAMPLES = 300


def unwrapped(clip: Clip) -> np.ndarray:
    """(time, 300): distances from the centroid along each frame's contour, scaled to a mean of 1."""
    radii = abs(centred(contours_of(frames_of(clip), SAMPLES))) + 1e-9
    return (radii / radii.mean(1, keepdims=True)).astype(np.float32)


@dataclass
class Unwrapping(ScoringMethod):
    """Contour unwrapping (Wang, Tan, Ning and Hu): the outline becomes its distances from the centroid.

    A walk is a trajectory among that signal's principal components, and two match by correlation. Ours
    averages the trajectory into one cycle of 32 steps, in place of searching over time scales.
    """

    learns = True
    components: int = 30
    most_walks: int = 1000

    def fit(self, clips: Iterable[Clip]) -> None:
        signals = np.concatenate(sample(clips, unwrapped, self.most_walks).values)
        self.state = {"mean": signals.mean(0), "axes": principal_axes(signals, self.components)}

    def describe(self, clip: Clip) -> np.ndarray:
        """(phases, components), of unit length. One mean cycle, so that the walk's speed drops out."""
        trajectory = (unwrapped(clip) - self.state["mean"]) @ self.state["axes"]
        cycle = mean_cycle(trajectory, gait_phase(frames_of(clip)))
        return unit(cycle.ravel()).reshape(cycle.shape)

    def distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        return cycle_distances(np.array(probes), np.array(gallery))
