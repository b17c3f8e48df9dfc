"""The 13 rigid segments that bodies are skinned to. Axes: x to the walker's left, y backwards, z up."""

import numpy as np

PELVIS, TORSO, HEAD = 0, 1, 2
THIGHS, SHINS, FEET, ARMS, FOREARMS = ([left, left + 5] for left in range(3, 8))
SEGMENTS = 13
PARENTS = (-1, PELVIS, TORSO, PELVIS, 3, 4, TORSO, 6, PELVIS, 8, 9, TORSO, 11)

# Joints: four up the spine, then seven on the left and the same on the right.
SACRUM, WAIST, NECK, SKULL = 0, 1, 2, 3
HIPS, KNEES, ANKLES, TOES, SHOULDERS, ELBOWS, WRISTS = ([left, left + 7] for left in range(4, 11))
JOINTS = 18
STARTS = [SACRUM, WAIST, NECK, 4, 5, 6, 8, 9, 11, 12, 13, 15, 16]
ENDS = [WAIST, NECK, SKULL, 5, 6, 7, 9, 10, 12, 13, 14, 16, 17]

# A pose is 15 unit vectors: one along each segment, then the lines from right to left hip and shoulder.
HIP_LINE, SHOULDER_LINE = 13, 14
MIRRORED = [0, 1, 2, 8, 9, 10, 11, 12, 3, 4, 5, 6, 7, 13, 14]
HARMONICS = 4
LEFTWARDS = np.array([1.0, -1.0])
"""The sign of x on the left and on the right."""


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors * vectors).sum(-1, keepdims=True) + 1e-12)


def axes(along: np.ndarray, sideways: np.ndarray) -> np.ndarray:
    """Rotations (..., 3, 3) whose columns point sideways, depthwise and along a segment."""
    along = unit(along)
    sideways = unit(sideways - (sideways * along).sum(-1, keepdims=True) * along)
    return np.stack([sideways, np.cross(along, sideways), along], -1)


def fourier_basis(phases: np.ndarray) -> np.ndarray:
    """(times,) -> (times, 9): a constant, then the cosine and sine of each harmonic."""
    angles = phases[:, None] * np.arange(1, HARMONICS + 1)
    waves = np.stack([np.cos(angles), np.sin(angles)], -1).reshape(len(phases), -1)
    return np.hstack([np.ones((len(phases), 1)), waves])


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 at `start`, rising smoothly to 1 at `end`."""
    share = np.clip((values - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)
