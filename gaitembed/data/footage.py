"""From a video or photographs to the walks in them. Only this part of the reader loads the video decoder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gaitembed.video.extraction import Extracted, extract, extract_masks
from gaitembed.video.recording import Footage, Frame, frames_of
from gaitembed.walks.faults import Faults
from gaitembed.walks.masks import is_black_and_white
from gaitembed.walks.preprocessing import Preprocessing

if TYPE_CHECKING:
    from gaitembed.data.decoding import Reading

_BLANK = 8  # levels between the darkest and the brightest pixel of a frame that shows nothing


def walks_in(
    footage: Footage, rate: float | None, reading: "Reading", found: Faults
) -> tuple[Extracted, str]:
    """With the segmenter that found the people: none, if the video shows masks."""
    frames, blank, first = frames_of(footage, found, rate), [], []
    for frame in frames:
        if np.ptp(frame.image) > _BLANK:
            first = [frame]
            break
        blank.append(replace(frame, image=np.broadcast_to(frame.image[0, 0].copy(), frame.image.shape)))
    frames = chain((replace(frame, image=frame.image.copy()) for frame in blank), first, frames)
    if first and is_black_and_white(first[0].image):
        return _from_masks(frames, reading.preprocessing), ""
    extracted = extract(
        frames,
        reading.preprocessing,
        reading.segmenter,
        keep_frames=reading.frames,
        outlines=reading.outlines,
        extras=reading.extras,
    )
    return extracted, reading.segmenter


def _from_masks(frames: Iterable[Frame], preprocessing: Preprocessing) -> Extracted:
    """The walks in a video of masks, such as a matte, which needs no segmenter."""
    numbers: list[int] = []

    def resampled() -> Iterator[np.ndarray]:
        for frame in frames:
            mask = cv2.threshold(frame.image[..., 1], 127, 255, cv2.THRESH_BINARY)[1]
            mask = cv2.bitwise_not(mask) if cv2.countNonZero(mask) > mask.size / 2 else mask
            while len(numbers) <= frame.time * preprocessing.frame_rate + 0.5:
                numbers.append(frame.number)
                yield mask

    extracted = extract_masks(resampled(), preprocessing, only_people=True)
    for place, clip in enumerate(extracted.clips):
        assert clip.walk.span
        first, last = (numbers[end - 1] for end in clip.walk.span)
        extracted.clips[place] = replace(clip, walk=replace(clip.walk, span=(first, last)))
    return extracted
