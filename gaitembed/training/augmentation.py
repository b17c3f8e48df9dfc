"""One random distortion for each walk, the same for its energy image and all its frames."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from gaitembed.training.settings import AugmentSettings

# Half the width and height of an erased box, where the frame runs from -1 to 1.
_SMALLEST_BOX, _LARGEST_BOX = (0.15, 0.05), (0.5, 0.25)
_OUTSIDE = 2.0
# How far a corner moves inwards, in a square of the frame's height that runs from -1 to 1: 9 pixels in 64.
_FURTHEST_CORNER = 9 / 32


class Distortion(NamedTuple):
    warp: Tensor
    """(walks, 2, 3): where each output pixel is read from. With perspective, a third row divides the two."""
    box: Tensor
    """(walks, 2, 2): the centre and half size of what is erased, as x and y."""
    thickness: Tensor
    """(walks,)"""


def draw_distortion(
    settings: AugmentSettings, random: np.random.Generator, people: int, walks: int, shape: tuple[int, int]
) -> Distortion:
    """Drawn on the host, so that a seed gives the same batches on every device."""
    count = people * walks

    def within(bound: float, size: int = count) -> np.ndarray:
        return random.uniform(-bound, bound, size)

    angle = np.radians(within(settings.rotate))
    if settings.rotate_share < 1:
        angle *= random.random(count) < settings.rotate_share
    widening = np.exp(
        within(settings.aspect_per_person, people).repeat(walks) + within(settings.aspect_per_walk)
    )
    across = np.where(random.random(count) < settings.flip, -1, 1) / widening
    zoom = np.exp(within(settings.scale))
    cos, sin = np.cos(angle) / zoom, np.sin(angle) / zoom
    tall = shape[0] / shape[1]  # both axes run from -1 to 1, so a unit of y is this many units of x
    affine = [
        [across * cos, across * tall * (within(settings.shear) - sin), 2 * tall * within(settings.shift)],
        [sin / tall, cos, 2 * within(settings.shift)],
    ]
    erased = random.random((count, 1)) < settings.erase
    box = [
        random.uniform(-0.9, 0.9, (count, 2)),
        random.uniform(_SMALLEST_BOX, _LARGEST_BOX, (count, 2)) * erased,
    ]
    warp = np.moveaxis(np.array(affine), -1, 0)
    if settings.perspective:
        chosen = random.random(count) < settings.perspective
        homography = _trapezoid(random.uniform(0, _FURTHEST_CORNER, (2, 2, count)) * chosen, tall)
        warp = np.concatenate([warp @ homography, homography[:, 2:]], 1)
    parts = warp, np.stack(box, 1), within(settings.thickness)
    return Distortion(*(torch.from_numpy(np.ascontiguousarray(part, np.float32)) for part in parts))


def _trapezoid(inwards: np.ndarray, tall: float) -> np.ndarray:
    """(walks, 3, 3): takes the square around the frame to one whose corners have moved sideways.

    `inwards` is (left and right, top and bottom, walks).
    """
    left, right = inwards
    (top_width, bottom_width), (top_centre, bottom_centre) = 1 - (left + right) / 2, tall * (left - right) / 2
    tilt = (top_width - bottom_width) / (top_width + bottom_width)
    top, bottom = top_centre * (1 - tilt), bottom_centre * (1 + tilt)
    zero, one = np.zeros_like(tilt), np.ones_like(tilt)
    rows = [
        [top_width * (1 - tilt), (bottom - top) / 2, (bottom + top) / 2],
        [zero, one, tilt],
        [zero, tilt, one],
    ]
    return np.moveaxis(np.array(rows), -1, 0)


def distort(images: Tensor, distortion: Distortion) -> Tensor:
    """uint8 (walks, any, height, width) -> floats in 0..1. Time is channels, so one grid serves a walk."""
    warp, shape = distortion.warp, list(images.shape)
    grid = affine_grid(warp[:, :2], shape, align_corners=False)
    if warp.shape[1] == 3:
        grid = grid / affine_grid(warp[:, 2:].repeat(1, 2, 1), shape, align_corners=False)
    centre, half_size = distortion.box[:, None, None].unbind(-2)
    erased = ((grid - centre).abs() < half_size).all(-1, keepdim=True)
    grey = grid_sample(images / 255, grid.masked_fill(erased, _OUTSIDE), align_corners=False)
    return grey.addcmul(grey * (1 - grey), distortion.thickness[:, None, None, None]).clamp_(0, 1)
