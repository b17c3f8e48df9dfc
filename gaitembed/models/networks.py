"""What the models made of neural networks share: their inputs, and the frozen copy that does their work."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from gaitembed.errors import GaitError
from gaitembed.hardware import embedding_dtype, full_precision
from gaitembed.models.backbones import EnergyNet, SequenceNet
from gaitembed.models.config import ModelConfig
from gaitembed.models.matcher import Features, Matcher
from gaitembed.models.speedups import InBfloat16, fold_batch_norm
from gaitembed.models.templates import image_of, is_from_frames
from gaitembed.walks.table import Clip

type Input = Literal["energy", "frames"]
"""What a network takes: a template such as the GEI, or the frames."""


class NetworkMatcher(Matcher):
    """A model that the training loop can train. `takes` says what each of its `networks` reads."""

    def __init__(self, config: ModelConfig, networks: Sequence[nn.Module], takes: Sequence[Input]) -> None:
        super().__init__(config)
        self.networks, self.takes = nn.ModuleList(networks), list(takes)
        self.learning = "steps" if any(True for _ in self.parameters()) else "nothing"
        self.needs_frames = "frames" in takes or is_from_frames(config.template)
        self.settings = frozenset({"half", *({"frames": "window", "energy": "template"}[t] for t in takes)})
        self._frozen: tuple[Any, Self] | None = None

    def branches(self, gei: Tensor | None, frames: Tensor | None) -> list[Tensor]:
        """Each network's output for a batch of training, from floats in 0..1.

        `gei` is the template, (batch, channels, height, width), or None for the mean of the frames.
        `frames` is (batch, time, height, width).
        """
        if gei is None and frames is not None and "energy" in self.takes:
            self.require_gei_template()
            gei = frames.mean(1, keepdim=True)
        inputs = {"energy": gei, "frames": frames}
        return [network(inputs[takes]) for network, takes in zip(self.networks, self.takes, strict=True)]

    def image_of(self, clip: Clip) -> np.ndarray:
        """The template that its 2D networks read: (channels, height, width) uint8."""
        return image_of(self.config.template, clip)

    def features(self, clips: Sequence[Clip]) -> Features:
        with self.inference() as frozen:
            return frozen._features(clips)

    @abstractmethod
    def _features(self, clips: Sequence[Clip]) -> Features:
        """What `features` calls on the frozen copy."""

    def frozen(self) -> Self:
        """A copy in evaluation mode, with batch norm folded into the convolutions."""
        frozen = copy.deepcopy(self, {id(self.config): self.config, id(self._frozen): None})
        fold_batch_norm(frozen.eval().requires_grad_(False))
        return frozen

    @contextmanager
    def inference(self) -> Iterator[Self]:
        """Gives a frozen copy to compute with, whatever the caller's precision settings.

        Nothing changes that copy, so threads can share it, and a training run is not disturbed.
        """
        dtypes = self._dtypes()
        versions = [
            (tensor.data_ptr(), tensor.is_inference() or tensor._version)
            for tensor in chain(self.parameters(), self.buffers())
        ]
        state, kept = (self.config, dtypes, versions), self._frozen
        if kept is None or kept[0] != state:
            frozen = self.frozen()
            for index, dtype in enumerate(dtypes):
                if dtype == torch.bfloat16:
                    frozen.networks[index] = InBfloat16(frozen.networks[index])
            kept = state, frozen
            # A fused optimiser changes the weights without counting versions.
            self._frozen = None if self.training else kept
        with torch.no_grad(), full_precision(self.device):
            yield kept[1]

    def train(self, mode: bool = True) -> Self:
        self._frozen = None
        return super().train(mode)

    def _dtypes(self) -> list[torch.dtype]:
        """Each network's precision. Peers and a user's networks were not checked in bfloat16."""
        return [
            embedding_dtype(self.device, isinstance(network, EnergyNet | SequenceNet))
            for network in self.networks
        ]

    def _pixels(self, levels: Tensor) -> Tensor:
        """Grey levels in 0..255 -> what a network takes."""
        return levels.to(self.device).float() / 255

    def _require_input(self, clips: Sequence[Clip]) -> None:
        if "energy" not in self.takes:
            super()._require_input(clips)

    def require_gei_template(self) -> None:
        if self.config.template != "gei":
            raise GaitError(
                f"{self.name} reads the {self.config.template} template, which is computed outside its "
                "network, so it cannot run on frames alone. Use its `embed`."
            )


def levels_of(frames: Tensor) -> Tensor:
    """Masks as uint8, or as floats in 0..1 -> grey levels in 0..255."""
    return frames if frames.dtype == torch.uint8 else frames * 255


def gei_of(levels: Tensor) -> Tensor:
    """(batch, time, height, width) -> (batch, 1, height, width), in whole grey levels as a stored GEI is."""
    return (levels.float().sum(1, keepdim=True) / levels.shape[1]).round()


def tensor_of(array: np.ndarray) -> Tensor:
    """A copy, since a store's frames are read-only and a mirrored view has strides that torch refuses."""
    return torch.from_numpy(array.copy())
