"""What stands out from the background in one frame: found in the small image, outlined in the large."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from gaitembed.video.background import Background, brightened, difference, exposure, small_motion
from gaitembed.video.boxes import THINNEST, Box, Piece, gather, pieces_of
from gaitembed.video.camera import Shot, between, warp
from gaitembed.video.outline import cover, is_ghost
from gaitembed.walks.faults import LEAST_WALKER_HEIGHT

_LEAST_CHANGE = 14  # grey levels
_MOST_CHANGED = 0.5  # of the picture
_GRAZE = 0.07  # of the height
_OUTLINE_HEIGHT = 200  # pixels; more add nothing to an aligned frame


@dataclass(frozen=True, slots=True)
class Figure:
    number: int
    time: float
    """Of its frame."""
    box: Box
    """In the frame."""
    shake: np.ndarray
    """(2,): added to a place in `box`, it gives the place that a steady camera would have seen."""
    cover: np.ndarray
    """uint8: how much of each pixel is the figure's. It spans `box`, at that size or smaller."""
    picture: np.ndarray
    """The same pixels in colour."""
    cut: bool
    """By the border."""

    @property
    def bulk(self) -> float:
        """Area over height squared: about 0.1 to 0.25 for one person."""
        return float(cv2.sumElems(self.cover)[0] / 255 / len(self.cover) ** 2)


def find_figures(shot: Shot, background: Background) -> list[Figure] | None:
    """None where most of the picture has changed, so that the background does not describe it."""
    motion = small_motion(background.pose, shot)
    empty = warp(background.small, motion)
    gain = exposure(empty, shot.small)
    change = cv2.blur(difference(shot.small, brightened(empty, gain)), (3, 3))
    usual = cv2.add(2 * background.noise + _LEAST_CHANGE, background.flutter)
    changed = (change > warp(usual, motion)).view(np.uint8)
    if cv2.countNonZero(changed) > _MOST_CHANGED * changed.size:
        return None
    factor = shot.frame.image.shape[1] / shot.small.shape[1]
    regions = [_around(piece).scaled(factor) for piece in gather(pieces_of(changed, least_area=12)[1])]
    regions = _apart([region for region in regions if region.height > 1.3 * LEAST_WALKER_HEIGHT])
    return [figure for region in regions for figure in _figures_in(region, shot, background, gain)]


def _around(piece: Piece) -> Box:
    """With room for a head or legs that are too faint to show in the small image."""
    box = piece.box
    missing = min(max((piece.area / (2 * THINNEST)) ** 0.5 - box.height, 0), box.height)
    return Box(box.left, box.top - missing, box.right, box.bottom + missing).grown(0.15 * box.height + 3)


def _apart(boxes: list[Box]) -> list[Box]:
    """Boxes that overlap become one, so that nothing is outlined twice."""
    regions: list[Box] = []
    for box in boxes:
        while other := next((region for region in regions if region.overlap(box)), None):
            regions.remove(other)
            box = box.joined(other)
        regions.append(box)
    return regions


def _figures_in(region: Box, shot: Shot, background: Background, gain: np.ndarray) -> Iterator[Figure]:
    frame = shot.frame
    height, width = frame.image.shape[:2]
    region = region.within(width, height)
    picture = frame.image[region.pixels]
    motion = between(background.pose, shot.pose)[:2] - [[0, 0, region.left], [0, 0, region.top]]
    empty = cv2.warpAffine(background.image, motion, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    step = 2 if region.height > 1.5 * _OUTLINE_HEIGHT else 1
    picture, empty = (
        cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        for image in (picture, brightened(empty, gain))
    )
    reduced = region.scaled(shot.small.shape[1] / width).grown(1).within(*shot.small.shape[1::-1])
    covered = cover(picture, empty, cv2.resize(background.flutter[reduced.pixels], picture.shape[1::-1]))
    labels, pieces = pieces_of((covered > 127).view(np.uint8), least_area=4)
    for piece in gather(pieces):
        inner = piece.box
        box = inner.scaled(step).moved(region.left, region.top)
        if box.height < LEAST_WALKER_HEIGHT:
            continue
        own = cv2.dilate(np.isin(labels[inner.pixels], piece.labels).view(np.uint8), np.ones((3, 3)))
        own_cover = covered[inner.pixels] * own
        if is_ghost(own_cover, picture[inner.pixels], empty[inner.pixels]):
            continue
        centre = np.array([*box.centre, 1])
        cut = _is_cut(box, own_cover, width, height)
        shake = (shot.pose @ centre / np.hypot(*shot.pose[0, :2]) - centre)[:2]  # at this frame's own zoom
        yield Figure(
            frame.number,
            frame.time,
            box,
            shake,
            own_cover,
            picture[inner.pixels].copy(),
            cut,
        )


def _is_cut(box: Box, covered: np.ndarray, width: int, height: int) -> bool:
    """A crown or a heel may graze the border."""
    ends = [row for row, gap in ((covered[0], box.top), (covered[-1], height - box.bottom)) if gap < 1]
    deep = any(np.count_nonzero(row > 127) > _GRAZE * len(covered) for row in ends)
    return deep or min(box.left, width - box.right) < 1
