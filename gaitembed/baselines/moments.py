"""Velocity moments (Shutler and Nixon)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gaitembed.baselines.cycles import whole_cycles
from gaitembed.baselines.learning import own_means, sample
from gaitembed.baselines.method import Method, frames_of
from gaitembed.walks.table import Clip


def velocity_moments(frames: np.ndarray, order: int, velocity_order: int) -> np.ndarray:
    """[p, q, m, n]: the mean over frames of u^m v^n times the sum over pixels of x^p y^q.

    (x, y) is a pixel's place from the centroid, and (u, v) the centroid's step since the frame before.
    Lengths are in frame heights.
    """
    height, width = frames.shape[1:]
    mass = frames / (255.0 * height**2)
    area = mass.sum((1, 2)) + 1e-12
    x, y = np.arange(width) / height, np.arange(height) / height
    centre_x, centre_y = mass.sum(1) @ x / area, mass.sum(2) @ y / area
    across = (x - centre_x[:, None])[..., None] ** np.arange(order + 1)
    down = (y - centre_y[:, None])[..., None] ** np.arange(order + 1)
    shape = across.swapaxes(1, 2) @ mass.swapaxes(1, 2) @ down
    shape[:, 0, 1] = shape[:, 1, 0] = 0  # as they are about the centroid, but for rounding
    u, v = (np.diff(centre)[:, None] ** np.arange(velocity_order + 1) for centre in (centre_x, centre_y))
    return np.einsum("tpq,tm,tn->pqmn", shape[1:], u, v) / max(len(u), 1)


@dataclass
class VelocityMoments(Method):
    """Velocity moments (Shutler and Nixon): moments of the shape, weighted by the centroid's velocity.

    It keeps those that best tell people apart by analysis of variance, each at the same scale. Alignment has
    removed the walker's travel, so our velocity is only the centroid's sway within the frame.
    """

    learns = True
    order: int = 4
    velocity_order: int = 2
    kept: int = 50
    most_walks: int = 5000

    def _moments(self, clip: Clip) -> np.ndarray:
        return velocity_moments(whole_cycles(frames_of(clip)), self.order, self.velocity_order).ravel()

    def fit(self, clips: Iterable[Clip]) -> None:
        walks = sample(clips, self._moments, self.most_walks)
        rows = np.array(walks.values)
        within = (rows - own_means(rows, walks.people)).std(0) + 1e-30
        kept = np.argsort(-rows.std(0) / within)[: self.kept]
        self.state = {"kept": kept, "mean": rows.mean(0)[kept], "scale": within[kept]}

    def describe(self, clip: Clip) -> np.ndarray:
        chosen = self._moments(clip)[self.state["kept"]]
        return ((chosen - self.state["mean"]) / self.state["scale"]).astype(np.float32)
