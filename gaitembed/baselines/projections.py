"""A template after one learned linear projection: PCA, LDA, LPP or ViDP."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gaitembed.baselines.learning import best_axes, discriminant_axes, principal_axes, sample, scatter
from gaitembed.baselines.method import Method, euclidean
from gaitembed.baselines.templates import FROM_FRAMES, check_template, pixels_of
from gaitembed.walks.table import Clip


@dataclass
class Pca(Method):
    """The principal components of a template, by randomised SVD. The other projections start from them."""

    learns = True
    template: str = "gei"
    components: int = 150
    most_walks: int = 5000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_template(self.template)

    @property
    def needs_frames(self) -> bool:
        return self.template in FROM_FRAMES

    def fit(self, clips: Iterable[Clip]) -> None:
        walks = sample(clips, lambda clip: pixels_of(self.template, clip), self.most_walks)
        rows = np.array(walks.values)
        mean, axes = rows.mean(0), principal_axes(rows, self.components)
        axes = axes @ self.axes((rows - mean) @ axes, walks.people)
        self.state = {"mean": mean, "axes": axes.astype(np.float32)}

    def axes(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        """The training walks' principal components -> (components, dimensions)."""
        return np.eye(rows.shape[1])

    def describe(self, clip: Clip) -> np.ndarray:
        return (pixels_of(self.template, clip) - self.state["mean"]) @ self.state["axes"]


@dataclass
class Lda(Pca):
    """Linear discriminant analysis after PCA, with a person's walks from all views as one class.

    Ours regularises the scatter that it inverts by `shrinkage`, as do our LPP and ViDP.
    """

    dimensions: int = 60
    shrinkage: float = 0.1

    def axes(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        return discriminant_axes(rows, people, self.dimensions, self.shrinkage)


@dataclass
class Lpp(Lda):
    """Locality preserving projections: walks that are neighbours stay close. It uses no labels."""

    dimensions: int = 120
    shrinkage: float = 0.01
    neighbours: int = 5

    def axes(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        distances = euclidean(rows, rows)
        first, second = _nearest(distances, ~np.eye(len(rows), dtype=bool), self.neighbours)
        squares = distances[first, second, None] ** 2
        roots = np.exp(-squares / (2 * squares.mean() + 1e-9))  # of the heat kernel's weights
        spread = scatter(roots * rows[first]) + scatter(roots * rows[second])  # X'DX
        local = scatter(roots * (rows[first] - rows[second]), self.shrinkage)  # X'LX
        return best_axes(spread, local, self.dimensions)


@dataclass
class Vidp(Lda):
    """View-invariant discriminative projection: one for all views, so no view need be known.

    It draws each walk to its person's other walks and away from the nearest strangers. Who is nearest depends
    on the projection, so the two are found in turn. Ours draws all of a person's walks together, and finds
    only the strangers anew in each round.
    """

    neighbours: int = 10
    rounds: int = 5

    def axes(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        same = people[:, None] == people
        first, second = np.triu(same, 1).nonzero()
        within = scatter(rows[first] - rows[second], self.shrinkage)
        axes = np.eye(rows.shape[1], dtype=np.float32)
        for _ in range(self.rounds):
            projected = (rows @ axes).astype(np.float32)
            first, second = _nearest(euclidean(projected, projected), ~same, self.neighbours)
            axes = best_axes(scatter(rows[first] - rows[second]), within, self.dimensions)
        return axes


def _nearest(distances: np.ndarray, allowed: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of rows that join each walk to its `count` nearest among those allowed."""
    count = min(count, allowed.sum(1).min())
    nearest = np.where(allowed, distances, np.inf).argpartition(count - 1, axis=1)[:, :count]
    return np.arange(len(distances)).repeat(count), nearest.ravel()
