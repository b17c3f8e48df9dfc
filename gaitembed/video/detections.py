"""What a segmenter gives: detections of people, joined into tracklets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from gaitembed.video.boxes import Box, pieces_of
from gaitembed.video.recording import Frame
from gaitembed.walks import faults

# Why a detection may not show one whole person. `walks.quality` has more.
CUT = faults.reason("cut by the border", "Film the whole body, from head to feet, for a few steps.")
TOGETHER = faults.reason("people overlap", "Give a few steps in which the walker is clear of other people.")
NO_PERSON = faults.reason(
    "no walking person: what moves is not shaped like one",
    "See what was found with `gaitembed prepare --preview`. A picture that lies on its side must be turned.",
)

LONGEST_TRACKLET = 12.0
"""Seconds. Someone who stays longer comes in several parts, so that memory does not grow."""

GREATEST_BULK = 0.34

_GRAZE = 0.07  # of the height


@dataclass(frozen=True, slots=True)
class Detection:
    """One person in one frame."""

    number: int
    time: float
    """Of its frame."""
    box: Box
    """In the frame."""
    shake: np.ndarray
    """(2,): added to a place in `box`, it gives the place that a steady camera would have seen."""
    mask: np.ndarray
    """The soft mask, uint8: how much of each pixel is the person's. It spans `box`, at any scale."""
    picture: np.ndarray
    """The same pixels in colour."""
    fault: str = ""
    """Why it can be no part of a walk, if it cannot."""
    joints: np.ndarray | None = None
    """(17, 2): COCO's joints in the frame, if the segmenter finds any."""

    @property
    def steady_box(self) -> Box:
        return self.box.moved(*self.shake)


@dataclass(frozen=True)
class Tracklet:
    """Consecutive detections, surely of one person. It ends wherever it could pass to another."""

    number: int
    """The parts of one long tracklet share it."""
    detections: list[Detection]
    is_person: bool
    """It is someone even if they give no walk, so the walks that there are could be a bystander's."""


class Segmenter(Protocol):
    def __call__(self, frames: Iterable[Frame], dropped: Counter[str]) -> Iterator[Tracklet]:
        """Turns the frames of one shot into tracklets, each as soon as it ends.

        Frames in which nobody could be looked for are counted in `dropped`, by reason.
        """


def bulk(mask: np.ndarray) -> float:
    """Area over height squared: 0.1 to 0.25 for one whole person."""
    return cv2.sumElems(mask)[0] / 255 / len(mask) ** 2


def has_two_heads(mask: np.ndarray) -> bool:
    """Apart above the shoulders, whether or not the bodies touch."""
    bands = ((mask[: int(depth * len(mask))] > 127).view(np.uint8) for depth in (0.12, 0.2))
    return any(len(pieces_of(band, least_area=int(0.004 * len(mask) ** 2) + 4)[1]) > 1 for band in bands)


def travel(detections: Sequence[Detection]) -> float:
    """How far across or down the scene they reach, in their own heights."""
    boxes = [each.steady_box for each in detections]
    return float(
        np.ptp([box.centre for box in boxes], axis=0).max() / np.median([box.height for box in boxes])
    )


def is_cut(box: Box, mask: np.ndarray, width: int, height: int) -> bool:
    """By the border of a picture of that size. A crown or a heel may graze it."""
    ends = [row for row, gap in ((mask[0], box.top), (mask[-1], height - box.bottom)) if gap < 1]
    deep = any(np.count_nonzero(row > 127) > _GRAZE * len(mask) for row in ends)
    return deep or min(box.left, width - box.right) < 1


def contours_of(detection: Detection) -> list[np.ndarray]:
    """In the frame's pixels."""
    box, mask = detection.box, detection.mask
    contours = cv2.findContours((mask > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    zoom = box.height / len(mask)
    return [((contour + 0.5) * zoom + (box.left, box.top)).astype(np.int32) for contour in contours]
