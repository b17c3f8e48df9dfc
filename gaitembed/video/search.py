"""Where to look for new people: at what moves, and at each part of the picture in turn."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from gaitembed.video.background import Background, brightened, change_between, exposure, small_motion
from gaitembed.video.boxes import Box
from gaitembed.video.camera import Shot, between, warp
from gaitembed.video.pose import Detector, Pose, Square
from gaitembed.video.ranks import quantile

_INTERVAL = 0.24  # seconds between searches; whoever is found is then followed back in time
_STIRRING_PAUSE, _STILL_PAUSE = 0.7, 10.0  # seconds until a tile is searched again
_LEAST_TILE = 150  # pixels; the detector sees people down to about a quarter of its tile
_TILE_STEP = 0.7  # of the side
_LEAST_CHANGE = 5  # grey levels above the noise


@dataclass(eq=False)
class View:
    """One frame, and what is known of it so far."""

    shot: Shot
    background: Background | None
    spotted: list[Square] = field(default_factory=list)
    """By the detector, which also sees those who stand still."""
    moving: np.ndarray | None = None
    """Like `shot.small`: 1 where something moves. It finds those who are too small for the detector."""
    poses: dict[int, Pose] = field(default_factory=dict)
    """By tracklet."""
    rejected: list[Box] = field(default_factory=list)
    """What moves, and is no person."""

    @property
    def time(self) -> float:
        return self.shot.frame.time

    def empty(self, square: Square) -> np.ndarray | None:
        """The square's 256 x 256 crop with nobody in it, if the camera is steady enough to know it."""
        shot, background = self.shot, self.background
        if background is None:
            return None
        gain = exposure(warp(background.small, small_motion(background.pose, shot)), shot.small)
        motion = between(shot.pose, background.pose)
        x, y, _ = motion @ (square.x, square.y, 1)
        return brightened(
            Square(x, y, square.side * np.hypot(*motion[0, :2])).crop(background.image, 256), gain
        )


def searched(shots: Iterable[tuple[Shot, Background | None]]) -> Iterator[View]:
    """The first frame is searched all over. After it, one frame in several has one tile searched."""
    detector, earlier = Detector(), deque[Shot](maxlen=2)
    searched_at: dict[Square, float] = {}
    for shot, background in shots:
        view, image = View(shot, background), shot.frame.image
        if not earlier:
            searched_at = dict.fromkeys(_tiles(image), view.time)
            earlier.append(shot)
            view.spotted = [each for tile in searched_at for each in detector(image, tile)]
        elif view.time - earlier[-1].frame.time >= _INTERVAL:
            view.moving = _moving(shot, earlier)
            earlier.append(shot)
            for tile, time in sorted(searched_at.items(), key=lambda pair: pair[1]):
                stirs = (
                    view.moving[tile.box.scaled(shot.reduction).within(*view.moving.shape[::-1]).pixels].sum()
                    > 12
                )
                if view.time - time > (_STIRRING_PAUSE if stirs else _STILL_PAUSE):
                    view.spotted, searched_at[tile] = detector(image, tile), view.time
                    break
        yield view


def _tiles(image: np.ndarray) -> list[Square]:
    """The whole picture, then overlapping squares of a half and a quarter of its length."""

    def centres(length: int, side: float) -> np.ndarray:
        spare = max(length - side, 0)
        return (length - spare) / 2 + np.linspace(0, spare, 1 + int(np.ceil(spare / side / _TILE_STEP)))

    height, width = image.shape[:2]
    sides = [max(height, width) / part for part in (1, 2, 4)]
    return [
        Square(x, y, side)
        for side in sides
        if side >= min(_LEAST_TILE, sides[0])
        for y in centres(height, side)
        for x in centres(width, side)
    ]


def _moving(shot: Shot, earlier: Iterable[Shot]) -> np.ndarray:
    """What differs from two earlier frames is where someone is now, and not where they were."""
    change = np.minimum.reduce([change_between(shot, other) for other in earlier])
    moving = (change > 3 * quantile(change[::3, ::3], 0.7) + _LEAST_CHANGE).view(np.uint8)
    return cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((5, 3)))  # plain clothes change only at edges
