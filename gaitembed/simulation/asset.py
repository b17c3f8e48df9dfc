"""The baked statistics of bodies and walks. `tools/bake_asset.py` makes the file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

ASSET_FILE = Path(__file__).with_name("asset.npz")


@dataclass(frozen=True)
class Asset:
    mean: np.ndarray
    """(vertices + joints, 3): the mean body, 1 high."""
    basis: np.ndarray
    codes: np.ndarray
    """Principal components, and each sampled body's place among them."""
    heights: np.ndarray
    ages: np.ndarray
    sexes: np.ndarray
    """For each sampled body: metres; 1/3 for a child to 1 for the old; 0 male to 1 female."""
    faces: np.ndarray
    normals: np.ndarray
    skin: np.ndarray
    """(vertices, segments): how much each segment moves each vertex."""
    walkers: np.ndarray
    cycles: np.ndarray
    """For each recorded walk: whose it is, and its pose as a Fourier series (9, 15, 3)."""


@cache
def load_asset() -> Asset:
    with np.load(ASSET_FILE) as file:
        return Asset(**{k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in file.items()})
