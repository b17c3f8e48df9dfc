"""Telling a walker's shadows from the walker. `light` is the picture's brightness over the empty scene's."""

import cv2
import numpy as np

from gaitembed.video.boxes import pieces_of, touching
from gaitembed.video.ranks import quantile

_SOFT_SLOPE = 2.6  # of the light, for each picture height
_EDGE = 0.13  # of the light, within three pixels
_DARKEST_SOFT, _DARKEST, _BRIGHTEST = 0.6, 0.4, 1.1
_SHINS, _ANKLES = 0.7, 0.84  # of the height, from the top
_PLAIN = 4  # grey levels
_SQUARE = np.ones((3, 3), np.uint8)


def soft_light(light: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The part of the light that changes gradually, as a shadow on a wall does. A body has a sharp edge.

    `edges` is the empty scene's contrast about each pixel.
    """
    smooth = cv2.GaussianBlur(light, (3, 3), 0)
    # On a plain surface, even a deep shadow can be reached from the open scene without crossing an edge.
    plain = cv2.blur((edges < _PLAIN).astype(np.float32), (15, 15)) > 0.5
    slope = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, _SQUARE) / smooth
    possible = plain & (slope < _EDGE) & (smooth > _DARKEST) & (smooth < _BRIGHTEST)
    gentle = cv2.morphologyEx(possible.view(np.uint8), cv2.MORPH_OPEN, _SQUARE)
    unchanged = cv2.erode(gentle * (np.abs(smooth - 1) < 0.05), _SQUARE)
    reached = touching(gentle > 0, unchanged > 0) > 0
    return np.where(
        reached, cv2.blur(smooth, (3, 3)), 1 - _nowhere_steep(np.clip(1 - smooth, 0, 1 - _DARKEST_SOFT))
    )


def cast_shadow(
    mask: np.ndarray, seen: np.ndarray, scene: np.ndarray, tint: np.ndarray, colour: np.ndarray
) -> np.ndarray:
    """Darker pixels of the same hue, where something more speaks for a shadow: grey clothes look alike too.

    `seen` and `scene` are grey. `tint` is the change in hue and `colour` the scene's distance from grey, both
    in units of the noise.
    """
    light = seen / scene
    # Only the sky lights a shadow, so the deeper it is, the more its hue may differ.
    same_hue = tint < 1 + 3 * np.abs(1 - light)
    alike = same_hue & (light > _DARKEST) & (light < 1)
    shadow = alike & ((colour * light > 3 * np.maximum(tint, 1)) | _keeps_texture(seen, scene))
    labels, pieces = pieces_of(cv2.dilate(mask, np.ones((len(mask) // 8 | 1, 1), np.uint8)), len(mask))
    for piece in pieces:
        at = piece.box.pixels
        body = (labels[at] == piece.labels[0]) & (mask[at] > 0) & ~shadow[at]
        if body.any():
            shadow[at] |= body & alike[at] & _on_the_ground(body, seen[at], scene[at], same_hue[at])
    return shadow


def wall_shadow(picture: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Where the scene's pattern shows through, only darker, and what is as dark close by. Boolean."""
    seen, scene = (
        cv2.log(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) + np.float32(4)) for image in (picture, empty)
    )
    light = seen - scene
    unexplained, pattern = (
        cv2.blur(each**2, (7, 7)) - cv2.blur(each, (7, 7)) ** 2 for each in (light, scene)
    )
    shows = (unexplained < 0.2 * pattern) & (light > np.log(_DARKEST)) & (light < np.log(0.85))
    sure = cv2.erode(shows.view(np.uint8), _SQUARE)
    if cv2.countNonZero(sure) >= 100:
        # Every channel is dimmed alike, and the pattern shows through a good part of the whole.
        dimming = cv2.log((picture + np.float32(4)) / (empty + np.float32(4))) - np.median(light[sure > 0])
        close = cv2.dilate(sure, np.ones((41, 41)))
        as_dark = cv2.bitwise_and(cv2.inRange(dimming, np.full(3, -0.16), np.full(3, 0.16)), close)
        if as_dark[sure > 0].sum() > 0.1 * cv2.countNonZero(as_dark):
            return cv2.dilate(cv2.morphologyEx(as_dark, cv2.MORPH_OPEN, _SQUARE), _SQUARE) > 0
    return np.zeros_like(shows)


def _nowhere_steep(dimming: np.ndarray) -> np.ndarray:
    """The highest such surface under it: down the columns, then along the rows."""
    slope = _SOFT_SLOPE / len(dimming)
    for _ in range(2):
        ramp = np.arange(len(dimming), dtype=np.float32)[:, None] * slope
        downwards = np.minimum.accumulate(dimming - ramp) + ramp
        dimming = (np.minimum.accumulate((downwards + ramp)[::-1])[::-1] - ramp).T
    return dimming


def _keeps_texture(seen: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """The ground's pattern shows through a shadow, and not through a leg."""
    first, second = (image - cv2.blur(image, (3, 3)) for image in (seen, scene))
    both, firsts, seconds = (cv2.blur(image, (7, 7)) for image in (first * second, first**2, second**2))
    return (seconds > 4) & (both > 0) & (both * both > 0.6 * firsts * seconds)


def _on_the_ground(body: np.ndarray, seen: np.ndarray, scene: np.ndarray, same_hue: np.ndarray) -> np.ndarray:
    """Out of reach of the upright body, or about its feet and unlike its shins."""
    filled = body.sum(0)
    upright = filled > 0.6 * filled.max()
    rows = np.flatnonzero(body[:, upright].any(1))
    top, height = rows[0], rows[-1] + 1 - rows[0]
    reach = cv2.dilate(upright[None].view(np.uint8), np.ones((1, height // 2 | 1), np.uint8)) > 0
    shins, ankles = top + int(_SHINS * height), top + int(_ANKLES * height)
    legs = (body & reach)[shins:ankles]
    darkest = np.full_like(scene, _DARKEST)
    if legs.any() and same_hue[shins:ankles][legs].mean() > 0.5:
        trousers = quantile(seen[shins:ankles][legs], 0.3) / scene
        darkest = np.where(trousers < 0.9, np.minimum(0.4 + 0.6 * trousers, 0.8), 0.6)
    feet = np.arange(len(body))[:, None] >= ankles
    return ~reach | (feet & (seen > darkest * scene))
