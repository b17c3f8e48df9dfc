"""Moving the network's outline onto the true edge. It knows what is a person, but draws them loosely.

Lengths are in pixels of the network's square, in which a person is about 200 tall.
"""

import cv2
import numpy as np

_DOUBT = 2.0  # how far the network's outline usually errs
_REACH = 12.0  # how far the clearest evidence may move it
_CLEAR = 2.0  # times the noise: a contrast that counts for half
_EDGE = 0.4  # of the way from the scene to the person; under half, since clothes vary more than noise
_LEAST_NOISE = 2.0  # grey levels


def matte(picture: np.ndarray, logits: np.ndarray, empty: np.ndarray | None) -> np.ndarray:
    """The soft mask, uint8. `empty` is the same place without the person, where that is known."""
    inside = (logits > 0).view(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
    depth = cv2.GaussianBlur(depth, (3, 3), 0)
    person, scene = (depth > _DOUBT).astype(np.float32), (depth < -1.5 * _DOUBT).astype(np.float32)
    seen = picture.astype(np.float32)
    change = _length(seen - (_spread(seen, scene) if empty is None else empty))
    # Just outside, the change is noise, shadow or a poor background. Just inside, it is the person's.
    high, low = _spread(change, person), _spread(change, scene)
    if empty is not None:  # a limb that the network has missed is no noise
        low = _spread(change, scene * (change < np.maximum(high / 2, 2 * low)))
    contrast = np.maximum(high - low, 1e-3)
    evidence = np.clip(2 * ((change - low) / contrast - _EDGE), -2 * _EDGE, 1)
    trust = contrast**2 / (contrast**2 + (_CLEAR * (low + _LEAST_NOISE)) ** 2)
    belief = np.sign(depth) * np.minimum(np.abs(depth), np.abs(logits))
    return cv2.convertScaleAbs(np.clip(0.5 + (belief + _REACH * trust * evidence) / 6, 0, 1), alpha=255)


def _spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """At each pixel, the mean of the nearest known values."""
    stack = cv2.pyrDown(cv2.merge([*(channel * known for channel in cv2.split(values)), known]))
    *sums, weights = cv2.split(cv2.GaussianBlur(stack, (7, 7), 1.1) + 0.01 * cv2.blur(stack, (15, 15)))
    return cv2.resize(cv2.merge([each / (weights + 1e-7) for each in sums]), known.shape[::-1])


def _length(colours: np.ndarray) -> np.ndarray:
    return cv2.sqrt(cv2.transform(colours * colours, np.full((1, 3), 1 / 3)))
