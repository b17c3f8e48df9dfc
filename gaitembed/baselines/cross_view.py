"""Linear cross-view methods on gait energy images: TSVD, SVR and CMCC."""

from dataclasses import dataclass
from itertools import combinations, permutations

import cv2
import numpy as np

from gaitembed.baselines.learning import principal_axes, scatter
from gaitembed.baselines.method import euclidean, extra, unit
from gaitembed.baselines.view_pairs import ViewPairMethod
from gaitembed.walks.table import Clip


@dataclass
class Tsvd(ViewPairMethod):
    """View transformation by truncated SVD: each view's GEI is a projection of one vector for the person.

    Our TSVD, SVR and CMCC subtract each view's mean image, match walks from one view directly, and refuse a
    view that they were not fitted on.
    """

    rank: int = 40

    def relate(self, views: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        axes = principal_axes(np.hstack([*views.values()]), self.rank)  # (views x features, rank)
        return dict(zip((f"projection {view}" for view in views), np.split(axes, len(views)), strict=True))

    def across(self, probes: np.ndarray, gallery: np.ndarray, source: str, target: str) -> np.ndarray:
        people = probes @ np.linalg.pinv(self.state[f"projection {source}"], 1e-4).T
        return euclidean(unit(people @ self.state[f"projection {target}"].T), unit(gallery))


@dataclass
class Svr(ViewPairMethod):
    """View transformation by support vector regression, from the probe's GEI to the gallery's view.

    Each pixel is regressed from the probe's pixels that correlate best with it. Ours is linear, with a
    squared loss, on GEIs of 32 x 22.
    """

    inputs: int = 60
    penalty: float = 2.0
    """The support vector machine's C."""
    tolerance: float = 0.01
    """Its epsilon, in a pixel's range of 0 to 1."""

    def describe(self, clip: Clip) -> np.ndarray:
        return cv2.resize(clip.energy, (22, 32), interpolation=cv2.INTER_AREA).ravel() / np.float32(255)

    def relate(self, views: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        solver = {"loss": "squared_epsilon_insensitive", "dual": False, "tol": 0.01, "fit_intercept": False}
        machine = extra("sklearn.svm").LinearSVR(epsilon=self.tolerance, C=self.penalty, **solver)
        learned: dict[str, np.ndarray] = {}
        for source, target in permutations(views, 2):
            given, wanted = views[source], views[target]
            inputs = np.argsort(-abs(unit(wanted.T) @ unit(given.T).T))[:, : self.inputs]
            weights = np.zeros(inputs.shape)
            for pixel in np.flatnonzero(wanted.std(0) > self.tolerance):
                weights[pixel] = machine.fit(given[:, inputs[pixel]], wanted[:, pixel]).coef_
            learned |= {f"inputs {source} to {target}": inputs, f"weights {source} to {target}": weights}
        return learned

    def across(self, probes: np.ndarray, gallery: np.ndarray, source: str, target: str) -> np.ndarray:
        inputs, weights = (self.state[f"{part} {source} to {target}"] for part in ("inputs", "weights"))
        regression = np.zeros((len(inputs), len(inputs)), np.float32)
        np.put_along_axis(regression, inputs.astype(int), weights, 1)
        return euclidean(unit(probes @ regression.T), unit(gallery))


@dataclass
class Cmcc(ViewPairMethod):
    """Canonical correlation analysis for each pair of views. The stronger the correlation, the nearer.

    Ours is one regularised analysis of the whole GEI after PCA, with no clustering into segments.
    """

    components: int = 100
    dimensions: int = 20
    shrinkage: float = 0.1

    def relate(self, views: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        learned, white = {}, {}
        for view, rows in views.items():
            axes = principal_axes(rows, self.components)
            axes = axes / np.sqrt(scatter(rows @ axes, self.shrinkage).diagonal())
            learned[f"whitening {view}"], white[view] = axes, rows @ axes
        for one, other in combinations(views, 2):
            left, _, right = np.linalg.svd(white[one].T @ white[other])
            learned[f"axes {one} to {other}"] = left[:, : self.dimensions]
            learned[f"axes {other} to {one}"] = right.T[:, : self.dimensions]
        return learned

    def across(self, probes: np.ndarray, gallery: np.ndarray, source: str, target: str) -> np.ndarray:
        first = probes @ self.state[f"whitening {source}"] @ self.state[f"axes {source} to {target}"]
        second = gallery @ self.state[f"whitening {target}"] @ self.state[f"axes {target} to {source}"]
        return euclidean(unit(first), unit(second))  # the root of 2 - 2 x correlation
