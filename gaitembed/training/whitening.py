"""Within-class whitening, as speaker verification adapts its vectors to a new kind of recording.

A few people are enough to show the directions in which one person's walks differ here: by camera, pace or
clothes. Those directions are shrunk, which helps for other people too. The map is linear, so it is folded
into each network's last layer, and the model keeps its shape and its speed.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gaitembed.data.store import Store
from gaitembed.models import Fusion, NetworkMatcher
from gaitembed.models.backbones import EnergyNet, SequenceNet
from gaitembed.models.fusion import windows
from gaitembed.models.linear import LinearEnergy
from gaitembed.walks.table import Clip

# A direction that holds 1% of the variance within people keeps half of its own.
_STRENGTH = 100
# The mean of a few people is partly the camera's and partly their own.
_SHARE_OF_MEAN = 0.5
_MOST_PEOPLE, _MOST_WALKS_EACH, _WALKS_FOR_LENGTH = 100, 16, 16


@torch.no_grad()
def whiten(model: Fusion, store: Store, rows: Sequence[np.ndarray]) -> None:
    """`rows` holds each person's rows of the store. A network that is not one of ours is left as it is."""
    chosen = [own[:: -(-len(own) // _MOST_WALKS_EACH)] for own in rows if len(own) > 1][:_MOST_PEOPLE]
    clips = [store.clip(store.table.walks[row], model.needs_frames) for row in np.concatenate(chosen)]
    branches = model.eval().embed_branches(clips)
    lengths = _output_lengths(model, clips[:: -(-len(clips) // _WALKS_FOR_LENGTH)])
    for network, vectors, length in zip(model.networks, branches, lengths, strict=True):
        if isinstance(network, EnergyNet | SequenceNet | LinearEnergy):
            matrix = whitening(vectors.split([len(own) for own in chosen]))
            _append(network, _SHARE_OF_MEAN * length * vectors.mean(0), matrix)


def whitening(people: Sequence[Tensor]) -> Tensor:
    """From each person's vectors, the symmetric matrix that shrinks the directions in which they vary."""
    deviations = torch.cat([own - own.mean(0) for own in people]).double()
    variances, directions = torch.linalg.eigh(deviations.T @ deviations)
    shares = variances / variances.sum().clamp_min(1e-6)  # copies of one walk differ by rounding alone
    return (directions * (1 + _STRENGTH * shares).rsqrt() @ directions.T).float()


def _output_lengths(model: Fusion, clips: Sequence[Clip]) -> list[float]:
    """Of each network's output, before it is scaled to unit length."""
    gei = frames = None
    if "energy" in model.takes:
        gei = torch.tensor(np.stack([model.image_of(clip) for clip in clips]), device=model.device) / 255
    if "frames" in model.takes:
        firsts = [windows(torch.tensor(clip.frames), model.config.window)[0] for clip in clips]
        frames = torch.stack(firsts).to(model.device) / 255
    return [output.norm(dim=1).mean().item() for output in NetworkMatcher.branches(model, gei, frames)]


def _append(network: nn.Module, centre: Tensor, matrix: Tensor) -> None:
    """Its output y becomes matrix (y - centre). It ends in a linear layer, with a bias or batch norm."""
    *_, linear = (layer for layer in network.modules() if isinstance(layer, nn.Linear))
    *_, norm = network.modules()
    centre, matrix = centre.to(linear.weight), matrix.to(linear.weight)
    if norm is linear:
        linear.weight.copy_(matrix @ linear.weight)
        linear.bias.copy_(matrix @ (linear.bias - centre))
        return
    assert isinstance(norm, nn.BatchNorm1d | nn.SyncBatchNorm)
    assert norm.running_mean is not None and norm.running_var is not None
    spread = (norm.running_var + norm.eps).sqrt()
    mixing = spread[:, None] * matrix / spread  # the same map, ahead of the division by the spread
    linear.weight.copy_(mixing @ linear.weight)
    norm.running_mean.copy_(mixing @ (norm.running_mean + spread * centre))
