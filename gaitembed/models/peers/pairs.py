"""Pair networks (Wu et al. 2017): two walks go in, and a classifier says same or different.

They have three convolution stages, and differ in where the two walks meet. All that comes before is
computed once for each walk, and is what the network gives and stores.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gaitembed.models.backbones import channels_last
from gaitembed.models.peers.layers import Centre, ResponseNorm, initialise, output_size

_WALKS_AT_ONCE = {"cpu": 32, "cuda": 1024}
_SLICE = 9


class PairNet(nn.Module, ABC):
    aspect = 11 / 16
    """An image's width over its height."""

    def __init__(self, height: int, channels: int) -> None:
        super().__init__()
        self.size = height, round(height * self.aspect)
        self.kernel = 7 if height > 64 else 5  # three unpadded stages of 7 x 7 do not fit into 64 x 44
        self.centre = Centre(channels, *self.size)

    @abstractmethod
    def compare(self, probes: Tensor, gallery: Tensor) -> Tensor:
        """Outputs, row against row or one probe against all -> (pairs, 2): logits of different and same."""

    def slices(self, walk: Tensor) -> Tensor:
        """One walk as a batch of inputs. A template is one slice."""
        return walk[None]

    def distances(self, probes: Sequence[Tensor], gallery: Sequence[Tensor]) -> Tensor:
        """Minus the log probability of being the same person, from the mean logits of all pairs of slices."""
        size, columns = _WALKS_AT_ONCE[gallery[0].device.type], []
        for start in range(0, len(gallery), size):
            some = list(gallery[start : start + size])
            slices, counts = torch.cat(some), [len(each) for each in some]
            logits = torch.stack(
                [torch.stack([self.compare(own[None], slices) for own in probe]).mean(0) for probe in probes]
            )
            columns += [own.mean(1) for own in (logits[..., 0] - logits[..., 1]).split(counts, 1)]
        return softplus(torch.stack(columns, 1).double())


class EarlyPair(PairNet):
    """LB: the first layer's filters span both images, so only the images can be stored.

    Four channels are a GEI and a CGI. Each has a stream of its own, and the streams' logits add up.
    """

    def __init__(self, height: int, channels: int = 1, stride: int = 1) -> None:
        super().__init__(height, channels)
        self.channels = [1, 3] if channels == 4 else [channels]
        self.streams = nn.ModuleList(self._stream(each, stride) for each in self.channels)

    def _stream(self, channels: int, stride: int) -> nn.Module:
        kernel = self.kernel
        first, second = _stage(2 * channels, 16, kernel), _stage(16, 64, kernel)
        stages = nn.Sequential(first, second, nn.Conv2d(64, 256, kernel, stride), nn.Flatten())
        size = output_size(stages, 2 * channels, *self.size)
        initialise(stages)
        _as_subtraction(*first.get_parameter("0.weight").chunk(2, 1))
        return nn.Sequential(stages, _classifier(size))

    def forward(self, image: Tensor) -> Tensor:
        image, device = self.centre(image), image.device.type
        # The dtype tells the loss in which precision to run `compare`.
        return image.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else image

    def compare(self, probes: Tensor, gallery: Tensor) -> Tensor:
        sides = (side.split(self.channels, 1) for side in (probes.expand_as(gallery), gallery))
        pairs = (channels_last(torch.cat(pair, 1)) for pair in zip(*sides, strict=True))
        return torch.stack([stream(pair) for stream, pair in zip(self.streams, pairs, strict=True)]).sum(0)


