"""The `background` segmenter: what stands out from the empty scene is someone, if it is shaped so."""

from collections import Counter
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from gaitembed.video.background import (
    Background,
    brightened,
    difference,
    exposure,
    small_motion,
    with_backgrounds,
)
from gaitembed.video.boxes import THINNEST, Box, Piece, gather, pieces_of
from gaitembed.video.camera import Shot, between, follow_camera, warp
from gaitembed.video.detections import CUT, Detection, Tracklet, is_cut
from gaitembed.video.foreground import is_ghost, soft_mask
from gaitembed.video.recording import Frame
from gaitembed.video.tracking import OverlapTracker
from gaitembed.walks.faults import LEAST_WALKER_HEIGHT, reason
from gaitembed.walks.quality import TOO_SMALL

MOVING_CAMERA = reason("the camera moves", "Film from a tripod or a wall, or use `--segmenter neural`.")

_LEAST_CHANGE = 14  # grey levels
_MOST_CHANGED = 0.5  # of the picture
_OUTLINE_HEIGHT = 200  # pixels; more add nothing to an aligned frame


def subtract_background(frames: Iterable[Frame], dropped: Counter[str]) -> Iterator[Tracklet]:
    """A `Segmenter` for a fixed camera."""
    tracker = OverlapTracker()
    for shot, background in with_backgrounds(follow_camera(frames)):
        detections = _detect(shot, background, dropped) if background else None
        dropped[MOVING_CAMERA] += detections is None
        yield from tracker.step(shot.frame.time, detections or [])
    yield from tracker.finish()


def _detect(shot: Shot, background: Background, dropped: Counter[str]) -> list[Detection] | None:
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
    pieces = gather(pieces_of(changed, least_area=12)[1])
    regions = [_around(piece).scaled(factor) for piece in pieces]
    large = _apart([region for region in regions if region.height > 1.3 * LEAST_WALKER_HEIGHT])
    detections = [each for region in large for each in _outlined(region, shot, background, gain)]
    dropped[TOO_SMALL] += not detections and any(
        piece.box.width < piece.box.height < LEAST_WALKER_HEIGHT / factor + 4 for piece in pieces
    )
    return detections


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


def _outlined(region: Box, shot: Shot, background: Background, gain: np.ndarray) -> Iterator[Detection]:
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
    covered = soft_mask(picture, empty, cv2.resize(background.flutter[reduced.pixels], picture.shape[1::-1]))
    labels, pieces = pieces_of((covered > 127).view(np.uint8), least_area=4)
    for piece in gather(pieces):
        inner = piece.box
        box = inner.scaled(step).moved(region.left, region.top)
        if box.height < LEAST_WALKER_HEIGHT:
            continue
        own = cv2.dilate(piece.within(labels[inner.pixels]), np.ones((3, 3)))
        mask = covered[inner.pixels] * own
        if is_ghost(mask, picture[inner.pixels], empty[inner.pixels]):
            continue
        fault = CUT * is_cut(box, mask, width, height)
        shake = shot.shake_at(box.centre)
        yield Detection(frame.number, frame.time, box, shake, mask, picture[inner.pixels].copy(), fault)
