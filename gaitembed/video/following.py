"""Following each person with the pose network, forwards and backwards from the frame where they are found."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, count, islice

import cv2
import numpy as np

from gaitembed.video.boxes import Box, gather, pieces_of
from gaitembed.video.detections import has_two_heads
from gaitembed.video.pose import DOUBTFUL, Landmarker, Pose, Square
from gaitembed.video.search import View
from gaitembed.video.shadows import wall_shadow
from gaitembed.walks.faults import LEAST_WALKER_HEIGHT

PATIENCE = 0.3
"""Seconds that someone may go unseen and keep their tracklet."""

_HINDSIGHT = 2.0  # seconds for which someone is followed back
_FOUND, _KEPT = 0.8, 0.5  # scores
_MOST_PEOPLE = 16  # at once, since each costs a run of the network in every frame
_LEAST_MOVING = 0.2  # of a person's shape
_FAILURES = 2  # of moving things, in one search
_RETRY = 0.7  # seconds until a place where nobody was found is tried again
_OFF_CENTRE, _JUMP = 0.1, 0.3  # of a square's side
_SETTLING = 0.6  # seconds
_MOVING = 0.2  # sides of the square a second
_UNCHANGED = 4  # grey levels


@dataclass(eq=False)
class _Follower:
    number: int
    pose: Pose
    time: float
    """When `pose` was seen."""
    since: float
    shadowed: bool
    """A shadow was beside them when they were found."""
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Pixels a second."""
    doubt: float = 0
    """That of its recent poses."""
    glimpse: np.ndarray | None = None
    """A thumbnail of the square when the network last ran, unless they are plainly on the move."""

    def expected(self, time: float) -> Square:
        fitted = self.pose.fitted
        x, y = (fitted.x, fitted.y) + self.velocity * (time - self.time)
        return Square(x, y, (fitted.side + self.pose.square.side) / 2)


def followed(views: Iterable[View]) -> Iterator[View]:
    """The same views, a little later, with everyone's pose."""
    tracker = _PoseTracker()
    for view in views:
        tracker.step(view)
        while view.time - tracker.recent[0].time > _HINDSIGHT:
            yield tracker.recent.popleft()
    yield from tracker.recent


class _PoseTracker:
    def __init__(self) -> None:
        self.recent = deque[View]()
        self._landmarker = Landmarker()
        self._followers: list[_Follower] = []
        self._failures = deque[tuple[float, Square]](maxlen=64)
        self._numbers = count()
        self._next_look = 0.0

    def step(self, view: View) -> None:
        self.recent.append(view)
        self._followers = [each for each in self._followers if self._advance(each, view)]
        self._part_merged(view)
        for square in view.spotted:
            if self._is_new(square, view):
                self._try(square, view)
        if view.moving is not None and view.time >= self._next_look:
            followed_before = len(self._followers)
            self._look_at(_without_people(view.moving, view), view)
            # Around a lone walker this is mostly their own trail, and anyone found later is followed back.
            if view.rejected and followed_before == len(self._followers) == 1:
                self._next_look = view.time + _RETRY

    def _look_at(self, moving: np.ndarray, view: View) -> None:
        failures = 0
        for piece in gather(pieces_of(moving, least_area=12)[1]):
            box = piece.box.scaled(1 / view.shot.reduction)
            squares = (each for each in _squares_for(box, moving, view) if self._is_new(each, view))
            found = [self._try(square, view) for square in islice(squares, _FAILURES - failures)]
            if found and not any(found):
                view.rejected.append(box)
            if (failures := failures + found.count(False)) >= _FAILURES:
                return

    def _pose(self, view: View, square: Square, lit: bool) -> Pose:
        """`lit` takes shadows off the wall first, since the network cannot tell a sharp one from a person."""
        crop = square.crop(view.shot.frame.image, 256)
        if lit and (empty := view.empty(square)) is not None:
            crop = np.where(wall_shadow(crop, empty)[..., None], empty, crop)
        return self._landmarker(crop, square)

    def _advance(self, follower: _Follower, view: View) -> bool:
        """Adds its pose to the view, if it is seen there. False once it is lost."""
        image, square = view.shot.frame.image, follower.expected(view.time)
        pose = follower.pose
        # Someone who is still, or a repeated frame, needs no network.
        if (
            follower.glimpse is None
            or cv2.absdiff(_glimpse(image, pose), follower.glimpse).max() > _UNCHANGED
        ):
            pose = self._pose(view, square, lit=follower.shadowed)
            if pose.score > _KEPT and _OFF_CENTRE < _offset(square, pose.fitted) < _JUMP:
                pose = self._pose(view, pose.fitted, lit=follower.shadowed)
            if pose.score < _KEPT or _offset(square, pose.fitted) > _JUMP or not _is_plausible(pose, image):
                return abs(view.time - follower.time) < PATIENCE
            is_moving = np.hypot(*follower.velocity) > _MOVING * square.side
            follower.glimpse = None if is_moving else _glimpse(image, pose)
        elapsed, before = view.time - follower.time, follower.pose.fitted
        moved = np.array([pose.fitted.x - before.x, pose.fitted.y - before.y])
        follower.velocity += (moved - follower.velocity * elapsed) * np.sign(elapsed) / (abs(elapsed) + 0.15)
        follower.pose, follower.time, view.poses[follower.number] = pose, view.time, pose
        follower.doubt += 0.1 * (pose.doubt - follower.doubt)
        return follower.doubt < 1.2 * DOUBTFUL

    def _part_merged(self, view: View) -> None:
        """Where one person hides another, both followers settle on the one in front, who could be either."""
        for older, younger in combinations(list(self._followers), 2):
            if {older.number, younger.number} <= view.poses.keys() and _are_one(older.pose, younger.pose):
                self._followers.remove(younger)
                del view.poses[younger.number]
                if view.time - younger.since > _SETTLING:
                    del view.poses[older.number]
                    older.number, older.since = next(self._numbers), view.time

    def _is_new(self, square: Square, view: View) -> bool:
        """Not someone who is followed, or a part of them, nor a place that has just failed."""
        point = Box(square.x, square.y, square.x, square.y).grown(0.5)
        return not any(
            view.time - time < _RETRY and _offset(failed, square) < 2 * _OFF_CENTRE
            for time, failed in self._failures
        ) and not any(
            each.pose.box.grown(0.04 * each.pose.square.side).overlap(point)
            and square.side < 2 * each.pose.square.side
            for each in self._followers
        )

    def _try(self, square: Square, view: View) -> bool:
        """Starts to follow whoever is there."""
        image = view.shot.frame.image
        if len(self._followers) >= _MOST_PEOPLE or square.side < LEAST_WALKER_HEIGHT:
            return False
        pose = self._pose(view, square, lit=True)
        for least in (0.1, _KEPT):  # a rough square is put right, and a chance likeness does not last
            if pose.score > least:
                pose = self._pose(view, pose.fitted, lit=True)
        settled = _offset(pose.square, pose.fitted) < 2 * _OFF_CENTRE
        if (
            pose.score < _FOUND
            or pose.doubt > DOUBTFUL
            or not settled
            or not _is_plausible(pose, image)
            or _is_known(pose, view)
            or _is_pair(pose)
        ):
            self._failures.append((view.time, square))
            return False
        empty = view.empty(pose.square)
        shadowed = empty is not None and bool(wall_shadow(pose.square.crop(image, 256), empty).any())
        follower = _Follower(next(self._numbers), pose, view.time, view.time, shadowed)
        view.poses[follower.number] = pose
        self._followers.append(follower)
        self._follow_back(replace(follower, velocity=np.zeros(2)))
        return True

    def _follow_back(self, follower: _Follower) -> None:
        for view in list(self.recent)[-2::-1]:
            if not self._advance(follower, view):
                return
            if pose := view.poses.pop(follower.number, None):
                if _is_known(pose, view):
                    return
                view.poses[follower.number] = pose


