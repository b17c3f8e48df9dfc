"""Rectangles, and gathering the pieces of a mask into upright bodies."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

THINNEST = 0.065
"""A walker's area over their height squared, when half of them is lost."""

_STOUTEST = 0.19  # the same measure; few whole walkers are above it
_MOST_PIECES = 60


@dataclass(frozen=True, slots=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, mask: np.ndarray) -> "Box | None":
        """The true pixels of a boolean image, if there are any."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return cls(left, top, left + width, top + height) if width else None

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def pixels(self) -> tuple[slice, slice]:
        return slice(int(self.top), int(self.bottom)), slice(int(self.left), int(self.right))

    def scaled(self, factor: float) -> "Box":
        return Box(self.left * factor, self.top * factor, self.right * factor, self.bottom * factor)

    def moved(self, x: float, y: float) -> "Box":
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def grown(self, margin: float) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def within(self, width: int, height: int) -> "Box":
        """In whole pixels."""
        left, top, right, bottom = map(round, (self.left, self.top, self.right, self.bottom))
        return Box(max(left, 0), max(top, 0), min(right, width), min(bottom, height))

    def clipped(self, other: "Box") -> "Box":
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, min(self.right, other.right), min(self.bottom, other.bottom))

    def joined(self, other: "Box") -> "Box":
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Box(left, top, max(self.right, other.right), max(self.bottom, other.bottom))

    def shared(self, other: "Box") -> tuple[float, float]:
        """Columns and rows in common. A gap is negative."""
        across = min(self.right, other.right) - max(self.left, other.left)
        return across, min(self.bottom, other.bottom) - max(self.top, other.top)

    def overlap(self, other: "Box") -> float:
        across, down = self.shared(other)
        return max(across, 0) * max(down, 0)

    def likeness(self, other: "Box") -> float:
        """Intersection over union."""
        return self.overlap(other) / (self.area + other.area - self.overlap(other))


@dataclass(frozen=True, slots=True)
class Piece:
    box: Box
    area: int
    labels: tuple[int, ...]

    def within(self, labels: np.ndarray) -> np.ndarray:
        """1 for its own pixels among these labels, as uint8."""
        return reduce(np.logical_or, (labels == label for label in self.labels)).view(np.uint8)


def pieces_of(mask: np.ndarray, least_area: int) -> tuple[np.ndarray, list[Piece]]:
    """Each pixel's label, and the connected pieces, largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    largest = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], stable=True)[:_MOST_PIECES]
    rows = zip(largest.tolist(), stats[largest].tolist(), strict=True)
    pieces = [Piece(Box(x, y, x + w, y + h), area, (label,)) for label, (x, y, w, h, area) in rows]
    return labels, [piece for piece in pieces if piece.area >= least_area]


def gather(pieces: list[Piece]) -> list[Piece]:
    """Clothes that match the background break a walker into pieces, one above another."""
    loose, bodies = list(pieces), []
    while loose:
        body = loose.pop(0)
        while part := next((piece for piece in loose if _belongs(piece, body)), None):
            loose.remove(part)
            body = Piece(body.box.joined(part.box), body.area + part.area, body.labels + part.labels)
        bodies.append(body)
    return bodies


def _belongs(part: Piece, body: Piece) -> bool:
    across, down = body.box.shared(part.box)
    whole, area = body.box.joined(part.box), body.area + part.area
    if across < -0.12 * body.box.height:
        return False
    if (
        part.box.height > 0.6 * body.box.height
        and down > 0.5 * part.box.height
        and across < 0.5 * part.box.width
    ):
        return False  # someone beside them
    if part.area < 0.25 * body.area:
        if down > -0.12 * body.box.height:
            return True
        # Only a stump takes in something small from afar. A whole walker would gain the clock above them.
        if part.area < 0.02 * body.area or body.area < _STOUTEST * body.box.height**2:
            return False
    return area > THINNEST * whole.height**2


def touching(weak: np.ndarray, strong: np.ndarray) -> np.ndarray:
    count, labels = cv2.connectedComponents(weak.view(np.uint8))
    kept = np.zeros(count, np.uint8)
    kept[labels[strong]] = 1
    return kept.take(np.asarray(labels, np.int32))
