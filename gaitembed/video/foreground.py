"""Which pixels of a picture are a person's, given the same place empty."""

import cv2
import numpy as np

from gaitembed.video.boxes import gather, pieces_of, touching
from gaitembed.video.ranks import median
from gaitembed.video.shadows import cast_shadow, soft_light

_WEAK, _STRONG = 2.4, 5.5  # times the noise; weak changes count only where they touch strong ones
_SMEAR = 0.045
_SHARP = 0.07  # of the light; the rim of a soft shadow bends less
_FAINT = 1.2
_UPPER_BODY = 0.7  # of the height, and a coat's with it
_LEAST_NOISE = 2.5  # grey levels
_MISALIGNMENT = 0.25  # of the contrast in the scene's own edges, which shake and compression move
_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


def soft_mask(picture: np.ndarray, empty: np.ndarray, flutter: np.ndarray) -> np.ndarray:
    """Two colour images, and how far the scene may stray -> how much of each pixel is covered, uint8."""
    seen, scene = picture + np.float32(4), empty + np.float32(4)  # ratios of near black are all noise
    seen_grey, scene_grey = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (seen, scene))
    light = seen_grey / scene_grey
    tint = colour_length(seen - _lit(scene, light))
    edges = cv2.morphologyEx(scene_grey, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    change = cv2.magnitude(seen_grey - scene_grey * soft_light(light, edges), tint)
    smooth = _smoothed(change)
    # Compression smears a strong change over the blocks around it.
    noise = np.maximum(
        np.maximum(_SMEAR * cv2.dilate(smooth, np.ones((33, 33), np.uint8)), flutter / np.float32(2)),
        max(1.4 * median(smooth[::2, ::2]), _LEAST_NOISE),
    )
    excess = (smooth - _MISALIGNMENT * np.maximum(edges - 4 * noise, 0)) / noise
    sharp = (np.abs(light - cv2.blur(light, (5, 5))) > _SHARP) | (tint > _WEAK * noise)
    mask = cv2.morphologyEx(
        touching(excess > _WEAK, (excess > _STRONG) & sharp), cv2.MORPH_CLOSE, _NEIGHBOURS
    )
    colour = colour_length(scene - cv2.cvtColor(scene_grey, cv2.COLOR_GRAY2BGR))
    mask[cast_shadow(mask, seen_grey, scene_grey, _smoothed(tint) / noise, colour / noise)] = 0
    mask = _without_lines(mask)
    mask = _filled(
        cv2.morphologyEx(mask | _faint_clothes(mask, change / noise), cv2.MORPH_CLOSE, _NEIGHBOURS)
    )
    # Blur spreads an edge both ways. It truly lies where the change is half of that just inside.
    share = (change + 2 * noise) / (cv2.dilate(smooth, np.ones((3, 3))) + 2 * noise)
    inside = cv2.erode(mask, _NEIGHBOURS, iterations=2)
    return cv2.convertScaleAbs(np.maximum(share * mask, inside), alpha=255)


def is_ghost(covered: np.ndarray, picture: np.ndarray, empty: np.ndarray) -> bool:
    """What stood long enough to join the background leaves its outline there, and none in the picture."""
    rim = cv2.morphologyEx((covered > 127).view(np.uint8), cv2.MORPH_GRADIENT, _NEIGHBOURS)
    now, before = (
        sum(cv2.mean(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _NEIGHBOURS), rim))
        for image in (picture, empty)
    )
    return now < 0.75 * before


def _lit(scene: np.ndarray, light: np.ndarray) -> np.ndarray:
    return scene * cv2.cvtColor(light, cv2.COLOR_GRAY2BGR)


def colour_length(colours: np.ndarray) -> np.ndarray:
    return cv2.sqrt(cv2.transform(colours * colours, np.full((1, 3), 1 / 3)))


def _smoothed(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (3, 3), 0.7)


def _faint_clothes(mask: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Within the hull of an upper body, a change that is lost in the noise counts if it is broad."""
    labels, pieces = pieces_of(mask, least_area=4)
    hull = np.zeros_like(mask)
    for body in gather(pieces):
        own = body.within(labels)
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(own)), 1)
        hull[int(body.box.top + _UPPER_BODY * body.box.height) :, body.box.pixels[1]] = 0
    clear = 1 - cv2.dilate(mask, _NEIGHBOURS)  # of the blur around what is found already
    broad = (
        cv2.blur(np.minimum(change, _WEAK) * clear, (5, 5))
        >= _FAINT * cv2.blur(clear.astype(np.float32), (5, 5)) + 0.05
    )
    return hull & cv2.dilate(hull & broad & clear, _NEIGHBOURS)


def _without_lines(mask: np.ndarray) -> np.ndarray:
    """Thin level streaks are edges of the scene that have shifted, or the last of a shadow."""
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((max(len(mask) // 40, 2) | 1, 1), np.uint8))


def _filled(mask: np.ndarray) -> np.ndarray:
    """Holes in the upper body are clothes that match the scene. One lower down may be between the legs."""
    outlines, links = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for hole, outer in zip(outlines, links[0, :, 3] if outlines else (), strict=True):
        if outer < 0:
            continue
        _, top, _, height = cv2.boundingRect(outlines[outer])
        _, y, columns, rows = cv2.boundingRect(hole)
        if y + rows < top + 0.7 * height or rows * columns < 0.003 * height**2:
            cv2.drawContours(mask, [hole], 0, 1, cv2.FILLED)
    return mask
