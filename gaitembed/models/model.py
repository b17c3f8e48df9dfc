"""A model: one network, a fusion of several, or a classical method.

It turns each walk into one unit vector, unless it has features and a distance of its own.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gaitembed.baselines import Method, ScoringMethod
from gaitembed.data.reader import clips_of, read_clips
from gaitembed.errors import GaitError
from gaitembed.models.classical import Classical
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.models.peers import Peer
from gaitembed.models.registry import find_backbone
from gaitembed.models.templates import channels_of, image_of, is_from_frames
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Table, Walk, energy_of

Features = np.ndarray | Sequence[np.ndarray]
"""An entry for each walk."""
Distance = Callable[[Sequence[np.ndarray], Sequence[np.ndarray], str, str], np.ndarray]
"""The probes' features, the gallery's, and their two views -> (probes, gallery)."""

# Inputs in one forward pass. On a CPU the feature maps should stay in cache.
_BATCH = {
    ("cpu", "frames"): 8,
    ("cpu", "energy"): 32,
    ("cuda", "frames"): 256,
    ("cuda", "energy"): 1024,
}
_FRAMES_HELD = 16_384


@dataclass(frozen=True)
class Embedded:
    walks: list[Walk]
    vectors: np.ndarray
    """(walks, dimensions) float32, unit length."""


class Model(nn.Module):
    def __init__(self, config: ModelConfig, name: str = "unsaved model") -> None:
        super().__init__()
        self.config = config
        self.name = name
        self.takes = [find_backbone(branch.backbone).takes for branch in config.branches]
        self.networks = nn.ModuleList(_build(branch, config) for branch in config.branches)
        for branch, network in zip(config.branches, self.networks, strict=True):
            if len(self.networks) > 1 and isinstance(network, Peer | Classical):
                raise GaitError(
                    f"{branch.backbone} cannot be fused, since only networks that give unit vectors can. "
                    "Give it a recipe of its own."
                )
        self.register_buffer("_place", torch.empty(0), persistent=False)

    @property
    def preprocessing(self) -> Preprocessing:
        return self.config.preprocessing

    @property
    def device(self) -> torch.device:
        return self.get_buffer("_place").device

    @property
    def needs_frames(self) -> bool:
        """Must its clips be read with their frames?"""
        if self._method:
            return self._method.needs_frames
        return "frames" in self.takes or is_from_frames(self.config.template)

    @property
    def is_classical(self) -> bool:
        return self._method is not None

    @property
    def _method(self) -> Method | None:
        return first.method if isinstance(first := self.networks[0], Classical) else None

    @property
    def distance(self) -> Distance | None:
        """Its own. None if it gives unit vectors, which are compared by Euclidean distance."""
        if isinstance(self._method, ScoringMethod):
            return self._method.distances
        return self._peer_distances if isinstance(self.networks[0], Peer) else None

    def require_vectors(self) -> None:
        if self.distance:
            raise GaitError(
                f"{self.name} compares walks by a distance of its own, so it has no vectors to embed, index "
                "or search. Score it with `gaitembed eval`, or use another model."
            )

    def fit(self, clips: Iterable[Clip]) -> None:
        """Fits a classical method to labelled walks."""
        if self._method is None:
            raise GaitError(f"{self.name} is a network. Train it with `gaitembed train`.")
        if self._method.learns:
            self._method.fit(clips)

    def image_of(self, clip: Clip) -> np.ndarray:
        """The template that its 2D networks read: (channels, height, width) uint8."""
        return image_of(self.config.template, clip)

    def is_partial(self, clip: Clip) -> bool:
        """Is this an energy image alone, for a model that also reads frames?

        Its vector is zero where the sequence network's part would be. It ranks whole vectors
        properly, but its distances are on another scale.
        """
        return "frames" in self.takes and clip.frames is None

    def branches(self, energy: Tensor | None, frames: Tensor | None) -> list[Tensor]:
        """Each network's unit vectors in float32, or a peer's output as it is.

        From floats in 0..1: `energy` (batch, channels, height, width), `frames` (batch, time, height, width).
        Without `energy`, it is the mean of the frames.
        """
        if self.is_classical or (energy is None and self.config.template != "gei"):
            raise GaitError(f"{self.name} cannot be run on a tensor of frames. Use its `embed`.")
        if energy is None and frames is not None and "energy" in self.takes:
            energy = frames.mean(1, keepdim=True)
        inputs = {"energy": energy, "frames": frames}
        outputs = [net(inputs[takes]) for net, takes in zip(self.networks, self.takes, strict=True)]
        return outputs if self.distance else [_unit(output) for output in outputs]

    def fuse(self, branches: Sequence[Tensor]) -> Tensor:
        self.require_vectors()
        weights = (branch.weight for branch in self.config.branches)
        return _unit(
            torch.cat([part * weight**0.5 for part, weight in zip(branches, weights, strict=True)], 1)
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Aligned floats (batch, time, height, width) -> unit vectors, with gradients."""
        return self.fuse(self.branches(None, frames))

    def embed(self, inputs: Iterable[np.ndarray | str | os.PathLike[str]]) -> np.ndarray:
        """Arrays of masks (time, height, width) or sources -> (walks, dimensions) float32, unit length."""
        if isinstance(inputs, str | os.PathLike) or (isinstance(inputs, np.ndarray) and inputs.ndim < 4):
            inputs = [inputs]
        clips = (clips_of(item, self.preprocessing, frames=self.needs_frames) for item in inputs)
        return self.embed_clips(chain.from_iterable(clips)).vectors

    def embed_table(self, table: Table) -> Embedded:
        """The table's usable walks, read and embedded a few at a time."""
        return self.embed_clips(read_clips(table, self.preprocessing, frames=self.needs_frames))

    def embed_clips(self, clips: Iterable[Clip]) -> Embedded:
        self.require_vectors()
        walks, vectors = [], []
        for group in _groups(clips):
            walks += [clip.walk for clip in group]
            vectors.append(self.fuse(self.embed_branches(group)).cpu().numpy())
        if not walks:
            raise GaitError("there is no usable walk to embed.")
        return Embedded(walks, np.concatenate(vectors))

    def describe(self, clips: Iterable[Clip]) -> tuple[list[Walk], Features]:
        """The walks, and what `distance` compares. Without a distance of its own, the unit vectors."""
        if not self.distance:
            embedded = self.embed_clips(clips)
            return embedded.walks, embedded.vectors
        walks, features = [], []
        with self._evaluating():
            for clip in clips:
                walks.append(clip.walk)
                features.append(self._method.describe(clip) if self._method else self._peer_features(clip))
        return walks, features

    def embed_branches(self, clips: Sequence[Clip]) -> list[Tensor]:
        """Each network's unit vector for each clip, before fusion."""
        self.require_vectors()
        if self._method:
            return [_unit(torch.from_numpy(np.stack([self._method.describe(clip) for clip in clips])))]
        self._require_input(clips)
        with self._evaluating():
            return [
                self._embed_branch(*branch, clips) for branch in zip(self.networks, self.takes, strict=True)
            ]

    def _peer_features(self, clip: Clip) -> np.ndarray:
        (peer,) = self.networks
        assert isinstance(peer, Peer)
        self._require_input([clip])
        walk = self.image_of(clip) if "energy" in self.takes else clip.frames
        return peer.describe(torch.tensor(walk, device=self.device) / 255).cpu().numpy()

    def _peer_distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        (peer,) = self.networks
        assert isinstance(peer, Peer)
        sides = ([torch.from_numpy(each).to(self.device) for each in side] for side in (probes, gallery))
        with self._evaluating():
            return peer.distances(*sides).cpu().numpy()

    def _require_input(self, clips: Sequence[Clip]) -> None:
        alone = next((clip for clip in clips if clip.frames is None), None)
        if alone and "energy" not in self.takes:
            raise GaitError(
                f"{alone.walk.path} is an energy image, but this model reads silhouette sequences. "
                "Give it the frames, or use a model with a GEI network."
            )

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        modes = {module: module.training for module in self.modules()}  # batch norm may be frozen
        self.eval()
        try:
            with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                yield
        finally:
            for module, training in modes.items():
                module.training = training

    def _embed_branch(self, network: nn.Module, takes: str, clips: Sequence[Clip]) -> Tensor:
        """Every input has one shape and belongs to one walk, so no vector depends on its batch."""
        inputs = [self._inputs(clip, takes) for clip in clips]
        flat = list(chain.from_iterable(inputs))
        if not flat:  # energy images alone: one blank window gives the size of the zeros
            flat = [np.zeros((self.config.window, *self.preprocessing.shape), np.uint8)]
        size = _BATCH[self.device.type, takes]
        parts = []
        for start in range(0, len(flat), size):
            batch = torch.from_numpy(np.stack(flat[start : start + size])).to(self.device) / 255
            sides = [batch, batch.flip(-1)] if self.config.mirror else [batch]
            parts.append(torch.stack([_unit(network(side)) for side in sides]).sum(0))
        vectors = torch.cat(parts).cpu()
        if not vectors.isfinite().all():
            raise GaitError(f"{self.name} gives values that are not finite: its weights are damaged.")
        owners = torch.arange(len(clips)).repeat_interleave(torch.tensor([len(own) for own in inputs]))
        return _unit(torch.zeros(len(clips), vectors.shape[1]).index_add(0, owners, vectors[: len(owners)]))

    def _inputs(self, clip: Clip, takes: str) -> list[np.ndarray]:
        covering = [] if clip.frames is None else windows(clip.frames, self.config.window)
        if takes == "frames":
            return covering
        if self.config.windowed_energy and covering:
            return [energy_of(window)[None] for window in covering]
        return [self.image_of(clip)]


