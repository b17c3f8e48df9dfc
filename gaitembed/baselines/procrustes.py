"""The Procrustes mean shape (Wang et al.), alone and fused with the legs' angles."""

from collections.abc import Sequence

import numpy as np

from gaitembed.baselines.contours import centred, contours_of
from gaitembed.baselines.cycles import cycle_distances, gait_phase, mean_cycle
from gaitembed.baselines.legs import SHINS, THIGHS, leg_angles
from gaitembed.baselines.method import Method, ScoringMethod, frames_of, unit
from gaitembed.walks.table import Clip

_SAMPLES = 64


def mean_shape(frames: np.ndarray) -> np.ndarray:
    """(64,) complex, of unit length: the leading eigenvector of the contours' scatter."""
    shapes = unit(centred(contours_of(frames, _SAMPLES)))
    return np.linalg.eigh(shapes.T @ shapes.conj())[1][:, -1]


class Procrustes(Method):
    """The Procrustes mean shape (Wang et al.): the walk's average outline, whatever its size and rotation.

    Ours has 64 contour points. Its vector is the shape's outer product, whose distances rank exactly as the
    Procrustes distance does.
    """

    def describe(self, clip: Clip) -> np.ndarray:
        """The shape u as the matrix uu*, which no rotation changes.

        The squared distance between two such is twice the Procrustes distance, 1 - |u*v|^2. The real part
        is symmetric and the imaginary part antisymmetric, so their sum loses nothing.
        """
        shape = mean_shape(frames_of(clip))
        product = np.outer(shape, shape.conj())
        return (product.real + product.imag).ravel().astype(np.float32)


class StaticDynamic(ScoringMethod):
    """The mean shape together with the angles of thighs and shins (Wang, Ning, Tan and Hu), in a side view.

    Each gives a distance, and their product decides. Our angles come from lines fitted to the silhouette's
    edges, not from a tracked body model.
    """

    def describe(self, clip: Clip) -> np.ndarray:
        """The mean shape's real and imaginary parts, then (phases, 4) angles, in one flat array."""
        frames = frames_of(clip)
        angles = np.hstack([leg_angles(frames, THIGHS), leg_angles(frames, SHINS)])
        shape = np.ascontiguousarray(mean_shape(frames))
        return np.concatenate([shape.view(float), mean_cycle(angles, gait_phase(frames))], None)

    def distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        (first, first_angles), (second, second_angles) = _parts(probes), _parts(gallery)
        static = np.sqrt(np.maximum(1 - abs(first.conj() @ second.T) ** 2, 0))
        return static * cycle_distances(first_angles, second_angles)


def _parts(descriptions: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    shapes, angles = np.split(np.array(descriptions, float), [2 * _SAMPLES], axis=1)
    return shapes.view(complex), angles.reshape(len(angles), -1, 4)
