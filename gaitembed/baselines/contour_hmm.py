"""A continuous hidden Markov model of each enrolled walk's contour signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gaitembed.baselines.learning import baum_welch
from gaitembed.baselines.method import ScoringMethod, euclidean, extra
from gaitembed.baselines.unwrapping import SAMPLES, unwrapped
from gaitembed.walks.table import Clip


@dataclass
class ContourHmm(ScoringMethod):
    """An HMM of the unwrapped contour. The walk whose HMM gives the probe the best probability wins.

    The 300 samples, 5 states and 3 Gaussians are the source's. Ours has an HMM for each enrolled walk and not
    for each person, and its Gaussians share one fixed variance.
    """

    states: int = 5
    gaussians: int = 3
    deviation: float = 0.1
    """Of every Gaussian, in every sample of the signal. One walk has too few frames to estimate it."""

    def describe(self, clip: Clip) -> np.ndarray:
        """The HMM's transitions, weights and means, then the signal itself, in one flat array."""
        signal = unwrapped(clip)
        hmm = self.trained(signal.astype(float))
        return np.concatenate([hmm.transmat_, hmm.weights_, hmm.means_, signal], None, dtype=np.float32)

    def trained(self, signal: np.ndarray) -> Any:
        """Baum-Welch, started from a mixture of Gaussians that is dealt to the states in time order."""
        shape, count = (self.states, self.gaussians), self.states * self.gaussians
        mixture = extra("sklearn.mixture").GaussianMixture(count, covariance_type="spherical", random_state=0)
        start = signal[np.arange(count) * len(signal) // count]
        mixture.set_params(means_init=start, init_params="random", reg_covar=self.deviation**2, tol=0.1)
        means = mixture.fit(np.resize(signal, (max(len(signal), count + 1), SAMPLES))).means_
        # The priors keep a Gaussian that no frame visits from dividing by zero.
        hmm = _hmm_class()(*shape, covariance_type="spherical", params="tmw")
        hmm.set_params(weights_prior=1.1, means_prior=signal.mean(0), means_weight=1e-6)
        hmm.startprob_ = np.full(self.states, 1 / self.states)
        hmm.transmat_ = np.full((self.states, self.states), 1 / self.states)
        hmm.weights_ = np.full(shape, 1 / self.gaussians)
        hmm.means_ = means.reshape(*shape, -1)
        hmm.covars_ = np.full(shape, self.deviation**2)
        return baum_welch(hmm, [signal], rounds=3)

    def distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        """Minus the log probability for each frame, less its least possible value.

        The forward algorithm runs on the whole gallery at once; hmmlearn would take one pair at a time.
        """
        ends = np.cumsum([self.states, self.gaussians, self.gaussians * SAMPLES]) * self.states
        parts = np.split(np.array([walk[: ends[-1]] for walk in gallery]), ends[:-1], axis=1)
        transitions, weights, means = (part.reshape(len(gallery), self.states, -1) for part in parts)
        means = means.reshape(-1, SAMPLES) - 1
        rows = []
        for probe in probes:
            signal = probe[ends[-1] :].reshape(-1, SAMPLES) - 1
            costs = euclidean(signal, means).reshape(len(signal), len(gallery), -1) ** 2
            costs /= 2 * self.deviation**2
            least = costs.min(2, keepdims=True)  # taken out, so that the exponential cannot underflow
            emissions = np.einsum("tgsm,gsm->tgs", np.exp(least - costs).reshape(-1, *weights.shape), weights)
            total, belief = least.sum((0, 2), float), np.full(weights.shape[:2], 1 / self.states)
            for emission in emissions:
                belief = belief * emission
                total -= np.log(belief.sum(1))
                belief = np.einsum("gs,gst->gt", belief / belief.sum(1, keepdims=True), transitions)
            rows.append(total / len(signal))
        return np.maximum(rows, 0)


@cache
def _hmm_class() -> type:
    class Started(extra("hmmlearn.hmm").GMMHMM):  # type: ignore[misc]
        """hmmlearn's own start runs k-means 60 times, even when every parameter is given."""

        def _init(self, signal: np.ndarray, lengths: object = None) -> None:
            self.n_features = signal.shape[1]

    return Started
