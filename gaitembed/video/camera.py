"""Where the camera points in each frame, so that shake and drift can be taken out."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from gaitembed.video.recording import Frame

_SMALL_PIXELS = 320 * 200
_GRID = 10  # points each way; every one has a single vote, so a walker's strong edges cannot win
_POINTS = (np.indices((_GRID, _GRID)).T.reshape(-1, 1, 2) + 0.5) / _GRID
_AGREEMENT, _ASTRAY = 0.4, 2.0  # pixels
_LEAST_SPREAD = 0.3  # of the picture; points that agree within less may all be on one walker
_LEAST_CORNER, _LEAST_EDGE = 0.002, 1000  # anything fainter is the noise of compression
_KEY_SECONDS = 2.0
_STILL = 0.1  # pixels of movement that are not worth a warp


@dataclass(frozen=True, slots=True)
class Shot:
    frame: Frame
    small: np.ndarray
    """The image, reduced for the work that looks at all of it."""
    pose: np.ndarray
    """(3, 3), from this frame to the first, in pixels of `frame.image`."""
    lost: bool
    """The scene has pattern enough, yet no one motion explains it, as in a fast pan."""

    @property
    def reduction(self) -> float:
        """From pixels of `frame.image` to those of `small`."""
        return self.small.shape[1] / self.frame.image.shape[1]

    def shake_at(self, place: tuple[float, float]) -> np.ndarray:
        """(2,): from that place to where a steady camera would have seen it, at this frame's own zoom."""
        point = np.array([*place, 1])
        return (self.pose @ point / np.hypot(*self.pose[0, :2]) - point)[:2]


def follow_camera(frames: Iterable[Frame]) -> Iterator[Shot]:
    """Each frame is matched to a key frame, not to the last, so that small errors do not add up."""
    key, key_time, key_pose, motion = None, -np.inf, np.eye(3), np.eye(3)
    for frame in frames:
        small = frame.image
        while small.shape[0] * small.shape[1] > _SMALL_PIXELS:
            small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        texture = _texture(small)
        lost = False
        if key is not None:
            corners, moved = _follow_corners(key, texture, motion)
            measured = _by_corners(corners, moved, key.size)
            astray = np.count_nonzero(np.linalg.norm(moved - corners, axis=-1) > _ASTRAY)
            lost = measured is None and bool(astray > _GRID**2 / 2)
            motion = _by_edges(key, texture, motion) if measured is None else measured
        pose = key_pose @ np.linalg.inv(motion)
        if (
            lost
            or frame.time - key_time > _KEY_SECONDS
            or displacement(motion, small.shape) > 0.05 * small.shape[1]
        ):
            key, key_time, key_pose, motion = texture, frame.time, pose, np.eye(3)
        yield Shot(frame, small, rescaled(pose, frame.image.shape[1] / small.shape[1]), lost)


def between(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """From the pixels of one pose to those of another."""
    return np.linalg.solve(target, source)


def rescaled(motion: np.ndarray, factor: float) -> np.ndarray:
    """The same motion, for images `factor` times the size."""
    (a, b, x), (c, d, y), _ = motion.tolist()
    corner = (factor - 1) / 2  # where the first pixel's centre goes
    x, y = factor * x + corner * (1 - a - b), factor * y + corner * (1 - c - d)
    return np.array([[a, b, x], [c, d, y], [0, 0, 1]])


def displacement(motion: np.ndarray, shape: tuple[int, ...]) -> float:
    """How far the corners move, on average."""
    (a, b, x), (c, d, y), _ = motion.tolist()
    corners = product((0, shape[1]), (0, shape[0]))
    return sum(math.hypot((a - 1) * u + b * v + x, c * u + (d - 1) * v + y) for u, v in corners) / 4


def warp(image: np.ndarray, motion: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    if displacement(motion, image.shape) < _STILL:
        return image
    return cv2.warpAffine(image, motion[:2], image.shape[1::-1], borderMode=border)


def _texture(image: np.ndarray) -> np.ndarray:
    """Fine detail alone, which exposure and soft shadows hardly change."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.addWeighted(grey, 3, cv2.blur(grey, (9, 9)), -3, 128)


def _follow_corners(key: np.ndarray, texture: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of a grid that have pattern about them, in the key frame and in this one."""
    points = (_POINTS * key.shape[::-1]).astype(np.float32)
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        key,
        texture,
        points,
        cv2.transform(points, guess[:2]),
        winSize=(16, 16),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=_LEAST_CORNER,
    )
    return points[followed[:, 0] > 0], moved[followed[:, 0] > 0]


def _by_corners(points: np.ndarray, moved: np.ndarray, pixels: int) -> np.ndarray | None:
    """The motion that many of them agree on, all over the picture."""
    if len(points) < _GRID:
        return None
    motion, agree = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=_AGREEMENT, maxIters=200)
    if motion is None or agree.sum() < max(1.5 * _GRID, 0.4 * len(points)):
        return None
    if cv2.contourArea(cv2.convexHull(points[agree[:, 0] > 0])) < _LEAST_SPREAD * pixels:
        return None
    return np.vstack([motion, [0, 0, 1]])


def _by_edges(key: np.ndarray, texture: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """A bare room may show only a skirting board. That tells the shift across it, and the roll."""
    first = cv2.GaussianBlur(key - np.float32(128), (5, 5), 0)
    second = cv2.GaussianBlur(warp(texture, np.linalg.inv(guess)) - np.float32(128), (5, 5), 0)
    both, energy = (cv2.blur(image, (9, 9)) for image in (2 * first * second, first**2 + second**2))
    lasting = both > 0.6 * energy + 10  # not noise, and not someone who has walked on
    starts = np.arange(_GRID) * key.shape[1] // _GRID
    step = np.eye(3)
    for axis in (0, 1):
        slope = cv2.Sobel(first + second, -1, 1 - axis, axis, scale=1 / 16) * lasting
        pull, weight = (np.add.reduceat((slope * by).sum(0), starts) for by in (first - second, slope))
        # Upright strips of the picture vote, since a walker fills only a few.
        telling = weight > _LEAST_EDGE
        if telling.sum() < _GRID / 2:
            continue
        shifts, places = pull[telling] / weight[telling], starts[telling] + starts[1] / 2
        left, right = np.triu_indices(len(shifts), 1)
        roll = np.median((shifts[right] - shifts[left]) / (places[right] - places[left])) if axis else 0
        step[axis, 2] = np.median(shifts - roll * places)
        step[1, 0], step[0, 1] = roll, -roll
        step[0, 2] += roll * len(key) / 2
    return guess @ step