def windows(frames: np.ndarray, length: int) -> list[np.ndarray]:
    """The fewest evenly spread windows that cover the walk. A shorter walk is repeated to fill one."""
    if len(frames) < length:
        return [frames[np.arange(length) % len(frames)]]
    starts = np.linspace(0, len(frames) - length, -(-len(frames) // length)).round().astype(int)
    return [frames[start : start + length] for start in starts]


def _unit(vectors: Tensor) -> Tensor:
    if vectors.ndim != 2:
        raise GaitError(f"a backbone must give (batch, dimensions), not {tuple(vectors.shape)}. Flatten it.")
    return normalize(vectors.float(), dim=1)


def _build(branch: Branch, config: ModelConfig) -> nn.Module:
    backbone, given = find_backbone(branch.backbone), {"height": config.preprocessing.height}
    if backbone.takes == "energy" and channels_of(config.template) > 1:
        given["channels"] = channels_of(config.template)
    try:
        if backbone.takes == "clip":
            return Classical(backbone.build(**branch.options))
        network = backbone.build(**given, **branch.options)
    except (TypeError, ValueError, RuntimeError) as error:
        arguments = branch.options if backbone.takes == "clip" else given | branch.options
        raise GaitError(
            f"{branch.backbone} cannot be built with {arguments}: {error}. Correct its options, or have "
            "your own backbone take these arguments."
        ) from error
    for parameter in network.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return network


def _groups(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    group, held = [], 0
    for clip in clips:
        group.append(clip)
        held += 8 if clip.frames is None else len(clip.frames)
        if held >= _FRAMES_HELD:
            yield group
            group, held = [], 0
    if group:
        yield group
