"""The frames of a video, of photographs or of RGB arrays: in order, upright, and of a size to work with."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast

import cv2
import numpy as np

from gaitembed.listing import VIDEOS, frame_number, is_a
from gaitembed.video.decoding import USUAL_RATE, check_length, decode
from gaitembed.video.editing import Repeats, Shots
from gaitembed.video.pictures import Converter, resized, working_size
from gaitembed.walks import faults, images
from gaitembed.walks.faults import Faults, Unusable

type Footage = Sequence[str] | IO[bytes] | Iterable[np.ndarray]
"""The path of one video or those of photographs, an open video file, or (height, width, 3) RGB frames."""

_SHORTEST_INTERVAL = 1 / 42  # seconds; 30 frames a second are all kept, and every other one of 50 or 60
_SEVERAL_VIDEOS = faults.reason(
    "several videos in one walk's folder", "Arrange them as <person>/<video>, or list each in a manifest."
)
_NOT_RGB = faults.reason("not an RGB frame", "Give uint8 arrays shaped (height, width, 3).")


@dataclass(frozen=True, slots=True)
class Frame:
    number: int
    """In a video, from 1. Of a photograph, the number in its name."""
    time: float
    """Seconds since the first frame."""
    image: np.ndarray
    """(height, width, 3) uint8, blue first, without any bars around the picture."""
    cut: bool = False
    """It does not follow on from the frame before. Only here can the size of the image change."""
    scale: float = 1.0
    """Pixels of the original for each pixel of `image`."""


def frames_of(footage: Footage, found: Faults, frame_rate: float | None = None) -> Iterator[Frame]:
    """The frames, without repeats and at about 30 a second at most, decoded as they are asked for.

    `frame_rate` is that of photographs and arrays, 25 by default. Frames that cannot be decoded are counted
    in `found`. Footage that cannot be read, ends early or is past a limit raises `Unusable`.
    """
    repeats, shots = Repeats(), Shots()
    for frame in _whole_frames(footage, found, frame_rate or USUAL_RATE):
        if not repeats.is_one(frame.image, frame.time):
            image, cut = shots.take(frame.image, frame.time)
            yield replace(frame, image=image, cut=cut)


def _whole_frames(footage: Footage, found: Faults, rate: float) -> Iterator[Frame]:
    if hasattr(footage, "read"):
        return _video_frames(nullcontext(cast(IO[bytes], footage)), found)
    if not (isinstance(footage, Sequence) and footage and isinstance(footage[0], str)):
        return _still_frames(enumerate(map(_from_rgb, cast(Iterable[np.ndarray], footage)), 1), rate)
    files = cast(Sequence[str], footage)
    if len(files) > 1 and not is_a(files[0], VIDEOS):
        check_length(len(files) / rate)
        return _still_frames(((frame_number(file), _photograph(file, found)) for file in files), rate)
    if len(files) > 1:
        raise Unusable(_SEVERAL_VIDEOS)
    if not Path(files[0]).is_file() or not os.access(files[0], os.R_OK):
        raise Unusable(faults.UNDECODABLE, "it is not a file that may be read")
    return _video_frames(Path(files[0]).open("rb"), found)


def _video_frames(opened: AbstractContextManager[IO[bytes]], found: Faults) -> Iterator[Frame]:
    converter, kept = Converter(), -math.inf
    with opened as file:
        for decoded in decode(file, found):
            if decoded.time - kept >= _SHORTEST_INTERVAL:
                kept = decoded.time
                image, scale = converter.picture(decoded.frame, decoded.pixel_aspect)
                yield Frame(decoded.number, decoded.time, image, scale=scale)


def _still_frames(numbered: Iterable[tuple[int, np.ndarray | None]], rate: float) -> Iterator[Frame]:
    stride = math.ceil(_SHORTEST_INTERVAL * rate)
    for place, (number, image) in enumerate(numbered):
        check_length(place / rate)
        if image is not None and place % stride == 0:
            size = working_size(image.shape[1], image.shape[0])
            yield Frame(number, place / rate, resized(image, size), scale=len(image) / size[1])


def _from_rgb(frame: np.ndarray) -> np.ndarray:
    image = np.asarray(frame)
    if (
        image.ndim < 2
        or image.shape[2:] not in ((), (1,), (3,), (4,))
        or image.dtype != np.uint8
        or not image.size
    ):
        raise Unusable(_NOT_RGB, f"found {image.dtype} shaped {image.shape}")
    images.check_size(*image.shape[:2])
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.shape[2:] > (1,) else cv2.COLOR_GRAY2BGR)


def _photograph(file: str, found: Faults) -> np.ndarray | None:
    try:
        return images.read_photograph(file)
    except Unusable as fault:
        if fault.reason != faults.UNDECODABLE:
            raise
        found.drop(fault.reason)
        found.undecodable.append(file)
        return None
