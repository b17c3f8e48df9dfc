"""A recording's frames once more, with the people who were found in them."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from gaitembed.data.decoding import files_of
from gaitembed.errors import GaitError
from gaitembed.report.drawing import Colour, fitted, label, outline, paste
from gaitembed.video.extraction import Outline
from gaitembed.video.recording import Frame, frames_of
from gaitembed.walks.faults import Faults, Unusable
from gaitembed.walks.table import Recording


def frames_again(recording: Recording) -> Iterator[Frame]:
    """Decoding costs little beside finding people, and keeping the frames would cost much memory."""
    found = Faults()
    try:
        footage = files_of(recording) if recording.content is None else recording.content
        yield from frames_of(footage, found, recording.frame_rate)
    except Unusable as fault:
        raise GaitError(
            f"{recording.path} cannot be read a second time: {fault.reason}. Give a file."
        ) from fault


def marked(
    frame: Frame,
    size: tuple[int, int],
    outlines: Sequence[Outline],
    caption: Callable[[Outline], tuple[str, Colour]],
) -> np.ndarray:
    """The whole frame at that size, with each outline in its colour and its text above it."""
    image, fit = fitted(frame.image, (0, 0, *frame.image.shape[1::-1]), size)
    labels: list[tuple[np.ndarray, int, int]] = []
    for person in (each for each in outlines if each.contours):
        text, colour = caption(person)
        head = outline(image, person.contours, fit, colour, 1 + max(size) // 600)
        patch = label(text, max(max(size) // 56, 12), colour)
        height, width = patch.shape[:2]
        left, top = max(min(head[0] - width // 2, size[0] - width), 0), max(head[1] - height - 4, 0)
        step = -height if top > len(labels) * height else height  # away from the labels of those close by
        while any(abs(top - y) < height and -width < left - x < other.shape[1] for other, x, y in labels):
            top += step
        cv2.line(image, head, (head[0], top), colour)
        labels.append((patch, left, top))
    for placed in labels:
        paste(image, *placed)
    return image


def shaped_like(frame: Frame, longest: int) -> tuple[int, int]:
    """Even numbers, as H.264 needs."""
    height, width = frame.image.shape[:2]
    scale = longest / max(height, width)
    return 2 * round(width * scale / 2), 2 * round(height * scale / 2)
