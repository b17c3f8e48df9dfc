"""GaitNet (Song and others), which segments a few pictures of a walk and recognises their masks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from gaitembed.console import note
from gaitembed.models.backbones import EnergyNet, Residual, convolution
from gaitembed.models.fusion import Fusion, windows
from gaitembed.models.matcher import Described
from gaitembed.models.networks import tensor_of
from gaitembed.walks.table import Clip, Embedding
from gaitembed.wording import counted

_EVERY = 3  # frames from one picture of a stack to the next, so that 8 span a gait cycle
_PICTURES_AT_ONCE = 128
_SHARPNESS = 4  # lets the logits grow decisive in few steps


class SegmentationNet(nn.Module):
    """Fully convolutional: grey pictures (..., height, width) in 0..1 -> the logits of their masks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(4, width, 5, 2), nn.ReLU(inplace=True))
        self.coarse = nn.Sequential(
            *(convolution(width, 2 * width, 3, 2), nn.ReLU(inplace=True), Residual(2 * width, 2 * width)),
            *(convolution(2 * width, width, 1), nn.Upsample(scale_factor=2)),
        )
        self.finish = nn.Sequential(
            *(convolution(width, width), nn.ReLU(inplace=True), nn.Conv2d(width, 4, 1), nn.PixelShuffle(2))
        )

    def forward(self, pictures: Tensor) -> Tensor:
        grey = pictures.flatten(0, -3)
        box = (grey > 0).float()
        count = box.sum((1, 2), keepdim=True) + 1
        contrast = box * (grey - grey.sum((1, 2), keepdim=True) / count)
        contrast = contrast / (contrast.square().sum((1, 2), keepdim=True) / count + 1e-4).sqrt()
        # The pictures are aligned, so a pixel's place says much about it.
        rows, columns = (torch.linspace(-1, 1, size, device=grey.device) for size in grey.shape[1:])
        fine = self.fine(
            torch.stack([contrast, box, box * rows[:, None], box * columns.abs()], -1).movedim(-1, 1)
        )
        return _SHARPNESS * self.finish((fine + self.coarse(fine)).relu_()).reshape(pictures.shape)


class GaitNet(nn.Module):
    """GaitNet (Song and others): one net segments each picture, and one recognises the stacked soft masks.

    The layers and sizes are this project's: `segmentation_width` and `width` are the channels of the two
    nets, and the second is `gei_cnn` without attention. A stack is `model.window` pictures, which are
    grey and cut to the walker's box. Given masks without pictures, the second net runs alone.
    """

    def __init__(self, height: int, channels: int, segmentation_width: int = 8, width: int = 16) -> None:
        super().__init__()
        self.segment = SegmentationNet(segmentation_width)
        self.recognise = EnergyNet(height, width, attention=False, channels=channels)
        # It starts as a network on the stack's mean, since a stack may begin anywhere in the cycle.
        first = next(self.recognise.parameters())
        first.data = first.data[:, :1].repeat(1, channels, 1, 1)

    def forward(self, masks: Tensor) -> Tensor:
        """(batch, window, height, width) -> (batch, dimensions)"""
        return self.recognise(masks)


class GaitNetEmbedder(Fusion):
    """Its window is the pictures in a stack. A walk that comes as masks goes to the recognition net alone."""

    extras = frozenset({"pictures"})

    def branches(self, gei: Tensor | None, frames: Tensor | None) -> list[Tensor]:
        """`frames` are each walk's true masks, followed by their pictures if the stage reads any."""
        assert frames is not None
        masks, pictures = frames.tensor_split([self.config.window], 1)
        stage = self.config.recipe["model"]["stage"]
        if stage == "segmentation":
            return [torch.stack([self._segment(pictures), masks], 1).flatten(2)]
        if stage == "apart":
            self._segment.eval().requires_grad_(False)
        if stage != "recognition":
            masks = self._segment(pictures).sigmoid()
        return super().branches(None, masks)

    def describe_clips(self, clips: Iterable[Clip | Embedding]) -> Described:
        def watched() -> Iterator[Clip | Embedding]:
            masks = 0
            for clip in clips:
                masks += isinstance(clip, Clip) and clip.pictures is None
                yield clip
            if masks:
                note(f"{counted(masks, 'walk')} came without pictures, so only the recognition net ran.")

        return super().describe_clips(watched())

    @property
    def _segment(self) -> nn.Module:
        return self.networks[0].get_submodule("segment")

    def _clip_parts(self, clips: Sequence[Clip]) -> list[Tensor]:
        return super()._clip_parts([self.segmented(clip) for clip in clips])

    def segmented(self, clip: Clip) -> Clip:
        """With the soft masks of its pictures as its frames. Call it on the copy that `inference` gives."""
        if clip.pictures is None:
            return clip
        batches = tensor_of(clip.pictures).split(_PICTURES_AT_ONCE)
        logits = torch.cat([self._segment(self._pixels(batch)) for batch in batches])
        return replace(clip, frames=(255 * logits.sigmoid()).round().byte().cpu().numpy())

    def _inputs(self, frames: Tensor | None, template: Tensor | None) -> dict[str, Tensor]:
        assert frames is not None
        stretches = windows(frames, _EVERY * self.config.window)
        return {"frames": stretches.unflatten(1, (-1, _EVERY)).transpose(1, 2).flatten(0, 1)}
