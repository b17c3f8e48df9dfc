"""Layers that several published networks share."""

import math

import torch
from torch import Tensor, nn


class Centre(nn.Module):
    """Takes away the mean image of the training walks, which would drown the differences between people.

    It has no parameters. The large epsilon keeps pixels that hardly vary from being blown up.
    """

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(math.prod(shape), eps=1 / 16, affine=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.norm(images.flatten(1)).view(images.shape)


class ResponseNorm(nn.Module):
    """`nn.LocalResponseNorm(5, 1e-4, 0.75, 2)`, with the sum over channels as a product, which is quicker."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        band = torch.ones(channels, channels).triu(-2).tril(2) * 1e-4 / 5
        self.register_buffer("band", band, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        last = features.movedim(1, -1)
        root = ((last * last) @ self.get_buffer("band") + 2).rsqrt()
        return (last * (root * root.sqrt())).movedim(-1, 1)


def initialise(network: nn.Module) -> None:
    """Keeps the activations' scale from layer to layer, since these networks normalise only their input."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


@torch.no_grad()
def output_size(network: nn.Module, *shape: int) -> int:
    return network(torch.zeros(1, *shape)).numel()


def start_by_xavier(network: nn.Module) -> None:
    """The first weights of GaitSet and of OpenGait's networks."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.xavier_uniform_(layer.weight)
        elif isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.weight, 1, 0.02)


def part_weights(parts: int, inputs: int, outputs: int) -> nn.Parameter:
    """A separate linear map for each part."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(parts, inputs, outputs)))


def max_over_time(features: Tensor, batch: int) -> Tensor:
    """(batch * time, channels, height, width) -> (batch, channels, height, width), with channels last."""
    steps = features.movedim(1, -1).unflatten(0, (batch, -1))
    # `max` keeps indices for the backward pass, where `amax` would compare the whole map again.
    return (steps.max(1).values if steps.requires_grad else steps.amax(1)).movedim(-1, 1)


def strips(features: Tensor, count: int) -> Tensor:
    """(batch, channels, height, width) -> (batch, count, channels): each strip's mean plus maximum."""
    pixels = features.movedim(1, -1).flatten(1, 2).unflatten(1, (count, -1))
    return pixels.mean(2) + pixels.amax(2)
