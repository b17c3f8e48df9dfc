"""Skins, projects and fills a mesh. These loops are the simulator's only compiled code."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from gaitembed.simulation.camera import CANVAS
from gaitembed.simulation.meshes import Mesh

_MARGIN = 7  # pixels around the walker, for blur, shadows and growth


@dataclass(frozen=True)
class Tiles:
    """The part of each frame that holds the walker."""

    materials: np.ndarray
    """(time, height, width) uint8; 0 where there is no one."""
    corners: np.ndarray
    """(time, 2): each tile's x and y on the canvas."""

    def windows(self) -> list[tuple[slice, slice]]:
        _, height, width = self.materials.shape
        return [(slice(y, y + height), slice(x, x + width)) for x, y in self.corners.tolist()]

    def cut(self, canvas: np.ndarray) -> np.ndarray:
        """What lies behind each tile, one above the other."""
        return np.concatenate([canvas[window] for window in self.windows()])


def render(mesh: Mesh, to_screen: np.ndarray) -> Tiles:
    """`to_screen` is (time, segments, 3, 4). The picture is centred on the walk, and zooms out to hold it."""
    strongest = np.ascontiguousarray(np.argpartition(-mesh.skin, 1, 1)[:, :2])
    shares = np.take_along_axis(mesh.skin, strongest, 1)
    points = _project(mesh.vertices, strongest, shares[:, 0] / shares.sum(1), to_screen.astype(np.float32))

    canvas = np.array(CANVAS[::-1])
    low, high = points.min(2), points.max(2)
    zoom = min(1, *(canvas - 2 * _MARGIN - 2) / (high.max(0) - low.min(0)))
    shift = (canvas - zoom * (high.max(0) + low.min(0))) / 2
    size = np.ceil(zoom * (high - low).max(0)).astype(int) + 2 * _MARGIN
    corners = np.clip(zoom * (low + high) / 2 + shift - size / 2, 0, canvas - size).astype(int)
    points = points * np.float32(zoom) + (shift - corners).astype(np.float32)[..., None]

    materials = np.zeros((len(points), size[1], size[0]), np.uint8)
    _fill(points, mesh.faces.astype(np.uint32), mesh.materials, materials)
    return Tiles(materials, corners)


@njit(cache=True, nogil=True, fastmath=True)
def _project(
    vertices: np.ndarray, segments: np.ndarray, share: np.ndarray, to_screen: np.ndarray
) -> np.ndarray:
    """(time, 2, vertices): each vertex blended between its two segments, then divided by its depth."""
    points = np.empty((len(to_screen), 2, len(vertices)), np.float32)
    seen = np.empty(3, np.float32)
    for time in range(len(to_screen)):
        m = to_screen[time]
        for index in range(len(vertices)):
            x, y, z = vertices[index, 0], vertices[index, 1], vertices[index, 2]
            a, b = segments[index, 0], segments[index, 1]
            for row in range(3):
                first = m[a, row, 0] * x + m[a, row, 1] * y + m[a, row, 2] * z + m[a, row, 3]
                second = m[b, row, 0] * x + m[b, row, 1] * y + m[b, row, 2] * z + m[b, row, 3]
                seen[row] = second + share[index] * (first - second)
            points[time, 0, index] = seen[0] / seen[2]
            points[time, 1, index] = seen[1] / seen[2]
    return points


@njit(cache=True, nogil=True, fastmath=True)
def _fill(points: np.ndarray, faces: np.ndarray, materials: np.ndarray, images: np.ndarray) -> None:
    """Paints the pixels inside each face that looks at the camera. An outline needs no depth test."""
    for time in range(len(points)):
        xs, ys, image = points[time, 0], points[time, 1], images[time]
        for face in range(len(faces)):
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            ax, ay, bx, by, cx, cy = xs[a], ys[a], xs[b], ys[b], xs[c], ys[c]
            if (bx - ax) * (cy - ay) >= (by - ay) * (cx - ax):
                continue
            left, right = int(min(ax, bx, cx)) + 1, int(max(ax, bx, cx)) + 1
            for row in range(int(min(ay, by, cy)) + 1, int(max(ay, by, cy)) + 1):
                for column in range(left, right):
                    x, y = np.float32(column), np.float32(row)
                    outside = max(
                        (bx - ax) * (y - ay) - (by - ay) * (x - ax),
                        (cx - bx) * (y - by) - (cy - by) * (x - bx),
                        (ax - cx) * (y - cy) - (ay - cy) * (x - cx),
                    )
                    pixel = image[row, column]
                    image[row, column] = materials[face] if outside <= 0 else pixel
