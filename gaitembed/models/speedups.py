"""Changes that make a trained network quicker, and that only a frozen copy can take."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


def fold_batch_norm(network: nn.Module) -> None:
    """Moves each batch norm that follows a convolution into that convolution's weights."""
    for layers in [module for module in network.modules() if type(module) is nn.Sequential]:
        for index, (convolution, norm) in enumerate(pairwise(list(layers))):
            if (
                type(convolution) is nn.Conv2d
                and isinstance(norm, nn.BatchNorm2d | nn.SyncBatchNorm)
                and norm.track_running_stats
            ):
                layers[index], layers[index + 1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()


class InBfloat16(nn.Module):
    """Runs a network under autocast, with its weights converted once and not at every call."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.bfloat16()

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return self.network(inputs.bfloat16())
