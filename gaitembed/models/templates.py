"""The image of a walk that 2D networks read: a template, or several stacked as channels, as in gei+cgi."""

import numpy as np

from gaitembed.baselines.templates import CHANNELS, FROM_FRAMES, template_of
from gaitembed.walks.table import Clip

TEMPLATES = (*CHANNELS, "gei+cgi")


def channels_of(template: str) -> int:
    return sum(CHANNELS[name] for name in template.split("+"))


def is_from_frames(template: str) -> bool:
    return any(name in FROM_FRAMES for name in template.split("+"))


def image_of(template: str, clip: Clip) -> np.ndarray:
    return np.concatenate([template_of(name, clip) for name in template.split("+")])
