"""Whether the masks of one folder show several people, judged from a sample of them."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from gaitembed.walks.faults import LEAST_WALKER_HEIGHT

_GLIMPSE = 3  # masks of the sample
_TOGETHER = 0.75  # of the frames that show both; people who cross touch in fewer


class _Body(NamedTuple):
    area: float
    height: int
    centre: float


def second_body(masks: Sequence[np.ndarray]) -> float:
    """The size of a second body, as a share of the first: 0 if these masks, in order, show only one.

    It may be beside the first, or take over from it elsewhere in the picture.
    """
    seen = [found for found in map(_bodies, masks) if found]
    if len(seen) < 4:
        return 0
    area, height = np.median([(found[0].area, found[0].height) for found in seen], axis=0)
    # A lost frame makes a leap ahead, and only another walk a leap back.
    steps = np.diff([found[0].centre for found in seen]) / height
    steps *= np.sign(np.median(steps))
    if steps.min() < -max(1, 3 * np.median(steps)) and np.mean(steps > 0) > 0.7:
        return 1
    beside = sorted(
        max((body.area for body in others if abs(body.centre - first.centre) > 0.4 * height), default=0)
        for first, *others in seen
        if first.height > 0.55 * height  # or else these are two legs
    )
    return float(beside[-2] / area)


def people_of_labels(labelled: Sequence[np.ndarray]) -> dict[int, int]:
    """A person's number, from 1, for each label. Labels that move together are parts of one person.

    A label is left out if it is only glimpsed, or marks something small.
    """
    both, touching = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    person: dict[int, int] = {}
    for labels in labelled:
        figure = (labels != 0).view(np.uint8)
        reach = max(3, cv2.boundingRect(figure)[3] // 20)
        blobs = cv2.connectedComponents(cv2.dilate(figure, np.ones((reach, reach), np.uint8)))[1]
        homes = {
            label: np.bincount(blobs[labels == label]).argmax()
            for label in np.unique(labels[figure > 0]).tolist()
        }
        person |= {label: label for label in homes}
        for pair in combinations(homes, 2):
            both[pair] += 1
            touching[pair] += homes[pair[0]] == homes[pair[1]]
    for (first, second), count in both.items():
        if touching[first, second] >= _TOGETHER * count:
            kept, merged = person[first], person[second]
            person = {label: kept if owner == merged else owner for label, owner in person.items()}
    seen = Counter(owner for labels in labelled for owner in _tall_ones(labels, person))
    numbers = {owner: number for number, owner in enumerate((o for o in seen if seen[o] >= _GLIMPSE), 1)}
    return {label: numbers[owner] for label, owner in person.items() if owner in numbers}


def _tall_ones(labels: np.ndarray, person: dict[int, int]) -> list[int]:
    rows: dict[int, np.ndarray] = {}
    for label in np.unique(labels[labels != 0]).tolist():
        rows[person[label]] = rows.get(person[label], False) | (labels == label).any(1)
    tallest = max((own.sum() for own in rows.values()), default=0)
    return [owner for owner, own in rows.items() if own.sum() >= 0.4 * tallest]


def _bodies(mask: np.ndarray) -> list[_Body]:
    """The largest upright piece, and others like it. Specks, shadows and posts are left out."""
    left, top, columns, rows = cv2.boundingRect(mask)
    if rows < LEAST_WALKER_HEIGHT:
        return []
    figure = cv2.threshold(mask[top : top + rows, left : left + columns], 127, 255, cv2.THRESH_BINARY)[1]
    bodies = []
    for piece in cv2.findContours(figure, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, _, width, height = cv2.boundingRect(piece)
        if height >= LEAST_WALKER_HEIGHT and height / 6 < width < height:
            bodies.append(_Body(cv2.contourArea(piece) + 1, height, left + x + width / 2))
    bodies.sort(reverse=True)
    return [body for body in bodies if body.height >= 0.5 * bodies[0].height]
