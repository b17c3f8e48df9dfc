"""Changes that make a trained network quicker, and that only a frozen copy can take."""

from itertools import pairwise

from torch import nn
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
