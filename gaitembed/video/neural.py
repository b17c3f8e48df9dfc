"""The `neural` segmenter: a pose network finds and follows people, whatever the camera does."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from gaitembed.video.background import brightened, exposure, small_motion, with_backgrounds
from gaitembed.video.boxes import Box
from gaitembed.video.camera import between, follow_camera, warp
from gaitembed.video.detections import (
    CUT,
    GREATEST_BULK,
    LONGEST_TRACKLET,
    NO_PERSON,
    TOGETHER,
    Detection,
    Tracklet,
    bulk,
    is_cut,
)
from gaitembed.video.following import PATIENCE, followed
from gaitembed.video.matting import matte
from gaitembed.video.pose import ANKLES, DOUBTFUL, Pose
from gaitembed.video.recording import Frame
from gaitembed.video.search import View, searched
from gaitembed.video.threads import ahead
from gaitembed.walks.faults import LEAST_WALKER_HEIGHT
from gaitembed.walks.quality import LEGS_HIDDEN, TOO_SMALL

_MARGIN = 10  # pixels of the network's square, around its mask
_MOST_TOUCHED, _MOST_TOUCHED_IN_FRONT = 0.06, 0.25  # of a body's area
_CERTAIN, _GARBLED = 0.5, 0.9  # the usual doubt of a tracklet, and that of a single pose
_LEAST_SECONDS = 0.4


def find_people(frames: Iterable[Frame], dropped: Counter[str]) -> Iterator[Tracklet]:
    """A `Segmenter` for any camera. Following takes one core, and all else fits on a second."""
    views = ahead(searched(with_backgrounds(follow_camera(frames))))
    return _tracklets(ahead(followed(views)))


def _tracklets(views: Iterable[View]) -> Iterator[Tracklet]:
    held: dict[int, list[tuple[Detection, float]]] = {}
    for view in views:
        for number, pose in view.poses.items():
            if detection := _detection(view, pose):
                held.setdefault(number, []).append((detection, pose.doubt))
        for number, seen in list(held.items()):
            if view.time - seen[-1][0].time > 2 * PATIENCE or view.time - seen[0][0].time > LONGEST_TRACKLET:
                yield _tracklet(number, held.pop(number))
        yield from (Tracklet(-1, [_rejection(view, box)], False) for box in view.rejected[:1])
    yield from (_tracklet(*each) for each in held.items())


def _tracklet(number: int, seen: list[tuple[Detection, float]]) -> Tracklet:
    detections = [detection for detection, _ in seen]
    doubt = np.median([doubt for _, doubt in seen])
    if doubt > DOUBTFUL:
        return Tracklet(number, [replace(each, fault=_no_person(each.box)) for each in detections], False)
    lasts = detections[-1].time - detections[0].time >= _LEAST_SECONDS
    return Tracklet(number, detections, bool(lasts and doubt < _CERTAIN))


def _detection(view: View, pose: Pose) -> Detection | None:
    frame, square = view.shot.frame, pose.square
    height, width = frame.image.shape[:2]
    zoom = square.side / 256
    in_picture = Box(0, 0, width, height).moved(-square.box.left, -square.box.top).scaled(1 / zoom)
    logits = _own_logits(pose)
    if not (around := Box.around(logits > 0)):
        return None
    region = around.grown(_MARGIN).clipped(in_picture).within(256, 256)
    if min(region.width, region.height) < _MARGIN:
        return None
    picture, empty = square.crop(frame.image, 256)[region.pixels], _empty(view, pose)
    mask = matte(picture, logits[region.pixels], None if empty is None else empty[region.pixels])
    if not (inner := Box.around(mask > 127)):
        return None
    box = inner.moved(region.left, region.top).scaled(zoom).moved(square.box.left, square.box.top)
    mask, picture = mask[inner.pixels].copy(), picture[inner.pixels].copy()
    fault = _fault(view, pose, box, mask)
    shake = view.shot.shake_at(box.centre)
    return Detection(frame.number, frame.time, box, shake, mask, picture, fault)


def _own_logits(pose: Pose) -> np.ndarray:
    """Without the pieces that hold none of the joints, which belong to a neighbour or the scene."""
    count, labels = cv2.connectedComponents((pose.logits > 0).view(np.uint8))
    if count <= 2:
        return pose.logits
    near = np.zeros((256, 256), np.uint8)
    for point in pose.square.pixels_of(pose.joints[:, :2]):
        cv2.circle(near, point.tolist(), 8, 1, cv2.FILLED)
    return np.where(np.isin(labels, labels[near > 0]), pose.logits, -np.abs(pose.logits))


def _empty(view: View, pose: Pose) -> np.ndarray | None:
    """The pose's square without the person, if the camera is steady enough to know it."""
    shot, background = view.shot, view.background
    if background is None:
        return None
    gain = exposure(warp(background.small, small_motion(background.pose, shot)), shot.small)
    return brightened(
        pose.square.crop(warp(background.image, between(background.pose, shot.pose)), 256), gain
    )


def _fault(view: View, pose: Pose, box: Box, mask: np.ndarray) -> str:
    height, width = view.shot.frame.image.shape[:2]
    if is_cut(box.grown(0.005 * box.height), mask, width, height):
        return CUT
    if any(_is_crowded(pose, other) for other in view.poses.values() if other is not pose):
        return TOGETHER
    # The network guesses where hidden ankles are and leaves them out of the mask, or draws a squat body.
    unseen = (
        pose.visible[ANKLES].max() < 0.3 or pose.joints[ANKLES, 1].mean() > box.bottom + 0.03 * box.height
    )
    if unseen or bulk(mask) > GREATEST_BULK:
        return LEGS_HIDDEN
    return _no_person(box) if pose.doubt > _GARBLED else ""


def _is_crowded(pose: Pose, other: Pose) -> bool:
    """Whoever is in front is whole, though their mask may spill on to someone close behind."""
    if other.doubt > _GARBLED or not pose.box.grown(0.1 * pose.square.side).overlap(other.box):
        return False
    nearby = replace(other, logits=cv2.dilate(other.logits, np.ones((9, 9))))
    in_front = pose.box.bottom > other.box.bottom + 0.04 * pose.box.height
    return pose.share_within(nearby) > (_MOST_TOUCHED_IN_FRONT if in_front else _MOST_TOUCHED)


def _rejection(view: View, box: Box) -> Detection:
    """Something that moves and is no person, so that a preview and a refusal can show it."""
    frame, mask = view.shot.frame, np.full((round(box.height), round(box.width)), 255, np.uint8)
    return Detection(
        frame.number, frame.time, box, np.zeros(2), mask, frame.image[box.pixels], _no_person(box)
    )


def _no_person(box: Box) -> str:
    return TOO_SMALL if box.width < 1.5 * box.height < 2.5 * LEAST_WALKER_HEIGHT else NO_PERSON
