"""Which appearances in a video are one person. In doubt they are two, which only costs a question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from gaitembed.video.detections import CUT, Detection

_BANDS = np.array([[0.2, 0.35], [0.35, 0.5], [0.55, 0.7], [0.7, 0.85]])  # of the height: chest to shins
_OTHER_CLOTHES = 0.2  # log ratio, in any band and channel
_CHANGED_CLOTHES = 0.7  # looser, since the light differs along the way
_OTHER_HEIGHT = 0.06
_OTHER_BUILD = 0.15
_OTHER_PLACE = 0.4  # of the picture's width
_LONGEST_ABSENCE = 20.0  # seconds


@dataclass(frozen=True)
class Appearance:
    """Someone who was followed without a break."""

    start: float
    end: float
    entry: float
    exit: float
    """Across the picture, 0 to 1."""
    clothes: np.ndarray
    """(bands, 3) log colour."""
    changes: bool
    """The clothes at its end are not those at its start: one person may have passed for another."""
    build: np.ndarray
    """The mean width at each level of the body, in heights."""
    heights: np.ndarray
    """(3, 2): the row of the feet and the height, in the first, middle and last third."""

    @classmethod
    def of(cls, detections: Sequence[Detection], width: int) -> "Appearance":
        first, last = detections[0], detections[-1]
        detections = [detection for detection in detections if detection.fault != CUT] or detections
        thirds = np.array_split([(detection.box.bottom, detection.box.height) for detection in detections], 3)
        clothes = [_clothes(detection) for detection in detections]
        before, after = np.median(clothes[:8], axis=0), np.median(clothes[-8:], axis=0)
        return cls(
            first.time,
            last.time,
            first.box.centre[0] / width,
            last.box.centre[0] / width,
            np.median(clothes, axis=0),
            bool(np.abs(before - after)[:2].max() > _CHANGED_CLOTHES),
            np.mean([_widths(detection) for detection in detections], axis=0),
            np.array([np.median(third, axis=0) for third in thirds]),
        )

    def after(self, earlier: "Appearance | None") -> "Appearance":
        """Joined to the earlier part of the same track."""
        if earlier is None:
            return self
        return replace(
            self, start=earlier.start, entry=earlier.entry, changes=self.changes or earlier.changes
        )


def number_people(appearances: Sequence[Appearance]) -> list[int]:
    """A number for each, from 1 in order of arrival. Someone who comes back keeps theirs."""
    people: list[list[Appearance]] = []
    numbers = [0] * len(appearances)
    for index in sorted(range(len(appearances)), key=lambda index: appearances[index].start):
        this = appearances[index]
        candidates = [number for number, earlier in enumerate(people, 1) if _returns(earlier, this)]
        if len(candidates) != 1:
            people.append([])
        numbers[index] = candidates[0] if len(candidates) == 1 else len(people)
        people[numbers[index] - 1].append(this)
    return numbers


def _returns(earlier: Sequence[Appearance], this: Appearance) -> bool:
    last = earlier[-1]
    return (
        0 < this.start - last.end < _LONGEST_ABSENCE
        and abs(this.entry - last.exit) < _OTHER_PLACE
        and _look_alike(last, this)
    )


def _look_alike(one: Appearance, other: Appearance) -> bool:
    # Heights compare only at one distance from the camera, which the row of the feet tells.
    pairs = [(a, b) for a in one.heights for b in other.heights]
    first, second = min(pairs, key=lambda pair: abs(pair[0][0] - pair[1][0]))
    height = (abs(first[1] - second[1]) - abs(first[0] - second[0])) / first[1]
    return bool(
        np.abs(one.clothes - other.clothes).max() < _OTHER_CLOTHES
        and np.abs(one.build - other.build).sum() < _OTHER_BUILD * one.build.sum()
        and height < _OTHER_HEIGHT
    )


def _clothes(detection: Detection) -> np.ndarray:
    own = (detection.mask > 200).view(np.uint8)
    own[:, own.sum(0).argmax()] = 1  # so that a band which the mask has lost still has a colour
    bands = [slice(*band) for band in (_BANDS * len(own)).astype(int)]
    return np.log(np.array([cv2.mean(detection.picture[band], own[band])[:3] for band in bands]) + 30)


def _widths(detection: Detection) -> np.ndarray:
    widths = detection.mask.sum(1, keepdims=True, dtype=np.float32) / 255 / len(detection.mask)
    return cv2.resize(widths, (1, 20), interpolation=cv2.INTER_AREA)[:, 0]
