"""BlazePose's networks: one spots people, and one outlines a single person and places their joints."""

import os
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from gaitembed.video.boxes import Box
from gaitembed.video.ranks import quantile
from gaitembed.video.weights import DETECTOR, LANDMARKER, fetch_weights

# Rows of `Pose.joints`: the left one, then the right.
SHOULDERS, HIPS, ANKLES = [11, 12], [23, 24], [27, 28]
COCO_JOINTS = [0, 2, 5, 7, 8, *range(11, 17), *range(23, 29)]
# From one hand over the head to the other, from one foot over the hips to the other, and the flanks.
_BONES = ([19, 15, 13, 11, 7, 0, 8, 12, 14, 16, 20], [31, 27, 25, 23, 24, 26, 28, 32], [23, 11, 12, 24])

DOUBTFUL = 0.65
"""Of `Pose.doubt`: what usually has more is no person."""

_JOINTS = 33  # two more points follow: the centre of the body, and the top of a circle around it
_MARGIN = 1.25  # the side of a square over the height of the person in it, as the networks were trained
_LEAST_SPOTTED = 0.4
_ANCHORS = np.concatenate(
    [
        ((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) / cells).repeat(count, axis=0)
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)
_loading = threading.Lock()
_idle = defaultdict[Path, list[Interpreter]](list)


@dataclass(frozen=True, slots=True)
class Square:
    """Where a network looks."""

    x: float
    y: float
    side: float

    @classmethod
    def around(cls, x: float, y: float, height: float) -> "Square":
        """For someone of that height, whose hips are there."""
        return cls(x, y, _MARGIN * height)

    @property
    def height(self) -> float:
        """Of the person whom it suits."""
        return self.side / _MARGIN

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.x, self.y).grown(self.side / 2)

    def pixels_of(self, places: np.ndarray) -> np.ndarray:
        """(n, 2) in the frame -> the nearest pixels of a 256 x 256 crop."""
        return ((places - (self.box.left, self.box.top)) * 256 / self.side).astype(int).clip(0, 255)

    def crop(self, image: np.ndarray, size: int) -> np.ndarray:
        """At size x size. Beyond the border it is black: repeated pixels would look like legs."""
        box, zoom = self.box, size / self.side
        if zoom < 0.6:  # sampling would skip pixels
            box = box.grown(2).within(*image.shape[1::-1])
            if min(box.width, box.height) >= 2:
                half = cv2.resize(image[box.pixels], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
                return Square((self.x - box.left) / 2, (self.y - box.top) / 2, self.side / 2).crop(half, size)
        warp = np.column_stack([zoom * np.eye(2), zoom * (0.5 - np.array([box.left, box.top])) - 0.5])
        return cv2.warpAffine(image, warp, (size, size))


@dataclass(frozen=True)
class Pose:
    square: Square
    score: float
    """That there is a person in it, 0 to 1."""
    logits: np.ndarray
    """(256, 256) over the square: above 0 on the person."""
    joints: np.ndarray
    """(33, 3): across and down the frame, and depth from the hips, in pixels."""
    visible: np.ndarray
    """(33,), 0 to 1."""
    fitted: Square
    """The square that would have suited this person best."""

    @property
    def box(self) -> Box:
        """Around the joints."""
        return Box(*self.joints[:, :2].min(0), *self.joints[:, :2].max(0))

    @property
    def is_upright(self) -> bool:
        across, down = self.joints[HIPS, :2].mean(0) - self.joints[SHOULDERS, :2].mean(0)
        return bool(down > abs(across))

    @cached_property
    def doubt(self) -> float:
        """How much of the mask is undecided, or far from any bone: 0.1 for a clear person, 0.4 for a far one.

        The score cannot tell this, and is as high for a table's foot once the network has settled on it.
        """
        body, points = np.zeros((128, 128), np.uint8), self.square.pixels_of(self.joints[:, :2]) // 2
        cv2.polylines(body, [points[bones] for bones in _BONES], False, 1, 23)
        logits = self.logits[::2, ::2]
        undecided, stray = np.count_nonzero(np.abs(logits) < 2), np.count_nonzero((logits > 0) > body)
        return float((undecided + 2 * stray) / (np.count_nonzero(logits > 0) + 1))

    def share_within(self, other: "Pose") -> float:
        """How much of this mask lies within the other's."""
        places = np.argwhere(self.logits[::4, ::4] > 0)[:, ::-1] * self.square.side / 64
        columns, rows = other.square.pixels_of(places + (self.square.box.left, self.square.box.top)).T
        return float(np.mean(other.logits[rows, columns] > 0)) if len(places) else 1


class Detector:
    """For one thread."""

    def __init__(self) -> None:
        self._network = _lent_to(self, DETECTOR)

    def __call__(self, image: np.ndarray, square: Square) -> list[Square]:
        """Where there may be people who fill a good part of the square, likeliest first."""
        offsets, logits = _run(self._network, 2 * _levelled(square.crop(image, 224)) - 1, outputs=2)
        scores, spotted = _sigmoid(logits[:, 0]), list[Square]()
        for anchor in sorted(np.flatnonzero(scores > _LEAST_SPOTTED), key=lambda anchor: -scores[anchor]):
            hips, top = (offsets[anchor, 4:8].reshape(2, 2) / 224 + _ANCHORS[anchor] - 0.5) * square.side
            found = Square.around(square.x + hips[0], square.y + hips[1], 2 * np.hypot(*(top - hips)))
            if all(abs(found.x - other.x) > 0.1 * other.side for other in spotted):
                spotted.append(found)
        return spotted


class Landmarker:
    """For one thread."""

    def __init__(self) -> None:
        self._network = _lent_to(self, LANDMARKER)

    def __call__(self, crop: np.ndarray, square: Square) -> Pose:
        """Of the person in the middle of the square's 256 x 256 crop."""
        points, score, logits = _run(self._network, _levelled(crop), outputs=3)
        points = points.reshape(-1, 5)
        places = points[:, :3] * (square.side / 256) + [square.box.left, square.box.top, 0]
        centre, top = places[_JOINTS : _JOINTS + 2, :2]
        fitted = Square.around(centre[0], centre[1], 2 * np.hypot(*(top - centre)))
        visible = _sigmoid(points[:_JOINTS, 3])
        return Pose(square, float(score[0]), logits[..., 0], places[:_JOINTS], visible, fitted)


def _lent_to(user: object, name: str) -> Interpreter:
    """Loading takes as long as a few frames, so a network goes on to the next video when its user is gone."""
    idle = _idle[path := fetch_weights() / name]
    with _loading:
        if idle:
            network = idle.pop()
        else:
            with _quietly():
                network = Interpreter(model_content=path.read_bytes(), num_threads=1)
                network.allocate_tensors()
    weakref.finalize(user, idle.append, network)
    return network


def _run(network: Interpreter, image: np.ndarray, outputs: int) -> list[np.ndarray]:
    network.set_tensor(network.get_input_details()[0]["index"], image[None])
    network.invoke()
    return [network.get_tensor(output["index"])[0] for output in network.get_output_details()[:outputs]]


def _levelled(crop: np.ndarray) -> np.ndarray:
    """As RGB in 0..1, with a dim picture made as bright as those that the networks know."""
    brightest = max(quantile(crop[::8, ::8], 0.99), 50)
    levels = np.minimum(np.arange(256, dtype=np.float32) * max(0.8 / brightest, 1 / 255), 1)
    return cv2.LUT(cv2.cvtColor(crop, cv2.COLOR_BGR2RGB), levels)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


@contextmanager
def _quietly() -> Iterator[None]:
    """LiteRT announces itself on the process's stderr, and has no setting against it."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
