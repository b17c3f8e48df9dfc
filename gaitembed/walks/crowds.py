"""Whether the masks of one folder show several people, judged from a sample of them."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from gaitembed.walks.faults import LEAST_WALKER_HEIGHT

_TOGETHER = 0.75  # of the frames that show both; people who cross touch in fewer


def shows_several(masks: Sequence[np.ndarray]) -> bool:
    """Are two bodies side by side in several of these masks, or does one give way to another elsewhere?"""
    boxes = [found for found in map(_bodies, masks) if found]
    if len(boxes) < 4:
        return False
    height = np.median([found[0][3] for found in boxes])
    pairs = sum(
        any(_centre(box) - _centre(first) > 0.4 * height for box in found) and first[3] > 0.55 * height
        for found in boxes
        for first in [min(found, key=_centre)]
    )
    if pairs >= max(2, len(boxes) / 8):
        return True
    # A lost frame makes a leap ahead, and only another walk a leap back.
    steps = np.diff([_centre(found[0]) for found in boxes]) / height
    steps *= np.sign(np.median(steps))
    same_place = len({mask.shape for mask in masks}) == 1
    return same_place and steps.min() < -max(1, 3 * np.median(steps)) and np.mean(steps > 0) > 0.7


def people_of_labels(labelled: Sequence[np.ndarray]) -> dict[int, int]:
    """A person's number, from 1, for each label. Labels that move together are parts of one person."""
    both, touching = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    person: dict[int, int] = {}
    for labels in labelled:
        figure = (labels != 0).view(np.uint8)
        reach = max(3, cv2.boundingRect(figure)[3] // 20)
        blobs = cv2.connectedComponents(cv2.dilate(figure, np.ones((reach, reach), np.uint8)))[1]
        homes = {
            label: np.bincount(blobs[labels == label]).argmax() for label in np.unique(labels[figure > 0]).tolist()
        }
        person |= {label: label for label in homes}
        for pair in combinations(homes, 2):
            both[pair] += 1
            touching[pair] += homes[pair[0]] == homes[pair[1]]
    for (first, second), count in both.items():
        if touching[first, second] >= _TOGETHER * count:
            kept, merged = person[first], person[second]
            person = {label: kept if owner == merged else owner for label, owner in person.items()}
    numbers = {owner: number for number, owner in enumerate(dict.fromkeys(person.values()), 1)}
    return {label: numbers[owner] for label, owner in person.items()}


def _bodies(mask: np.ndarray) -> list[Sequence[int]]:
    """The boxes of the largest piece, and of others like it. Specks and shadows are left out."""
    left, top, columns, rows = cv2.boundingRect(mask)
    if rows < LEAST_WALKER_HEIGHT:
        return []
    figure = cv2.threshold(mask[top : top + rows, left : left + columns], 127, 255, cv2.THRESH_BINARY)[1]
    pieces = cv2.findContours(figure, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]
    sized = sorted(((cv2.contourArea(piece), cv2.boundingRect(piece)) for piece in pieces), reverse=True)
    return [
        box
        for area, box in sized
        if area >= sized[0][0] / 4 and box[3] >= max(0.55 * sized[0][1][3], box[2], LEAST_WALKER_HEIGHT)
    ]


def _centre(box: Sequence[int]) -> float:
    return box[0] + box[2] / 2
