"""Which tracklets of a recording are one person. In doubt they are two, which only costs a question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from gaitembed.video.detections import Detection, Tracklet
from gaitembed.video.limbs import thumbnails
from gaitembed.walks.faults import LEAST_FRAMES

_BANDS = np.array([[0.18, 0.33], [0.33, 0.48], [0.55, 0.7], [0.7, 0.85]])  # of the height: chest to shins
# How much one person's passes may differ. Together, the differences must stay within these.
_CLOTHES = 0.2  # log ratio of the colours
_BUILD = 0.115  # of the widths from head to feet
_HEIGHT = 0.07
_ELSEWHERE = 0.5  # what it counts against someone that they do not come back where they left
_CHANGED_CLOTHES = 0.6  # within a tracklet, from one moment to the next
_BRIEF, _LONGEST_ABSENCE = 1.2, 300.0  # seconds
_GLIMPSE = 5.0  # seconds before or after a pass, in which its person may be seen in part
_BLACK = 30  # grey levels added before a logarithm, since the ratios of dark colours are all noise
_CLEARLY = 1.3  # times nearer than a rival


@dataclass(frozen=True)
class _Moment:
    time: float
    place: np.ndarray
    velocity: np.ndarray
    """Pixels a second."""
    height: float

    @classmethod
    def of(cls, detections: Sequence[Detection]) -> "_Moment":
        """The first of some neighbouring detections, which may run backwards."""
        first, last = detections[0], detections[-1]
        places = np.array([first.steady_box.centre, last.steady_box.centre])
        velocity = (places[1] - places[0]) / (last.time - first.time or 1)
        return cls(first.time, places[0], velocity, first.box.height)

    def miss(self, later: "_Moment") -> float:
        """In heights: how far that is from here or, after a brief gap, from where this one was heading."""
        gap = later.time - self.time
        heading = (self.velocity + later.velocity) / 2 * gap * (gap < _BRIEF)
        swerve = np.linalg.norm(later.velocity - self.velocity) * 0.3 * (gap < _BRIEF)
        return float(
            (np.linalg.norm(later.place - self.place - heading) + swerve) / max(self.height, later.height)
        )


@dataclass(frozen=True)
class Appearance:
    """What is remembered of a tracklet."""

    entry: _Moment
    exit: _Moment
    whole: bool
    """The whole person was seen, so that what follows can be compared."""
    clothes: np.ndarray
    """(bands, 3) log colour."""
    light: float
    """The log brightness of what is around them."""
    build: np.ndarray
    """The mean width at each level of the body."""
    heights: np.ndarray
    """(3, 3): the row of the feet, the height and the camera's tilt, in the first, middle and last third."""

    @classmethod
    def of(cls, detections: Sequence[Detection]) -> "Appearance":
        sound = [each for each in detections if not each.fault]
        whole = len(sound) >= LEAST_FRAMES // 2
        seen = sound if whole else detections
        sizes = np.repeat([(each.box.bottom, each.box.height, each.shake[1]) for each in seen], 3, axis=0)
        tall = np.quantile(sizes[:, 1], 0.9)
        near = [each for each in seen if each.box.height > 0.75 * tall]
        return cls(
            _Moment.of(seen[:10]),
            _Moment.of(seen[::-1][:10]),
            whole,
            np.median([_clothes(each) for each in near], axis=0),
            np.log(np.median([cv2.mean(each.picture, ~each.mask >> 7)[1] for each in near]) + _BLACK),
            thumbnails(near).mean(0).sum(1),
            np.median(np.split(sizes, 3), axis=1),
        )

    def after(self, earlier: "Appearance | None") -> "Appearance":
        """Joined to the earlier part of the same tracklet."""
        if earlier is None:
            return self
        return replace(self if self.whole else earlier, entry=earlier.entry, exit=self.exit)

    def overlaps(self, other: "Appearance") -> bool:
        """For more than the moment in which one tracklet takes over from another."""
        return min(self.exit.time, other.exit.time) - max(self.entry.time, other.entry.time) > 0.3


