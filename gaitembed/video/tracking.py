"""Following shapes from frame to frame by their overlap, where nothing else tells what is a person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from gaitembed.video.boxes import Box
from gaitembed.video.detections import (
    GREATEST_BULK,
    LONGEST_TRACKLET,
    NO_PERSON,
    TOGETHER,
    Detection,
    Tracklet,
    bulk,
    has_two_heads,
    travel,
)
from gaitembed.walks.faults import LEAST_FRAMES

_PATIENCE = 0.3  # seconds that a shape may go unseen
_SETTLING = 0.4  # seconds after which a shape is more than a flicker
_LEAST_OVERLAP = 0.3  # of the smaller box


@dataclass(eq=False)
class _Followed:
    number: int
    first: Detection
    last: Detection
    detections: list[Detection] = field(default_factory=list)
    """Those not handed over yet."""
    last_whole: float | None = None
    """When the border last left it uncut."""
    crowd: bool = False
    """It began where two others met, and they have not parted."""
    parent: "_Followed | None" = None
    """The one that it came out of, until it settles."""

    @property
    def settled(self) -> bool:
        return self.last.time - self.first.time >= _SETTLING


class OverlapTracker:
    """Takes each frame's detections, and hands over each tracklet when it ends.

    With `only_people`, a shape that stays in one place is someone, perhaps on a treadmill, and not clutter.
    """

    def __init__(self, numbers: Iterator[int] | None = None, only_people: bool = False) -> None:
        self._only_people = only_people
        self._followed: list[_Followed] = []
        self._numbers = numbers or count()

    def step(self, time: float, detections: Sequence[Detection]) -> Iterator[Tracklet]:
        for shape in [shape for shape in self._followed if time - shape.last.time > _PATIENCE]:
            yield from self._end(shape)
        earlier = list(self._followed)
        chosen = {
            shape: max(detections, key=lambda new: _fit(shape.last.box, new.box), default=None)
            for shape in earlier
        }
        for detection in detections:
            near = [shape for shape in earlier if _fit(shape.last.box, detection.box)]
            claims = [shape for shape in near if chosen[shape] is detection]
            people = [shape for shape in claims if shape.settled or shape.crowd]
            if len(people) > 1:
                for shape in people:
                    yield from self._end(shape)
                self._begin(detection).crowd = True
            elif claims:
                yield from self._extend((people or claims)[0], detection)
            else:
                self._begin(detection).parent = next(iter(near), None)
        for shape in self._followed:
            if shape.detections and time - shape.detections[0].time >= LONGEST_TRACKLET:
                yield from self._hand_over(shape)

    def finish(self) -> Iterator[Tracklet]:
        for shape in list(self._followed):
            yield from self._end(shape)

    def _begin(self, detection: Detection) -> _Followed:
        self._followed.append(_Followed(next(self._numbers), detection, detection, [detection]))
        return self._followed[-1]

    def _extend(self, shape: _Followed, detection: Detection) -> Iterator[Tracklet]:
        if not detection.fault:
            if shape.last_whole is not None and detection.time - shape.last_whole > 2 * _PATIENCE:
                yield from self._hand_over(shape)  # one may have left by the border as another came in
                shape.number = next(self._numbers)
            shape.last_whole = detection.time
        shape.last = detection
        shape.detections.append(detection)
        if shape.settled and (parent := shape.parent):
            shape.parent = None
            if parent in self._followed and detection.box.height > 0.5 * parent.last.box.height:
                yield from self._part(parent, shape.first.time)

    def _part(self, shape: _Followed, time: float) -> Iterator[Tracklet]:
        """Someone came out of it, so until `time` it was two people, and either may be the one left."""
        alone = [detection for detection in shape.detections if detection.time >= time]
        shape.detections, shape.crowd = shape.detections[: len(shape.detections) - len(alone)], True
        yield from self._hand_over(shape)
        shape.number, shape.detections, shape.crowd = next(self._numbers), alone, False
        shape.first = alone[0] if alone else shape.last

    def _end(self, shape: _Followed) -> Iterator[Tracklet]:
        self._followed.remove(shape)
        yield from self._hand_over(shape)

    def _hand_over(self, shape: _Followed) -> Iterator[Tracklet]:
        detections, shape.detections = shape.detections, []
        if shape.crowd:
            yield Tracklet(shape.number, [replace(each, fault=TOGETHER) for each in detections], False)
        elif detections:
            yield Tracklet(shape.number, _judged(detections), self._is_someone(detections))

    def _is_someone(self, detections: Sequence[Detection]) -> bool:
        """Whole and upright for a while, and not fixed to one place as a swaying branch or a ghost is."""
        whole = [each for each in detections if _is_upright(each) and not each.fault]
        lasts = len(whole) >= max(LEAST_FRAMES, len(detections) / 4)
        return lasts and (self._only_people or travel(whole) > 0.4)


def _fit(last: Box, box: Box) -> float:
    """0 unless `box` could be what `last` has become."""
    last, box = last.grown(0.05 * last.height), box.grown(0.05 * box.height)
    return last.likeness(box) if last.overlap(box) > _LEAST_OVERLAP * min(last.area, box.area) else 0


def _judged(detections: Sequence[Detection]) -> list[Detection]:
    """With the faults that their shapes show."""
    pairs = [not each.fault and has_two_heads(each.mask) for each in detections]
    # Two who walk together are two even while one hides the other.
    always = sum(pairs) > 0.25 * sum(not each.fault for each in detections)
    return [
        replace(
            each, fault=each.fault or (TOGETHER if pair or always else NO_PERSON * (not _is_upright(each)))
        )
        for each, pair in zip(detections, pairs, strict=True)
    ]


def _is_upright(detection: Detection) -> bool:
    """Not a car, a dog or a group."""
    return detection.box.width < 0.95 * detection.box.height and 0.04 < bulk(detection.mask) < GREATEST_BULK
