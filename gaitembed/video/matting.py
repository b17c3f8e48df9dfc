"""Moving the network's outline onto the true edge. It knows what is a person, but draws them loosely.

Lengths are in pixels of the network's square, in which a person is about 200 tall.
"""

import cv2
import numpy as np

from gaitembed.video.foreground import colour_length
from gaitembed.video.shadows import wall_shadow

_DOUBT = 2.0  # how far the network's outline usually errs
_EDGE = 0.4  # of the way from the scene to the person; under half, since clothes vary more than noise
_LEAST_NOISE = 2.0  # grey levels


def matte(picture: np.ndarray, logits: np.ndarray, empty: np.ndarray | None) -> np.ndarray:
    """The soft mask, uint8. `empty` is the same place without the person, where that is known."""
    if empty is not None and (shadow := wall_shadow(picture, empty)).any():
        picture, logits = (
            np.where(shadow[..., None], empty, picture),
            np.where(shadow, -np.abs(logits), logits),
        )
    inside = (logits > 0).view(np.uint8)
    rough = cv2.distanceTransform(inside, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
    depth = cv2.GaussianBlur(rough, (3, 3), 0)
    person, scene = depth > _DOUBT, depth < -1.5 * _DOUBT
    seen = picture.astype(np.float32)
    surroundings = _spread(seen, scene)
    contrast = colour_length(seen - surroundings)
    if empty is not None and _is_clear(colour_length(empty - surroundings), contrast, person):
        # This is good evidence, so it may add or remove a whole limb of which the network is unsure.
        belief = np.sign(depth) * np.minimum(np.maximum(2 * depth, -depth), np.abs(logits))
        belief += 12 * _evidence(colour_length(seen - empty), person, scene, clear=2)
    else:
        belief = depth + 5 * _evidence(contrast, person, scene, clear=4)
    return cv2.convertScaleAbs(np.clip(0.5 + belief / 6, 0, 1), alpha=255)


def _is_clear(behind: np.ndarray, contrast: np.ndarray, person: np.ndarray) -> bool:
    """Someone who walks in place joins the background, which then stands out about as much as they do."""
    return bool(behind[person].sum() < 0.4 * contrast[person].sum())


def _evidence(change: np.ndarray, person: np.ndarray, scene: np.ndarray, clear: float) -> np.ndarray:
    """From -1 for the scene to 1 for the person. A contrast of `clear` times the noise counts for half."""
    high, low = _spread(change, person), _spread(change, scene)
    low = _spread(change, scene & (change < np.maximum(high / 2, 2 * low)))  # a missed limb is no noise
    contrast = np.maximum(high - low, 1e-3)
    trust = contrast**2 / (contrast**2 + (clear * (low + _LEAST_NOISE)) ** 2)
    return trust * np.clip(2 * ((change - low) / contrast - _EDGE), -2 * _EDGE, 1)


def _spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """At each pixel, the mean of the nearest known values."""
    known = known.astype(np.float32)
    stack = cv2.pyrDown(cv2.merge([*(channel * known for channel in cv2.split(values)), known]))
    *sums, weights = cv2.split(cv2.GaussianBlur(stack, (7, 7), 1.1) + 0.01 * cv2.blur(stack, (15, 15)))
    return cv2.resize(cv2.merge([each / (weights + 1e-7) for each in sums]), known.shape[::-1])
