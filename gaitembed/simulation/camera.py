"""A fixed pinhole camera beside the walker's path."""

from dataclasses import dataclass

import numpy as np

from gaitembed.simulation.skeleton import unit

CANVAS = (240, 320)


@dataclass(frozen=True)
class Camera:
    view: float
    """Degrees around the walker: 0 sees them coming, 90 sees their left side, 180 sees them going."""
    distance: float
    height: float
    """In metres, from the middle of the walk and above the ground."""
    pan: float
    tilt: float
    roll: float
    """Radians away from pointing squarely at the walker."""
    size: float
    """Pixels that 1.7 m cover in the middle of the walk, unless the walk would then leave the picture."""
    aspect: float = 1.0
    """How much wider than life the picture is. Analogue video formats do not have square pixels."""


def sample_camera(view: float, random: np.random.Generator) -> Camera:
    """From a tripod, a wall or a pole."""
    low, high = ((0.9, 1.8), (1.8, 3.2), (3.2, 6.0))[random.choice(3, p=[0.62, 0.26, 0.12])]
    height = random.uniform(low, high)
    distance = max(np.exp(random.uniform(np.log(3.8), np.log(13))), 1.4 * height)
    pan, tilt, roll = random.normal(0, [0.15, 0.06, 0.02])
    return Camera(view, distance, height, pan, tilt, roll, size=random.uniform(62, 150))


def projection(camera: Camera, path: np.ndarray) -> np.ndarray:
    """(3, 4): from metres to pixels about the axis, times depth. `path` is where the walker goes, (n, 3)."""
    angle = np.radians(camera.view)
    outwards = np.array([np.sin(angle), -np.cos(angle), 0])
    distance = max(camera.distance, (path @ outwards).max() + 2.8)  # nobody walks into the lens
    eye = distance * outwards + [0, 0, camera.height]
    ahead = unit([0, 0, 0.9] - eye)
    ahead = unit(ahead + camera.pan * np.cross(ahead, [0, 0, 1]) + [0, 0, camera.tilt])
    right = unit(np.cross(ahead, [0, 0, 1]))
    right = unit(right + camera.roll * np.cross(ahead, right))
    focal = camera.size / 1.7 * np.hypot(distance, camera.height - 0.9)
    turn = np.stack([camera.aspect * focal * right, focal * np.cross(ahead, right), ahead])
    return np.column_stack([turn, -turn @ eye])
