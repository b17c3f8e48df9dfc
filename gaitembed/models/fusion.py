"""This project's kind of model: networks side by side, whose unit vectors make one."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gaitembed.hardware import share_out
from gaitembed.models.config import ModelConfig
from gaitembed.models.matcher import Embedder
from gaitembed.models.networks import Input, NetworkMatcher, gei_of, levels_of, tensor_of
from gaitembed.walks.table import Clip

# Inputs in one forward pass, mirror images included. On a CPU the feature maps should stay in cache.
_BATCH = {"cpu": {"frames": 8, "energy": 32}, "cuda": {"frames": 256, "energy": 1024}}


class Fusion(NetworkMatcher, Embedder):
    """One or more networks, each of which gives (batch, dimensions).

    `forward`, `embed` and the exported graph are the same code from a walk's frames to its vector. Every
    input of a network has one shape and belongs to one walk, so no vector depends on its batch.
    """

    def __init__(self, config: ModelConfig, networks: Sequence[nn.Module], takes: Sequence[Input]) -> None:
        super().__init__(config, networks, takes)
        self.settings |= {"mirror", "windowed_energy"} if len(set(takes)) > 1 else {"mirror"}

    def forward(self, frames: Tensor) -> Tensor:
        """Aligned walks (batch, time, height, width), as uint8 or floats in 0..1 -> `embed`'s vectors."""
        self.require_gei_template()
        return self.fuse(self._parts([self._inputs(walk, None) for walk in levels_of(frames)], batched=False))

    def branches(self, gei: Tensor | None, frames: Tensor | None) -> list[Tensor]:
        return [_unit(output) for output in super().branches(gei, frames)]

    def fuse(self, branches: Sequence[Tensor]) -> Tensor:
        """Each network's unit vectors -> the model's."""
        weighted = zip(branches, self.config.branches, strict=True)
        return _unit(torch.cat([vectors * branch.weight**0.5 for vectors, branch in weighted], 1))

    def embed_branches(self, clips: Sequence[Clip]) -> list[Tensor]:
        """Each network's unit vector for each clip, before fusion. It is zero where frames are lacking."""
        self._require_input(clips)
        with self.inference() as frozen:
            return frozen._clip_parts(clips)

    def _features(self, clips: Sequence[Clip]) -> np.ndarray:
        def vectors(some: Sequence[Clip]) -> np.ndarray:
            return self.fuse(self._clip_parts(some)).numpy()

        return np.concatenate(share_out(vectors, clips)) if self.device.type == "cpu" else vectors(clips)

    def _clip_parts(self, clips: Sequence[Clip]) -> list[Tensor]:
        walks = [
            self._inputs(
                tensor_of(clip.frames) if "frames" in self.takes and clip.frames is not None else None,
                tensor_of(self.image_of(clip)) if "energy" in self.takes else None,
            )
            for clip in clips
        ]
        return self._parts(walks, batched=True)

    def _inputs(self, frames: Tensor | None, template: Tensor | None) -> dict[str, Tensor]:
        """One walk's inputs for each kind of network, as grey levels (inputs, channels, height, width)."""
        inputs = {}
        if frames is not None and "frames" in self.takes:
            inputs["frames"] = windows(frames, self.config.window)
        if inputs and self.config.windowed_energy:
            inputs["energy"] = gei_of(inputs["frames"])
        elif template is not None:
            inputs["energy"] = template[None].float()
        elif frames is not None and "energy" in self.takes:
            inputs["energy"] = gei_of(frames[None])
        return inputs

    def _parts(self, walks: Sequence[dict[str, Tensor]], batched: bool) -> list[Tensor]:
        """For each network and walk, the normalised mean of the unit vectors of the walk's inputs."""
        parts = []
        for network, takes in zip(self.networks, self.takes, strict=True):
            given = [walk[takes] for walk in walks if takes in walk]
            # Where there are GEIs alone, one blank window gives the size of the zeros.
            inputs = torch.cat(given or [torch.zeros(1, self.config.window, *self.preprocessing.shape)])
            if batched:
                batches = inputs.split(_BATCH[self.device.type][takes] // (2 if self.config.mirror else 1))
                vectors = torch.cat([self._both_ways(network, batch) for batch in batches]).cpu()
            else:
                vectors = self._both_ways(network, inputs)
            ends = accumulate((walk[takes].shape[0] if takes in walk else 0 for walk in walks), initial=0)
            parts.append(_unit(torch.stack([vectors[start:end].sum(0) for start, end in pairwise(ends)])))
        return parts

    def _both_ways(self, network: nn.Module, levels: Tensor) -> Tensor:
        sides = [levels, levels.flip(-1)] if self.config.mirror else [levels]
        return _unit(network(self._pixels(torch.cat(sides)))).unflatten(0, (len(sides), -1)).sum(0)


def windows(frames: Tensor, length: int) -> Tensor:
    """The fewest evenly spread windows that cover a walk. A shorter walk is repeated to fill one.

    It has no branches, so that one exported graph serves walks of any length.
    """
    time = torch.ones((), dtype=torch.long) * frames.shape[0]
    steps = torch.arange((frames.shape[0] + length - 1) // length, dtype=torch.float64)
    starts = (steps * ((time - length).clamp(min=0) / steps[-1].clamp(min=1))).round().long()
    return frames[(starts[:, None] + torch.arange(length)) % time]


def _unit(vectors: Tensor) -> Tensor:
    return normalize(vectors.float(), dim=1)
