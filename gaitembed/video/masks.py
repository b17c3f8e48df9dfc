"""Tracking people in masks that someone else's segmenter made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import cv2
import numpy as np

from gaitembed.video.boxes import Piece, gather, pieces_of
from gaitembed.video.detections import CUT, TOGETHER, Detection, Tracklet, is_cut
from gaitembed.video.tracking import OverlapTracker
from gaitembed.walks.faults import LEAST_WALKER_HEIGHT

_COLOURS = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)  # labels stand in for clothes


def track_masks(masks: Iterable[np.ndarray], rate: float, only_people: bool) -> Iterator[Tracklet]:
    """Each level other than 0 is followed on its own, so a label is never passed to another."""
    numbers = count()
    trackers = defaultdict[int, OverlapTracker](lambda: OverlapTracker(numbers, only_people))
    for place, mask in enumerate(masks):
        found = defaultdict[int, list[Detection]](list)
        for level, own, piece in _bodies(mask):
            picture = np.full((*own.shape, 3), _COLOURS[level])
            fault = CUT * is_cut(piece.box, own, *mask.shape[::-1])
            detection = Detection(place + 1, place / rate, piece.box, np.zeros(2), own, picture, fault)
            found[level].append(
                replace(detection, fault=TOGETHER) if _touches(mask, detection) else detection
            )
        for level in found.keys() | trackers.keys():
            yield from trackers[level].step(place / rate, found[level])
    for tracker in trackers.values():
        yield from tracker.finish()


def _bodies(mask: np.ndarray) -> Iterator[tuple[int, np.ndarray, Piece]]:
    """Each one's level, and its own pixels within its box."""
    for level in np.unique(mask[mask > 0]).tolist():
        labels, pieces = pieces_of((mask == level).view(np.uint8), least_area=4)
        for piece in gather(pieces):
            if piece.box.height >= LEAST_WALKER_HEIGHT:
                yield level, piece.within(labels[piece.box.pixels]) * np.uint8(255), piece


def _touches(mask: np.ndarray, detection: Detection) -> bool:
    """Another label, which may hide a part of it."""
    return len(np.unique(mask[detection.box.pixels][cv2.dilate(detection.mask, np.ones((3, 3))) > 0])) > 2
