"""Skinned triangle meshes, and the two shapes that garments and bags are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gaitembed.simulation.skeleton import SEGMENTS

_AROUND = np.linspace(0, 2 * np.pi, 12, endpoint=False)


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray
    faces: np.ndarray
    skin: np.ndarray
    """(vertices, segments): how much each segment moves each vertex."""
    materials: np.ndarray
    """One for each face."""

    @classmethod
    def join(cls, parts: Sequence["Mesh"]) -> "Mesh":
        firsts = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
        return cls(
            np.concatenate([part.vertices for part in parts], dtype=np.float32),
            np.concatenate([part.faces + first for part, first in zip(parts, firsts, strict=True)]),
            np.concatenate([part.skin for part in parts], dtype=np.float32),
            np.concatenate([part.materials for part in parts]),
        )


def tube(
    levels: np.ndarray,
    reach: np.ndarray,
    skin_of: Callable[[np.ndarray], np.ndarray],
    material: int,
    squareness: float = 0.85,
    centre: ArrayLike = (0, 0, 0),
) -> Mesh:
    """Rings at `levels`, each reaching so far to the side, the front and the back: `reach` is (rings, 3)."""
    across, along = (_squared(wave(_AROUND), squareness) for wave in (np.cos, np.sin))
    x, y = reach[:, :1] * across, np.where(along < 0, reach[:, 1:2], reach[:, 2:]) * along
    vertices = np.stack([x, y, np.broadcast_to(levels[:, None], x.shape)], -1).reshape(-1, 3) + centre
    grid = np.arange(len(vertices)).reshape(x.shape)
    turned = np.roll(grid, 1, 1)
    quads = np.stack([grid[:-1], turned[:-1], turned[1:], grid[1:]], -1).reshape(-1, 4)
    # Both windings, since the ends are open and the inside can be seen.
    faces = quads[:, [0, 1, 2, 0, 2, 3, 2, 1, 0, 3, 2, 0]].reshape(-1, 3)
    return Mesh(vertices, faces, skin_of(vertices), np.full(len(faces), material, np.uint8))


def ellipsoid(
    centre: ArrayLike, radii: ArrayLike, segment: int, material: int, squareness: float = 1.0
) -> Mesh:
    """Fixed to one segment. A `squareness` below 1 makes it more of a box."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 7)
    width, depth, height = np.asarray(radii)
    reach = _squared(np.cos(latitudes), squareness)[:, None] * [width, depth, depth]
    levels = height * _squared(np.sin(latitudes), squareness)
    return tube(
        levels, reach, lambda points: np.eye(SEGMENTS)[[segment] * len(points)], material, squareness, centre
    )


def _squared(wave: np.ndarray, squareness: float) -> np.ndarray:
    return np.sign(wave) * np.abs(wave) ** squareness
