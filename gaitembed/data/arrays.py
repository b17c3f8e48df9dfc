"""Sources in memory: masks, a GEI, RGB frames or vectors. Their shapes and pixels tell which."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gaitembed.data.vectors import are_unit_vectors, table_of_vectors
from gaitembed.walks import masks
from gaitembed.walks.faults import LEAST_FRAMES
from gaitembed.walks.table import Recording, Table, Walk


def is_array(item: object) -> bool:
    """NumPy's, a tensor, or one of Pillow's images."""
    return hasattr(item, "__array__") or hasattr(item, "__array_interface__")


def as_array(item: Any) -> np.ndarray:
    if hasattr(item, "detach"):  # NumPy has no bfloat16
        item = (item.float() if item.is_floating_point() else item).detach().cpu()
    return np.asarray(item)


def is_batch(array: np.ndarray) -> bool:
    """Several walks of one length, or several paths."""
    return array.dtype.kind in "OU" or (array.ndim > 3 and not _is_frame(array.shape[1:]))


def are_frames(items: Sequence[np.ndarray]) -> bool:
    """Is this list one walk or recording, as against a list of GEIs, of vectors or of walks?"""
    if not all(_is_frame(item.shape) for item in items) or are_unit_vectors(items[0]):
        return False
    if items[0].ndim == 3 and items[0].shape[2] > 4:
        return len(items) >= LEAST_FRAMES  # fewer may be very short walks
    return not masks.are_energy_images(items)


def table_of_array(array: np.ndarray | list[np.ndarray]) -> Table:
    if isinstance(array, np.ndarray) and are_unit_vectors(array):
        return table_of_vectors({"embeddings": array})
    if isinstance(array, list) or array.ndim == 4:
        array = [
            np.moveaxis(frame, 0, 2) if frame.ndim == 3 and frame.shape[2] > 4 else frame for frame in array
        ]
    filmed = (isinstance(array, list) or (array.ndim == 3 and array.shape[2] > 4)) and masks.are_photographs(
        array
    )
    return Table("folders", Path(), ((Recording if filmed else Walk)("", content=array),))


def _is_frame(shape: tuple[int, ...]) -> bool:
    """With no channels, with channels last, or with channels first as torch has them."""
    return len(shape) == 2 or (len(shape) == 3 and (shape[2] <= 4 or shape[0] in (1, 3)))
