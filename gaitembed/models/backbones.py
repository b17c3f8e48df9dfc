"""The two networks. Both stride early, and spend their width after pooling over time."""

import torch
from torch import Tensor, nn

from gaitembed.models.attention import make_attention, pool

DIMENSIONS = 256


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def channels_last(images: Tensor) -> Tensor:
    """Also for one channel, where `contiguous` leaves strides that convolutions take for channels first."""
    return images.movedim(1, -1).flatten().view(images.movedim(1, -1).shape).movedim(-1, 1)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.first = convolution(inputs, outputs, stride=stride)
        self.second = convolution(outputs, outputs)
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else convolution(inputs, outputs, 1)
        self.stride = stride

    def forward(self, features: Tensor) -> Tensor:
        return self._finish(self.first(features).relu_(), features)

    def _finish(self, hidden: Tensor, features: Tensor) -> Tensor:
        # Not the shortcut's own stride: on a CPU, torch 2.13 can crash in the backward pass of a narrow one.
        if self.stride > 1:
            features = channels_last(features[:, :, :: self.stride, :: self.stride])
        return self.second(hidden).add_(self.shortcut(features)).relu_()


def stem(inputs: int, width: int, height: int) -> nn.Sequential:
    """Frames of either size -> (batch, 2 * width, 16, 11)."""
    layers = [convolution(inputs, width, 5, 2), nn.ReLU(inplace=True)]
    if height == 128:
        layers += [convolution(width, width, 3, 2), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, Residual(width, 2 * width, 2))


class Head(nn.Module):
    """(batch, inputs, 16, 11) -> (batch, dimensions), through 8 horizontal strips."""

    def __init__(self, inputs: int, width: int, attention: bool, dimensions: int = DIMENSIONS) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Residual(inputs, 4 * width), Residual(4 * width, 6 * width, 2), Residual(6 * width, 6 * width)
        )
        self.attention = make_attention(6 * width, 8, attention)
        self.project = nn.Sequential(
            nn.Linear(8 * 12 * width, 12 * width, bias=False),
            nn.BatchNorm1d(12 * width),
            nn.ReLU(inplace=True),
            nn.Linear(12 * width, dimensions, bias=False),
            nn.BatchNorm1d(dimensions, affine=False),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = self.body(features)
        strips = pool(features.movedim(1, -1), self.attention(features).movedim(1, -1), dim=2)
        return self.project(strips.flatten(1))


class EnergyNet(nn.Module):
    """A 2D CNN on the gait energy image: (batch, channels, height, width) -> (batch, dimensions)."""

    def __init__(
        self,
        height: int,
        width: int = 32,
        attention: bool = True,
        channels: int = 1,
        dimensions: int = DIMENSIONS,
    ) -> None:
        super().__init__()
        self.stem = stem(channels, width, height)
        self.head = Head(2 * width, width, attention, dimensions)

    def forward(self, gei: Tensor) -> Tensor:
        return self.head(self.stem(channels_last(gei)))


class Readout(nn.Module):
    """A linear map of the head's vector and the early features. training/readout.py fits it, and says why."""

    centre: Tensor

    def __init__(self, inputs: int, dimensions: int) -> None:
        super().__init__()
        # Taken off first, because in half precision the bias could not cancel so large a mean.
        self.register_buffer("centre", torch.zeros(inputs))
        self.project = nn.Linear(inputs, dimensions)

    def forward(self, features: Tensor) -> Tensor:
        return self.project(features - self.centre)


class SequenceNet(nn.Module):
    """A 3D CNN on ordered silhouettes: (batch, time, height, width) -> (batch, 256). Time is at least 8.

    With a `readout`, the vector has that many dimensions. Each 3D convolution is written as a 2D one over
    frames stacked as channels, which is the same sum and has faster kernels.
    """

    def __init__(
        self,
        height: int,
        width: int = 32,
        head_width: int | None = None,
        attention: bool = True,
        readout: int = 0,
    ) -> None:
        super().__init__()
        self.stem = stem(4, width, height)
        self.motion = nn.Sequential(convolution(4 * width, 3 * width), nn.ReLU(inplace=True))
        self.rhythm = convolution(9 * width, 3 * width, 1)
        self.attention = make_attention(3 * width, 16, attention)
        self.head = Head(6 * width, head_width or width, attention)
        self.readout = Readout(DIMENSIONS + 16 * 20 * width, readout) if readout else None

    def forward(self, frames: Tensor) -> Tensor:
        if self.readout:
            return self.readout(self.deep_and_early(frames))
        return self.head(self._shapes_and_motion(frames)[1].movedim(-1, 1))

    def deep_and_early(self, frames: Tensor) -> Tensor:
        """The head's vector, then the mean and maximum of each early channel in each of 16 strips."""
        shapes, motion = self._shapes_and_motion(frames)
        early = torch.cat([shapes.mean(1), shapes.amax(1), motion], -1)
        strips = torch.cat([early.mean(2, dtype=torch.float32), early.amax(2)], -1)
        return torch.cat([self.head(motion.movedim(-1, 1)), strips.flatten(1)], 1)

    def _shapes_and_motion(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The stem's features at each time, and the later ones pooled over time. Channels are last."""
        batch = frames.shape[0]
        shapes = self.stem(_stack_in_time(frames.flatten(0, 1)[:, None], batch, size=4, stride=2))
        features = self.motion(_stack_in_time(shapes, batch, size=2, stride=2))
        # This layer sees 14 frames, a whole step, and so can tell the cadence.
        rhythm = self.rhythm(_stack_in_time(features, batch, size=3, stride=1, padding=1))
        features = (features + rhythm).relu_()
        pooled = pool(_by_time(features, batch), _by_time(self.attention(features), batch), dim=1)
        return _by_time(shapes, batch), pooled


def _by_time(features: Tensor, batch: int) -> Tensor:
    """(batch * time, channels, height, width) -> (batch, time, height, width, channels), without a copy."""
    return features.movedim(1, -1).unflatten(0, (batch, -1))


def _stack_in_time(features: Tensor, batch: int, size: int, stride: int, padding: int = 0) -> Tensor:
    """(batch * time, channels, ...) -> (batch * windows, size * channels, ...), channels last in memory."""
    steps = _by_time(features, batch)
    if padding:
        steps = nn.functional.pad(steps, (0, 0, 0, 0, 0, 0, padding, padding))
    starts = steps.shape[1] - size + 1
    return (
        torch.cat([steps[:, k : k + starts : stride] for k in range(size)], -1).flatten(0, 1).movedim(-1, 1)
    )


class PlainGei(nn.Module):
    """The gait energy image itself as the vector: the baseline that needs no training."""

    def __init__(self, height: int) -> None:
        super().__init__()

    def forward(self, gei: Tensor) -> Tensor:
        return gei.flatten(1)
