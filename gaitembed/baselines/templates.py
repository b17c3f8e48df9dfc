"""Templates: one image for a walk, and matching them directly."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from gaitembed.baselines.cycles import leg_spread, whole_cycles
from gaitembed.baselines.method import Method, frames_of
from gaitembed.errors import GaitError
from gaitembed.walks.table import Clip

CHANNELS = {"gei": 1, "geni": 1, "gfi": 1, "cgi": 3}
FROM_FRAMES = ("gfi", "cgi")
"""The templates that an energy image alone cannot give."""

_LEAST_FLOW = 0.5 / 64  # of the frame's height


def template_of(name: str, clip: Clip) -> np.ndarray:
    """(channels, height, width) uint8."""
    check_template(name)
    if name == "gei":
        return clip.energy[None]
    if name == "geni":
        image = entropy(clip.energy / 255)[None]
    else:
        frames = whole_cycles(frames_of(clip))
        image = flow_image(frames)[None] if name == "gfi" else chrono_image(frames)
    return (255 * image).round().astype(np.uint8)


def check_template(name: str) -> None:
    if name not in tuple(CHANNELS):
        raise GaitError(f"there is no template {name!r}. Use one of {', '.join(CHANNELS)}.")


def pixels_of(name: str, clip: Clip) -> np.ndarray:
    """The template as a vector of floats in 0..1."""
    return template_of(name, clip).ravel() / np.float32(255)


def entropy(p: np.ndarray) -> np.ndarray:
    """Bits in a pixel that is on with probability p."""
    return -np.sum([q * np.log2(np.maximum(q, 1e-12)) for q in (p, 1 - p)], axis=0)


def flow_image(frames: np.ndarray) -> np.ndarray:
    """How often each pixel moves from one frame to the next."""
    moving = np.zeros(frames.shape[1:])
    for before, after in pairwise(frames):
        flow = cv2.calcOpticalFlowFarneback(before, after, np.empty(0), 0.5, 1, 5, 1, 5, 1.1, 0)
        moving += np.hypot(flow[..., 0], flow[..., 1]) > _LEAST_FLOW * len(before)
    return moving / max(len(frames) - 1, 1)


def chrono_image(frames: np.ndarray) -> np.ndarray:
    """Each frame's contour, blue with the legs together, through green, to red at full stride."""
    spread = leg_spread(frames)
    phase = (spread - spread.min()) / max(np.ptp(spread), 1e-6)
    colours = np.clip([2 * phase - 1, 1 - abs(2 * phase - 1), 1 - 2 * phase], 0, 1)
    square = np.ones((3, 3), np.uint8)
    contours = np.array([cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, square) for frame in frames]) / 255
    return np.tensordot(colours, contours, 1) / len(frames)


@dataclass
class Geni(Method):
    """The gait entropy image (Bashir, Xiang and Gong), which is bright where the silhouette varies.

    Its pixels are the vector. Ours is taken over the whole walk, not over whole cycles.
    """

    template = "geni"

    @property
    def needs_frames(self) -> bool:
        return self.template in FROM_FRAMES

    def describe(self, clip: Clip) -> np.ndarray:
        return pixels_of(self.template, clip)


class Gfi(Geni):
    """The gait flow image (Lam, Cheung and Liu), which shows how often each pixel moves.

    Ours uses Farnebäck's optical flow, and counts a move of over 1/128 of the frame's height.
    """

    template = "gfi"


class Cgi(Geni):
    """The chrono-gait image (Wang et al.), which colours each frame's contour by its phase in the step.

    Our contour is the morphological gradient, and our phase is the legs' spread between its least and
    greatest in the walk.
    """

    template = "cgi"
