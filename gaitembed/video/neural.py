"""The `neural` segmenter: a pose network finds and follows people, whatever the camera does."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from gaitembed.video.background import difference, with_backgrounds
from gaitembed.video.boxes import Box, gather, pieces_of
from gaitembed.video.camera import follow_camera
from gaitembed.video.detections import (
    CUT,
    GREATEST_BULK,
    LONGEST_TRACKLET,
    NO_PERSON,
    TOGETHER,
    Detection,
    Tracklet,
    bulk,
    has_two_heads,
    is_cut,
    travel,
)
from gaitembed.video.following import PATIENCE, followed
from gaitembed.video.matting import matte
from gaitembed.video.pose import ANKLES, COCO_JOINTS, DOUBTFUL, Pose, Square
from gaitembed.video.recording import Frame
from gaitembed.video.search import View, searched
from gaitembed.video.steadying import steadied
from gaitembed.video.threads import ahead
from gaitembed.walks.faults import LEAST_WALKER_HEIGHT, reason
from gaitembed.walks.quality import LEGS_HIDDEN, TOO_SMALL

_HIDDEN = reason("partly hidden", "Give a few steps in which nothing stands before the walker.")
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
    """A doubtful shape is furniture, unless it gets somewhere: then it is someone who is hard to see."""
    detections, doubt = [detection for detection, _ in seen], np.median([doubt for _, doubt in seen])
    if doubt > DOUBTFUL and travel(detections) < 1:
        return Tracklet(number, [replace(each, fault=_no_person(each.box)) for each in detections], False)
    lasts = detections[-1].time - detections[0].time >= _LEAST_SECONDS
    return Tracklet(
        number, steadied(_without_halves(_without_legless(detections))), bool(lasts and doubt < _CERTAIN)
    )


def _without_legless(detections: list[Detection]) -> list[Detection]:
    """Hidden legs are not noticed in every frame. If they often are, so they are in frames of that height."""
    legless = [each.box.height for each in detections if each.fault == LEGS_HIDDEN]
    if len(legless) <= sum(not each.fault for each in detections) / 2:
        return detections
    alike = (abs(each.box.height / np.median(legless) - 1) < 0.15 for each in detections)
    return _marked(detections, alike, LEGS_HIDDEN)


def _without_halves(detections: list[Detection]) -> list[Detection]:
    """Behind a post or a door frame, much of the trunk is missing."""
    trunks = np.array([bulk(each.mask[: len(each.mask) // 2 + 1]) for each in detections])
    whole = [trunk for trunk, each in zip(trunks, detections, strict=True) if not each.fault]
    return _marked(detections, trunks < 0.65 * np.median(whole or [0]), _HIDDEN)


def _marked(detections: list[Detection], chosen: Iterable[object], fault: str) -> list[Detection]:
    pairs = zip(detections, chosen, strict=True)
    return [replace(each, fault=each.fault or fault) if choice else each for each, choice in pairs]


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
    picture, empty = square.crop(frame.image, 256)[region.pixels], view.empty(square)
    mask = _largest_body(
        matte(picture, logits[region.pixels], None if empty is None else empty[region.pixels])
    )
    if not (inner := Box.around(mask > 127)):
        return None
    box = inner.moved(region.left, region.top).scaled(zoom).moved(square.box.left, square.box.top)
    mask, picture = mask[inner.pixels].copy(), picture[inner.pixels].copy()
    fault = _fault(view, pose, box, mask)
    shake = view.shot.shake_at(box.centre)
    return Detection(frame.number, frame.time, box, shake, mask, picture, fault, pose.joints[COCO_JOINTS, :2])


def _own_logits(pose: Pose) -> np.ndarray:
    """Without the pieces that hold none of the joints, which belong to a neighbour or the scene."""
    count, labels = cv2.connectedComponents((pose.logits > 0).view(np.uint8))
    if count <= 2:
        return pose.logits
    near = np.zeros((256, 256), np.uint8)
    for point in pose.square.pixels_of(pose.joints[:, :2]):
        cv2.circle(near, point.tolist(), 8, 1, cv2.FILLED)
    return np.where(np.isin(labels, labels[near > 0]), pose.logits, -np.abs(pose.logits))


def _largest_body(mask: np.ndarray) -> np.ndarray:
    """Without specks, which would stretch its box."""
    labels, pieces = pieces_of((mask > 127).view(np.uint8), least_area=1)
    if len(pieces) < 2:
        return mask
    body = gather([piece for piece in pieces if piece.area > pieces[0].area / 60])[0]
    return mask * cv2.dilate(body.within(labels), np.ones((7, 7)))


def _fault(view: View, pose: Pose, box: Box, mask: np.ndarray) -> str:
    height, width = view.shot.frame.image.shape[:2]
    if is_cut(box.grown(0.005 * box.height), mask, width, height):
        return CUT
    if has_two_heads(mask) or any(
        _is_crowded(pose, other) for other in view.poses.values() if other is not pose
    ):
        return TOGETHER
    # The network guesses where hidden ankles are and leaves them out of the mask, or draws a squat body.
    unseen = (
        pose.visible[ANKLES].max() < 0.3 or pose.joints[ANKLES, 1].mean() > box.bottom + 0.03 * box.height
    )
    if unseen or box.height < 0.75 * pose.fitted.height or bulk(mask) > GREATEST_BULK or _is_stump(mask):
        return LEGS_HIDDEN
    return _no_person(box) if pose.doubt > _GARBLED else ""


def _is_stump(mask: np.ndarray) -> bool:
    """It ends in one straight edge, as broad as the hips, where the ankles and soles should be."""
    bottom = mask[len(mask) * 90 // 100 : len(mask) * 98 // 100 + 1].min(0, keepdims=True)
    return bool(cv2.erode(bottom, np.ones((1, len(mask) // 6 + 1)), borderValue=0).max() > 127)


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
    fault = LEGS_HIDDEN if _no_person(box) == NO_PERSON and _is_torso(view, box) else _no_person(box)
    return Detection(frame.number, frame.time, box, np.zeros(2), mask, frame.image[box.pixels], fault)


def _is_torso(view: View, box: Box) -> bool:
    """The network may see nobody in half a body. Against the empty scene it is a head on a stump."""
    square = Square.around(*box.centre, 1.2 * max(box.height, box.width))
    if (empty := view.empty(square)) is None:
        return False
    change = difference(square.crop(view.shot.frame.image, 256), empty)
    mask = _largest_body(cv2.threshold(change, 0, 255, cv2.THRESH_OTSU)[1])
    if not (inner := Box.around(mask > 127)) or inner.width > inner.height:
        return False
    widths = np.count_nonzero(mask[inner.pixels], axis=1)
    return _is_stump(mask[inner.pixels]) and bool(
        0.1 * len(widths) < widths[len(widths) // 10] < 0.75 * widths.max()
    )


def _no_person(box: Box) -> str:
    return TOO_SMALL if box.width < 1.5 * box.height < 2.5 * LEAST_WALKER_HEIGHT else NO_PERSON
