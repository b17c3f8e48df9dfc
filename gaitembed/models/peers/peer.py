"""What a network with a distance of its own must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn


class Peer(nn.Module, ABC):
    """Its output has a row for each walk, of any shape, and is not brought to unit length."""

    def describe(self, walk: Tensor) -> Tensor:
        """What to store of one walk, from its template or all its frames: (any, height, width) in 0..1."""
        return self(walk[None])[0]

    @abstractmethod
    def distances(self, probes: Sequence[Tensor], gallery: Sequence[Tensor]) -> Tensor:
        """Descriptions -> (probes, gallery)."""
