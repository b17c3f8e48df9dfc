"""Dynamics-normalised gait (Liu and Sarkar): the shape in each stance, whatever time is spent in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaitembed.baselines.cycles import gait_phase
from gaitembed.baselines.learning import baum_welch, discriminant_axes, principal_axes, sample
from gaitembed.baselines.method import ScoringMethod, euclidean, extra, frames_of, unit
from gaitembed.walks.table import Clip

_FRAMES_FOR_PCA = 6000


@dataclass
class DynamicsNormalised(ScoringMethod):
    """Dynamics-normalised gait (Liu and Sarkar): an HMM sorts frames into 20 stances, each with its own LDA.

    Ours has one HMM for all views, which sees the principal components of a frame less its walk's mean. A
    skipped stance takes the nearest stance's frames.
    """

    learns = True
    stances: int = 20
    observed: int = 8
    """How many principal components of a frame's motion the population HMM sees."""
    components: int = 150
    dimensions: int = 30
    shrinkage: float = 0.1
    most_walks: int = 1500

    def fit(self, clips: Iterable[Clip]) -> None:
        walks = sample(clips, frames_of, self.most_walks)
        stride = -(-sum(map(len, walks.values)) // _FRAMES_FOR_PCA)
        for name, rows, count in (("shape", _pixels, self.components), ("motion", _motion, self.observed)):
            some = np.concatenate([rows(frames)[::stride].copy() for frames in walks.values])
            self.state[name] = principal_axes(some, count)
        self._fit_population(walks.values)
        shapes = np.array([self.stance_shapes(frames) for frames in walks.values]).swapaxes(0, 1)
        axes = [discriminant_axes(rows, walks.people, self.dimensions, self.shrinkage) for rows in shapes]
        self.state |= {"mean": shapes.mean(1), "axes": np.array(axes, np.float32)}

    def _fit_population(self, walks: list[np.ndarray]) -> None:
        """Baum-Welch on a ring of stances, started from equal parts of the gait cycle."""
        sequences = [_motion(frames) @ self.state["motion"] for frames in walks]
        motion = np.concatenate(sequences, dtype=float)
        stance = (np.concatenate([gait_phase(frames) for frames in walks]) * self.stances).astype(int)
        members = stance == np.arange(self.stances)[:, None]
        stay = np.eye(self.stances)
        start = {
            "transitions": 0.3 * stay + 0.6 * np.roll(stay, 1, 1) + 0.1 * np.roll(stay, 2, 1),
            "means": members @ motion / np.maximum(members.sum(1, keepdims=True), 1),
            "variances": np.tile(motion.var(0) + 1e-3, (self.stances, 1)),
        }
        hmm = baum_welch(self._hmm(start), sequences, rounds=8)
        self.state |= zip(start, (hmm.transmat_, hmm.means_, hmm.covars_.diagonal(0, 1, 2)), strict=True)

    def _hmm(self, arrays: dict[str, np.ndarray]) -> Any:
        hmm = extra("hmmlearn.hmm").GaussianHMM(self.stances, params="tmc", init_params="", means_weight=1e-3)
        hmm.startprob_ = np.full(self.stances, 1 / self.stances)
        hmm.transmat_, hmm.means_, hmm.covars_ = arrays["transitions"], arrays["means"], arrays["variances"]
        return hmm

    def stance_shapes(self, frames: np.ndarray) -> np.ndarray:
        """(stances, components): the mean of the frames that Viterbi assigns to each stance."""
        path = self._hmm(self.state).predict(_motion(frames) @ self.state["motion"])
        steps = (path - np.arange(self.stances)[:, None]) % self.stances
        steps = np.minimum(steps, self.stances - steps)
        members = steps == steps.min(1, keepdims=True)  # a stance that was skipped takes the nearest frames
        return members @ (_pixels(frames) @ self.state["shape"]) / members.sum(1, keepdims=True)

    def describe(self, clip: Clip) -> np.ndarray:
        """(stances, dimensions)."""
        shapes = self.stance_shapes(frames_of(clip)) - self.state["mean"]
        return unit(np.einsum("sc,scd->sd", shapes, self.state["axes"])).astype(np.float32)

    def distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        return np.add.reduce([*map(euclidean, np.stack(probes, 1), np.stack(gallery, 1))])


def _pixels(frames: np.ndarray) -> np.ndarray:
    return frames.reshape(len(frames), -1) / np.float32(255)


def _motion(frames: np.ndarray) -> np.ndarray:
    """What is left of each frame without the walk's mean: the stance, more than the person or the view."""
    pixels = _pixels(frames)
    return pixels - pixels.mean(0)