def by_wearer(tracklet: Tracklet) -> Iterator[Tracklet]:
    """Split wherever the clothes change at once, since there it has passed from one person to another."""
    detections, start, window = tracklet.detections, 0, LEAST_FRAMES // 2
    sound = [place for place, each in enumerate(detections) if not each.fault]
    clothes = np.array([_clothes(detections[place])[:2] for place in sound])
    changes = np.zeros(len(sound))
    for at in range(window, len(sound) - window + 1):
        before, after = clothes[at - window : at], clothes[at : at + window]
        changes[at] = np.abs(before[:, None] - after).mean(2).max(2).min()
    for at in np.flatnonzero(changes > _CHANGED_CLOTHES).tolist():
        yield replace(tracklet, detections=detections[start : sound[at]])
        start = sound[at]
    yield replace(tracklet, detections=detections[start:])


def number_people(appearances: Sequence[Appearance]) -> list[int]:
    """A number for each, from 1 in order of arrival. The most alike are joined first."""
    order = sorted(range(len(appearances)), key=lambda index: appearances[index].entry.time)
    alike: list[dict[int, float]] = [{} for _ in appearances]
    for place, one in enumerate(order):
        for other in order[place + 1 :]:
            if appearances[other].entry.time - appearances[one].exit.time > _LONGEST_ABSENCE:
                break
            if (distance := _distance(appearances[one], appearances[other])) < 1:
                alike[one][other] = alike[other][one] = distance

    def has_rival(one: int, other: int) -> bool:
        """Someone who was seen beside `one` is about as like `other`."""
        rivals = (
            each for each in alike[other] if each != one and appearances[each].overlaps(appearances[one])
        )
        return any(alike[other][each] < _CLEARLY * alike[other][one] for each in rivals)

    people = [[index] for index in range(len(appearances))]
    pairs = sorted((d, one, other) for one in order for other, d in alike[one].items() if one < other)
    for _, one, other in pairs:
        # A part of someone may join a person, but cannot show that two are one.
        bridges = any(len(people[each]) > 1 and not appearances[each].whole for each in (one, other))
        if people[one] is people[other] or bridges or has_rival(one, other) or has_rival(other, one):
            continue
        if not any(appearances[a].overlaps(appearances[b]) for a in people[one] for b in people[other]):
            joined = people[one] + people[other]
            for index in joined:
                people[index] = joined
    numbers: dict[int, int] = {}
    for index in order:
        numbers.setdefault(people[index][0], len(numbers) + 1)
    return [numbers[person[0]] for person in people]


def _distance(earlier: Appearance, later: Appearance) -> float:
    """Under 1 if they may be one person."""
    gap, miss = later.entry.time - earlier.exit.time, earlier.exit.miss(later.entry)
    if earlier.overlaps(later):
        return np.inf
    if not (earlier.whole and later.whole):
        return 0.9 + miss / 30 if gap < _GLIMPSE else np.inf
    # The exposure may have changed by as much as the surroundings have.
    colours = earlier.clothes - later.clothes
    exposure = np.median([0, colours.mean(), earlier.light - later.light])
    clothes = np.sqrt(np.square(colours - exposure).mean()) / _CLOTHES
    build = np.abs(earlier.build - later.build).sum() / earlier.build.sum() / _BUILD
    # Heights compare only at one distance, which the row of the feet tells unless the camera tilts or zooms.
    differences = np.abs(earlier.heights[:, None] - later.heights).reshape(-1, 3)
    feet, taller, tilt = differences[differences[:, 0].argmin()]
    height = max(taller - feet - tilt, 0) / earlier.heights[1, 1] / _HEIGHT
    if gap < _BRIEF and miss < 0.5:  # they were only hidden, and what little is seen of a build misleads
        return float(np.linalg.norm([clothes, build / 2, miss]) / 2)
    return float(np.linalg.norm([clothes, build, height, _ELSEWHERE * (miss > 1)]))


def _clothes(detection: Detection) -> np.ndarray:
    own = (detection.mask > 200).view(np.uint8)
    own[:, own.sum(0).argmax()] = 1  # so that a band which the mask has lost still has a colour
    bands = [slice(*band) for band in (_BANDS * len(own)).astype(int)]
    return np.log(np.array([cv2.mean(detection.picture[band], own[band])[:3] for band in bands]) + _BLACK)
