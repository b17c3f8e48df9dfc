"""GEINet (Shiraga et al. 2016), which is also the trunk of Takemura's 2in and 3in networks."""

from torch import Tensor, nn

from gaitembed.models.backbones import channels_last
from gaitembed.models.peers.layers import Centre, ResponseNorm, initialise, output_size


class GEINet(nn.Module):
    """GEINet (Shiraga et al. 2016): two convolutions and a linear layer turn a GEI into 1,024 features.

    They are compared by Euclidean distance. Takemura's 2in and 3in are the same network without dropout. Ours
    standardises each input pixel by batch norm without parameters, which speeds up learning.
    """

    def __init__(self, height: int, channels: int = 1, dropout: float = 0.5) -> None:
        super().__init__()
        shape = channels, height, height * 11 // 16
        self.centre = Centre(*shape)
        self.trunk = nn.Sequential(
            *(nn.Conv2d(channels, 18, 7), nn.ReLU(inplace=True), nn.MaxPool2d(2), ResponseNorm(18)),
            *(nn.Conv2d(18, 45, 5), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2), ResponseNorm(45)),
        )
        size = output_size(self.trunk, *shape)
        self.project = nn.Sequential(nn.Flatten(), nn.Linear(size, 1024), nn.ReLU(), nn.Dropout(dropout))
        initialise(self)

    def forward(self, gei: Tensor) -> Tensor:
        return self.project(self.trunk(channels_last(self.centre(gei))))
