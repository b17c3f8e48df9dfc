"""Which pixels of a picture are a figure's, given the same place empty."""

import cv2
import numpy as np

from gaitembed.data.video.shadows import cast_shadow, soft_shadow

_WEAK, _STRONG = 2.4, 5.5  # times the noise; weak changes count only where they touch strong ones
_LEAST_NOISE = 2.5  # grey levels
_MISALIGNMENT = 0.2  # of the contrast in the scene's own edges, which shake and compression move
_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


def cover(picture: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Two colour images -> (height, width) uint8: how much of each pixel is covered."""
    seen, scene = picture + np.float32(4), empty + np.float32(4)  # ratios of near black are all noise
    seen_grey, scene_grey = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (seen, scene))
    light = seen_grey / scene_grey
    tint = _length(seen - _lit(scene, light))
    change = cv2.magnitude(seen_grey - scene_grey * soft_shadow(light), 1.5 * tint)
    smooth = _smoothed(change)
    noise = max(1.4 * float(np.median(smooth[::2, ::2])), _LEAST_NOISE)
    excess = smooth - _MISALIGNMENT * cv2.morphologyEx(scene_grey, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    mask = _touching(excess > _WEAK * noise, excess > _STRONG * noise)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _NEIGHBOURS)
    colour = _length(scene - cv2.cvtColor(scene_grey, cv2.COLOR_GRAY2BGR))
    mask[cast_shadow(mask, light, scene_grey, _smoothed(tint) / noise, colour / noise)] = 0
    mask = _filled(_without_lines(mask))
    # Blur spreads an edge both ways. It truly lies where the change is half of that just inside.
    share = change / np.maximum(cv2.dilate(smooth, np.ones((3, 3))), _WEAK * noise)
    inside = cv2.erode(mask, _NEIGHBOURS, iterations=2)
    return cv2.convertScaleAbs(np.maximum(share * mask, inside), alpha=255)


def _lit(scene: np.ndarray, light: np.ndarray) -> np.ndarray:
    return scene * cv2.cvtColor(light, cv2.COLOR_GRAY2BGR)


def _length(colours: np.ndarray) -> np.ndarray:
    return cv2.sqrt(cv2.transform(colours * colours, np.full((1, 3), 1 / 3)))


def _smoothed(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (3, 3), 0.7)


def _touching(weak: np.ndarray, strong: np.ndarray) -> np.ndarray:
    count, labels = cv2.connectedComponents(weak.view(np.uint8))
    kept = np.zeros(count, np.uint8)
    kept[labels[strong]] = 1
    return kept[np.asarray(labels, np.intp)]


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
