"""What every classical method is: a dataclass whose fields are its options."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from types import ModuleType
from typing import ClassVar

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.walks.table import Clip, Extras


@dataclass
class Method(ABC):
    """Describes a walk by a vector. Two are compared by Euclidean distance, once scaled to unit length."""

    learns = False
    """Must be fitted before it describes anything."""
    extras: ClassVar[Extras] = frozenset()
    """What it reads of a recording, beyond the masks."""

    def __post_init__(self) -> None:
        self.state: dict[str, np.ndarray] = {}
        """All that `fit` learned, as plain numeric arrays. Assigning it restores the method."""
        for option in fields(self):
            value, kind = getattr(self, option.name), type(option.default)
            if kind is not str and not (type(value) in (int, kind) and 0 < value < float("inf")):
                number = "a whole number" if kind is int else "a number"
                raise GaitError(f"the option {option.name} must be {number} above 0, not {value!r}.")

    @property
    def needs_frames(self) -> bool:
        return True

    def fit(self, clips: Iterable[Clip]) -> None:
        """Fills `state` from labelled walks, which it reads once."""
        raise GaitError("this method learns nothing. Give its name to --model.")

    @abstractmethod
    def describe(self, clip: Clip) -> np.ndarray: ...


class ScoringMethod(Method):
    """Describes a walk by an array of any shape, and compares two in its own way, so it has no index."""

    @abstractmethod
    def distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        """Descriptions from one view against those from one view -> (probes, gallery), none negative."""


def frames_of(clip: Clip) -> np.ndarray:
    if clip.frames is None:
        raise GaitError(
            f"{clip.walk.path} is an energy image, but this method reads silhouette sequences. "
            "Give it the frames, or use a method on the gei or geni template."
        )
    return clip.frames


def extra(module: str) -> ModuleType:
    """A module of SciPy, scikit-learn or hmmlearn."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise GaitError(
            f"this method needs {module.partition('.')[0]}. Install gaitembed with its `baselines` extra, "
            "or run `pip install scikit-learn scipy hmmlearn`."
        ) from error


def unit(rows: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def euclidean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distance from each row of the first to each row of the second."""
    squares = np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * (first @ second.T)
    return np.sqrt(np.maximum(squares, 0))
