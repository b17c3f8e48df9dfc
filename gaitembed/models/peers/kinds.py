"""The two kinds of model that published networks make. Each keeps its network's own features and distance."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from gaitembed.hardware import full_precision
from gaitembed.models.config import ModelConfig
from gaitembed.models.matcher import Embedder, Features, ToGallery
from gaitembed.models.networks import Input, NetworkMatcher, gei_of, levels_of, tensor_of
from gaitembed.models.peers.pairs import PairNet
from gaitembed.walks.table import Clip

MOST_FRAMES = 720
"""A longer walk is described by its start, as in OpenGait."""
# Frames or templates in one forward pass, unless a single walk has more.
_IMAGES_AT_ONCE = {"cpu": 32, "cuda": 1024}


class PartsEmbedder(NetworkMatcher, Embedder):
    """One network that sees a whole walk. The distance is the mean of its `parts`' Euclidean distances.

    That distance needs the features at their own length. So the vector is the features followed by a 1,
    scaled to unit length: it can be indexed like any other, and dividing by its last number restores them.
    """

    euclidean = False

    def __init__(
        self, config: ModelConfig, networks: Sequence[nn.Module], takes: Sequence[Input], parts: int = 1
    ) -> None:
        super().__init__(config, networks, takes)
        self.parts = parts

    def forward(self, frames: Tensor) -> Tensor:
        """Aligned walks (batch, time, height, width), as uint8 or floats in 0..1 -> `embed`'s vectors."""
        self.require_gei_template()
        levels = levels_of(frames)
        return self._vectors(levels[:, :MOST_FRAMES] if "frames" in self.takes else gei_of(levels))

    def distances_to(self, gallery: Features, view: str = "") -> ToGallery:
        held = self._by_part(gallery)

        def distances(probes: Features, probe_view: str) -> np.ndarray:
            with full_precision(self.device):
                total = torch.zeros(len(probes), len(gallery), dtype=held.dtype, device=self.device)
                for own, others in zip(self._by_part(probes), held, strict=True):
                    total += torch.cdist(own, others)
            return (total / self.parts).cpu().numpy()

        return distances

    def _by_part(self, vectors: Features) -> Tensor:
        """Unit vectors -> the network's features, as (parts, walks, dimensions)."""
        rows = torch.from_numpy(np.array(vectors, np.float32)).to(self.device)
        return (rows[:, :-1] / rows[:, -1:]).unflatten(1, (self.parts, -1)).transpose(0, 1).contiguous()

    def _vectors(self, levels: Tensor) -> Tensor:
        features = self.networks[0](self._pixels(levels)).float().flatten(1)
        return normalize(pad(features, (0, 1), value=1), dim=1)

    def _features(self, clips: Sequence[Clip]) -> Features:
        """Walks of one length share a batch, since padding would change what a convolution over time sees."""
        walks = [_input(self, clip)[:MOST_FRAMES] for clip in clips]
        lengths = np.array([len(walk) for walk in walks])
        vectors: dict[int, np.ndarray] = {}
        for length in np.unique(lengths):
            alike, size = (
                np.flatnonzero(lengths == length),
                max(_IMAGES_AT_ONCE[self.device.type] // length, 1),
            )
            for rows in np.split(alike, range(size, len(alike), size)):
                batch = torch.from_numpy(np.stack([walks[row] for row in rows]))
                vectors.update(zip(rows, self._vectors(batch).cpu().numpy(), strict=True))
        return [vectors[row] for row in range(len(clips))]


class PairMatcher(NetworkMatcher):
    """A network that classifies two walks as one person or two. A walk's features are its slices' halves."""

    def distances_to(self, gallery: Features, view: str = "") -> ToGallery:
        held = [tensor_of(walk).to(self.device) for walk in gallery]

        def distances(probes: Features, probe_view: str) -> np.ndarray:
            with self.inference() as frozen:
                own = [tensor_of(walk).to(self.device) for walk in probes]
                return frozen._network.distances(own, held).cpu().numpy()

        return distances

    @property
    def _network(self) -> PairNet:
        (network,) = self.networks
        assert isinstance(network, PairNet)
        return network

    def _dtypes(self) -> list[torch.dtype]:
        return [torch.float32]  # its halves are stored, and its classifier is run apart from `forward`

    def _features(self, clips: Sequence[Clip]) -> Features:
        slices = [self._network.slices(tensor_of(_input(self, clip))) for clip in clips]
        batches = torch.cat(slices).split(_IMAGES_AT_ONCE[self.device.type])
        features = torch.cat([self._network(self._pixels(batch)).cpu() for batch in batches])
        return [own.numpy() for own in features.split([len(own) for own in slices])]


def _input(model: NetworkMatcher, clip: Clip) -> np.ndarray:
    return clip.frames if "frames" in model.takes and clip.frames is not None else model.image_of(clip)
