"""GaitSet (Chao et al. 2019), which reads a walk as a set of frames."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from gaitembed.models.backbones import channels_last
from gaitembed.models.peers.layers import max_over_time, part_weights, start_by_xavier, strips

_PYRAMID = (1, 2, 4, 8, 16)


class GaitSet(nn.Module):
    """GaitSet (Chao et al. 2019) turns frames in any order into 62 parts, which share one Euclidean distance.

    One path reads each frame. A second reads the maximum over the frames, after each stage of the first.
    `width` is 32 as published for CASIA-B, and 64 for OU-MVLP.
    """

    def __init__(self, height: int, width: int = 32, dimensions: int = 256) -> None:
        super().__init__()
        self.frame_path = nn.ModuleList(
            [_stage(1, width, 5), _stage(width, 2 * width), _stage(2 * width, 4 * width)]
        )
        self.set_path = nn.ModuleList([_stage(width, 2 * width), _stage(2 * width, 4 * width)])
        self.project = part_weights(2 * sum(_PYRAMID), 4 * width, dimensions)
        start_by_xavier(self)

    def forward(self, frames: Tensor) -> Tensor:
        batch = frames.shape[0]
        each = max_pool2d(self.frame_path[0](channels_last(frames.flatten(0, 1)[:, None])), 2)
        whole = max_pool2d(self.set_path[0](max_over_time(each, batch)), 2)
        each = max_pool2d(self.frame_path[1](each), 2)
        whole = self.set_path[1](whole + max_over_time(each, batch))
        pooled = max_over_time(self.frame_path[2](each), batch)
        maps = pooled, whole + pooled
        parts = torch.cat([strips(features, count) for count in _PYRAMID for features in maps], 1)
        return torch.einsum("bpc,pcd->bpd", parts, self.project)


def _stage(inputs: int, outputs: int, first_size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, first_size, padding=first_size // 2, bias=False),
        nn.LeakyReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        nn.LeakyReLU(inplace=True),
    )
