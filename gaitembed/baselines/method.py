"""What every classical method is: a dataclass whose fields are its options."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gaitembed.data.table import Clip
from gaitembed.errors import GaitError


@dataclass
class Method(ABC):
    """Describes a walk by a vector. Two are compared by Euclidean distance, once scaled to unit length."""

    learns = False
    """Must be fitted before it describes anything."""

    def __post_init__(self) -> None:
        self.state: dict[str, np.ndarray] = {}
        """All that `fit` learned, as plain numeric arrays. Assigning it restores the method."""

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
