"""Telling a walker's shadows from the walker. `light` is the picture's brightness over the empty scene's."""

import cv2
import numpy as np

from gaitembed.data.video.boxes import pieces_of

_SOFT_SLOPE = 2.6  # of the light, for each picture height
_DARKEST_SOFT, _DARKEST_CAST = 0.6, 0.4
_ANKLES = 0.84  # of the height, from the top
_SHINS = 0.7


def soft_shadow(light: np.ndarray) -> np.ndarray:
    """The part of the light that fades gradually, as on a wall or under clouds. A body has a sharp edge."""
    dimming = np.clip(1 - cv2.blur(light, (3, 3)), 0, 1 - _DARKEST_SOFT)
    for _ in range(2):  # the highest surface under it that is nowhere steep: down the columns, then the rows
        ramp = np.arange(len(dimming), dtype=np.float32)[:, None] * (_SOFT_SLOPE / len(light))
        downwards = np.minimum.accumulate(dimming - ramp) + ramp
        dimming = (np.minimum.accumulate((downwards + ramp)[::-1])[::-1] - ramp).T
    return 1 - dimming


def cast_shadow(
    mask: np.ndarray, light: np.ndarray, scene: np.ndarray, tint: np.ndarray, colour: np.ndarray
) -> np.ndarray:
    """Darker pixels of the same hue, where something more speaks for a shadow: grey clothes look alike too.

    `tint` is the change in hue and `colour` the scene's distance from grey, both in units of the noise.
    """
    # Only the sky lights a shadow, so the deeper it is, the more its hue may differ.
    alike = (light > _DARKEST_CAST) & (light < 1) & (tint < 1 + 3 * (1 - light))
    shadow = alike & ((colour * light > 3 * np.maximum(tint, 1)) | _keeps_texture(light * scene, scene))
    labels, pieces = pieces_of(cv2.dilate(mask, np.ones((len(mask) // 8 | 1, 1), np.uint8)), len(mask))
    for piece in pieces:
        box = piece.box
        own = (labels[box.pixels] == piece.labels[0]) & mask[box.pixels].view(bool) & ~shadow[box.pixels]
        if own.any():
            shadow[box.pixels] |= (
                own & alike[box.pixels] & _on_the_ground(own, light[box.pixels], alike[box.pixels])
            )
    return shadow


def _keeps_texture(seen: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """The ground's pattern shows through a shadow, and not through a leg."""
    first, second = (image - cv2.blur(image, (3, 3)) for image in (seen, scene))
    both, firsts, seconds = (
        cv2.blur(a * b, (7, 7)) for a, b in ((first, second), (first, first), (second, second))
    )
    return (seconds > 4) & (both > 0) & (both * both > 0.6 * firsts * seconds)


def _on_the_ground(figure: np.ndarray, light: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Out of reach of the upright body, or about its feet and lighter than its shins."""
    filled = figure.sum(0)
    upright = filled > 0.6 * filled.max()
    rows = np.flatnonzero(figure[:, upright].any(1))
    top, height = rows[0], rows[-1] + 1 - rows[0]
    reach = cv2.dilate(upright[None].view(np.uint8), np.ones((1, height // 2 | 1), np.uint8)) > 0
    shins, ankles = top + int(_SHINS * height), top + int(_ANKLES * height)
    legs = (figure & reach)[shins:ankles]
    trousers = np.where(alike, light, 0)[shins:ankles][legs]
    darkest = min(np.quantile(trousers, 0.3) + 0.15, 0.78) if legs.any() else 0.6
    ground = ~reach | np.zeros_like(figure)
    ground[ankles:] |= light[ankles:] > darkest
    return ground