class LatePair(PairNet):
    """MT and CMT meet in the third stage. GT, with `top`, meets after a fully connected layer.

    A filter over both walks is the sum of a filter over each. Both halves are stored, (batch, 2, features),
    which leaves a pair with a sum and the classifier.
    """

    def __init__(self, height: int, channels: int = 1, stride: int = 1, top: bool = False) -> None:
        super().__init__(height, channels)
        kernel, shape = self.kernel, (channels, *self.size)
        self.shared = self._two_stages(channels, kernel)
        if top:
            self.shared.extend([nn.Conv2d(64, 256, kernel, stride), nn.ReLU(), nn.Flatten()])
            self.shared.extend([nn.Linear(output_size(self.shared, *shape), 1024), nn.ReLU()])
        first, second = (
            nn.Linear(1024, 1024, bias) if top else nn.Conv2d(64, 256, kernel, stride, bias=bias)
            for bias in (True, False)
        )
        self.halves = nn.ModuleList([first, second])
        initialise(self)
        _as_subtraction(first.weight, second.weight)
        self.classify = _classifier(output_size(nn.Sequential(self.shared, first), *shape))

    def _two_stages(self, channels: int, kernel: int) -> nn.Sequential:
        return nn.Sequential(_stage(channels, 16, kernel), _stage(16, 64, kernel))

    def forward(self, image: Tensor) -> Tensor:
        features = self.shared(channels_last(self.centre(image)))
        return torch.stack([half(features).flatten(1) for half in self.halves], 1)

    def compare(self, probes: Tensor, gallery: Tensor) -> Tensor:
        return self.classify(probes[:, 0] + gallery[:, 1])


class SlicePair(LatePair):
    """The 3D pair network of Wu et al.: MT on slices of 9 adjacent frames.

    The first two stages each take 3 steps of time into one. Ours is tested on slices that tile the walk, and
    averages their logits.
    """

    def __init__(self, height: int, stride: int = 1) -> None:
        super().__init__(height, _SLICE, stride)

    def _two_stages(self, channels: int, kernel: int) -> nn.Sequential:
        return nn.Sequential(_Regroup(3), _stage(3, 16, kernel), _Regroup(48), _stage(48, 64, kernel))

    def forward(self, frames: Tensor) -> Tensor:
        if frames.shape[1] != _SLICE:
            raise RuntimeError(f"it reads {_SLICE} frames at a time, so set model.window to {_SLICE}")
        return super().forward(frames)

    def slices(self, walk: Tensor) -> Tensor:
        """The walk cut into slices. The last may overlap, and too short a walk is looped."""
        starts = torch.arange(0, len(walk), _SLICE).clamp(max=max(len(walk) - _SLICE, 0))
        return walk[(starts[:, None] + torch.arange(_SLICE)) % len(walk)]


def pair_network(height: int, meet: str = "bottom", stride: int = 1, channels: int = 1) -> PairNet:
    """The pair networks of Wu et al. (2017), with three convolution stages of 16, 64 and 256 filters.

    The two images `meet` at the `bottom` (LB), in the `middle` (MT) or at the `top` (GT). CMT is MT with a
    `stride` in the third stage. The distance is minus the log probability of "same person".

    The published 7 x 7 kernels do not fit frames of 64 x 44, where ours are 5 x 5 and CMT's stride is 2. Our
    pair filters start as subtractions, and our optimiser is AdamW. The two-stream network's streams are
    trained together, and their logits add up.
    """
    if meet not in ("bottom", "middle", "top"):
        raise ValueError("meet must be bottom, middle or top")
    if meet == "bottom":
        return EarlyPair(height, channels, stride)
    return LatePair(height, channels, stride, top=meet == "top")


class _Regroup(nn.Module):
    """Moves steps of time between the batch and the channels, so that a 2D convolution is a 3D one."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(self, features: Tensor) -> Tensor:
        return channels_last(features.reshape(-1, self.channels, *features.shape[2:]))


def _stage(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel), nn.ReLU(inplace=True), ResponseNorm(outputs), nn.MaxPool2d(2)
    )


def _classifier(size: int) -> nn.Sequential:
    return nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(size, 2))


@torch.no_grad()
def _as_subtraction(first: Tensor, second: Tensor) -> None:
    """Pair filters end up as weighted subtractions. Starting there saves a long plateau at chance."""
    second.copy_(-first)
