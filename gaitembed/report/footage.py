"""A recording's frames once more, with the people who were found in them."""

from collections.abc import Callable, Iterator, Sequence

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
    drawn = [(*caption(each), each.contours) for each in outlines if each.contours]
    tops = [outline(image, contours, fit, colour, 1 + max(size) // 600) for _, colour, contours in drawn]
    taken: list[tuple[int, int, int]] = []
    for (text, colour, _), (middle, top) in zip(drawn, tops, strict=True):
        patch = label(text, max(max(size) // 56, 12), colour)
        height, width = patch.shape[:2]
        left, top = max(min(middle - width // 2, size[0] - width), 0), max(top - height - 4, 0)
        step = -height if top > len(taken) * height else height  # away from the labels of those close by
        while any(abs(top - y) < height and x - width < left < end for x, end, y in taken):
            top += step
        taken.append((left, left + width, top))
        paste(image, patch, left, top)
    return image


def shaped_like(frame: Frame, longest: int) -> tuple[int, int]:
    """Even numbers, as H.264 needs."""
    height, width = frame.image.shape[:2]
    scale = longest / max(height, width)
    return 2 * round(width * scale / 2), 2 * round(height * scale / 2)
