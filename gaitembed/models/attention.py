"""Pixel-level spatial attention, and the pooling that it steers."""

import torch
from torch import Tensor, nn


class SpatialAttention(nn.Module):
    """Weights each pixel of a feature map by how much it says about identity.

    The weights steer pooling, over time or along a strip. That lets the network pass over a broken
    frame, a bag or a shadow, which a convolution alone cannot do.
    """

    def __init__(self, channels: int, rows: int, hidden: int = 16) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, hidden, 1)
        self.row_bias = nn.Parameter(torch.zeros(hidden, rows, 1))  # head, trunk and legs are not alike
        self.score = nn.Conv2d(hidden, 1, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, channels, height, width) -> saliency (batch, 1, height, width), in 0..1."""
        hidden = self.squeeze(features)
        return self.score((hidden + self.row_bias.to(hidden.dtype)).relu()).sigmoid()


class EvenAttention(nn.Module):
    """Attention switched off: every pixel counts the same."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.ones_like(features[:, :1])


def make_attention(channels: int, rows: int, enabled: bool) -> nn.Module:
    return SpatialAttention(channels, rows) if enabled else EvenAttention()


def pool(features: Tensor, saliency: Tensor, dim: int) -> Tensor:
    """The saliency-weighted mean and maximum over `dim`. Channels are last, and come out doubled."""
    weighted = features * saliency
    mean = weighted.mean(dim) / (saliency.mean(dim) + 1e-3)
    return torch.cat([mean.to(features.dtype), weighted.amax(dim)], -1)
