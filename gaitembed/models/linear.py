"""A linear map of the energy image, to fuse with the networks."""

import torch
from torch import Tensor, nn


class LinearEnergy(nn.Module):
    """(batch, channels, height, width) -> (batch, dimensions), the same for a mirror image.

    It is trained under heavy noise, which leaves it only coarse cues such as build and stride. Those
    carry over to people unlike the training people, where a deep network's finer cues mislead it.
    """

    def __init__(self, height: int, channels: int = 1, dimensions: int = 48, noise: float = 0.3) -> None:
        super().__init__()
        pixels = channels * height * (height * 11 // 32)
        self.noise = noise
        self.project = nn.Linear(pixels, dimensions, bias=False)
        nn.init.normal_(self.project.weight, std=1e-3)  # no loss would wash out a larger random start
        self.centre = nn.BatchNorm1d(dimensions, affine=False)

    def forward(self, gei: Tensor) -> Tensor:
        folded = ((gei + gei.flip(-1)) / 2).chunk(2, -1)[0].flatten(1)
        if self.centre.training:  # with batch norm frozen, its statistics and the noise both rest
            folded = folded + self.noise * torch.randn_like(folded)
        return self.centre(self.project(folded))
