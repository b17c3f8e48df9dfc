"""GaitBase (Fan et al. 2023), and DeepGaitV2-P3D, which adds depth and convolutions over time."""

import torch
from torch import Tensor, nn

from gaitembed.models.backbones import Residual, channels_last, convolution
from gaitembed.models.peers.layers import max_over_time, part_weights, start_by_xavier, strips

PARTS = 16
_STRIDES = (1, 2, 2, 1)


class GaitBase(nn.Module):
    """GaitBase (Fan et al. 2023), a residual network, turns frames in any order into 16 parts.

    The distance between two walks is the mean of their parts' Euclidean distances.
    """

    def __init__(self, height: int, width: int = 64, dimensions: int = 256) -> None:
        super().__init__()
        self.trunk = nn.Sequential(convolution(1, width), nn.ReLU(inplace=True))
        inputs = width
        for stage, stride in enumerate(_STRIDES):
            self.trunk.extend(self._stage(stage, inputs, width << stage, stride))
            inputs = width << stage
        self.project = part_weights(PARTS, inputs, dimensions)
        start_by_xavier(self)

    def _stage(self, stage: int, inputs: int, outputs: int, stride: int) -> list[nn.Module]:
        return [Residual(inputs, outputs, stride)]

    def forward(self, frames: Tensor) -> Tensor:
        batch = frames.shape[0]
        features = channels_last(frames.flatten(0, 1)[:, None])
        for layer in self.trunk:
            features = layer(features, batch) if isinstance(layer, _Pseudo3D) else layer(features)
        return torch.einsum("bpc,pcd->bpd", strips(max_over_time(features, batch), PARTS), self.project)


class DeepGaitV2(GaitBase):
    """DeepGaitV2-P3D is GaitBase with more depth and with convolutions over time, so its frames are in order.

    `depth` is the number of blocks in each middle stage: 1, or 4 for the layers 1-4-4-1.
    """

    def __init__(self, height: int, width: int = 64, depth: int = 1, dimensions: int = 256) -> None:
        if depth < 1:
            raise ValueError("depth must be at least 1")
        self.depths = (1, depth, depth, 1)
        super().__init__(height, width, dimensions)

    def _stage(self, stage: int, inputs: int, outputs: int, stride: int) -> list[nn.Module]:
        block = _Pseudo3D if stage else Residual
        further = (block(outputs, outputs) for _ in range(self.depths[stage] - 1))
        return [block(inputs, outputs, stride), *further]


class _Pseudo3D(Residual):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, stride)
        self.temporal = nn.Sequential(
            nn.Conv2d(outputs, outputs, (3, 1), padding=(1, 0), bias=False), nn.BatchNorm2d(outputs)
        )

    def forward(self, features: Tensor, batch: int = 1) -> Tensor:
        """(batch * time, channels, height, width)"""
        spatial = self.first(features).relu_().movedim(1, -1)
        # As (batch, channels, time, pixels), without a copy, the 3 x 1 x 1 convolution is a 2D one.
        by_time = spatial.flatten(1, 2).unflatten(0, (batch, -1)).movedim(-1, 1)
        both = (spatial + self.temporal(by_time).movedim(1, -1).reshape(spatial.shape)).relu_()
        return self._finish(both.movedim(-1, 1), features)