def _without_people(moving: np.ndarray, view: View) -> np.ndarray:
    moving = moving.copy()
    for pose in view.poses.values():
        square = pose.square.box.scaled(view.shot.reduction)
        mask = cv2.dilate((pose.logits > 0).view(np.uint8), np.ones((21, 21)))
        warp = np.array([[square.width / 256, 0, square.left], [0, square.width / 256, square.top]])
        moving[cv2.warpAffine(mask, warp, moving.shape[::-1]) > 0] = 0
    return cv2.morphologyEx(moving, cv2.MORPH_OPEN, np.ones((2, 2)))


def _squares_for(box: Box, moving: np.ndarray, view: View) -> Iterator[Square]:
    """Where most moves within the shape of a person, who is as tall as a companion or as the box."""
    reduction = view.shot.reduction
    companions = [pose.fitted.height for pose in view.poses.values() if pose.fitted.box.overlap(box)]
    for height in [*companions[:1], box.height]:
        if box.height < 0.4 * height or box.width > 4 * box.height:
            continue
        rows, region = height * reduction, box.scaled(reduction).within(*moving.shape[::-1])
        own = np.zeros(moving.shape, np.float32)
        own[region.pixels] = moving[region.pixels]
        density = cv2.blur(own, (int(0.3 * rows) | 1, int(rows) | 1), borderType=cv2.BORDER_CONSTANT)
        density = cv2.GaussianBlur(density, (0, 0), 0.05 * rows)
        for _ in range(3):
            _, most, _, (x, y) = cv2.minMaxLoc(density)
            if most < _LEAST_MOVING:
                break
            yield Square.around((x + 0.5) / reduction, (y + 0.5) / reduction, height)
            cv2.ellipse(density, ((x, y), (0.7 * rows, 1.2 * rows), 0), 0, cv2.FILLED)


def _offset(square: Square, other: Square) -> float:
    """In place or in size, as a share of the side."""
    return max(np.hypot(square.x - other.x, square.y - other.y), abs(square.side - other.side)) / square.side


def _is_plausible(pose: Pose, image: np.ndarray) -> bool:
    """Upright, and with a good part of it in the picture."""
    picture = Box(0, 0, *image.shape[1::-1])
    inside = pose.box.overlap(picture) > 0.25 * pose.box.area
    return inside and pose.is_upright and pose.fitted.side > LEAST_WALKER_HEIGHT


def _is_pair(pose: Pose) -> bool:
    """In a square between two people the network takes them for one, and goes on doing so."""
    around = Box.around(pose.logits > 0)
    return around is not None and has_two_heads((pose.logits[around.pixels] > 0) * np.uint8(255))


def _is_known(pose: Pose, view: View) -> bool:
    return any(_are_one(pose, other) for other in view.poses.values())


def _are_one(pose: Pose, other: Pose) -> bool:
    """Most of the smaller one's mask lies within the other's."""
    if not pose.box.overlap(other.box):
        return False
    small, large = sorted((pose, other), key=lambda each: each.square.side)
    return small.share_within(large) > 0.6


def _glimpse(image: np.ndarray, pose: Pose) -> np.ndarray:
    return cv2.resize(pose.square.crop(image, 96), (24, 24), interpolation=cv2.INTER_AREA)
