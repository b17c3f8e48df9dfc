"""The frames of a video file or a folder of photographs: in order, upright, and of a size to work with."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from gaitembed.listing import IMAGES, VIDEOS, frame_number, is_a
from gaitembed.video.containers import is_whole
from gaitembed.walks import faults, masks
from gaitembed.walks.faults import Faults, Unusable

_WORKING_PIXELS = 960 * 544
_RIM = 2  # pixels; recorders leave lines there, which do not shake with the scene
_SHORTEST_INTERVAL = 1 / 42  # seconds; 30 frames a second are all kept, and every other one of 50 or 60
_USUAL_RATE = 25  # of photographs, and of a video that states none
_FAILED_READS = 100  # in a row mean the end; fewer are damage that the decoder gets past
# Containers that hold their own frames. A playlist would have FFmpeg open the files or URLs that it names.
_FFMPEG_OPTIONS = "protocol_whitelist;file|format_whitelist;mov,avi,matroska,mpeg,mpegts,asf,flv"
_OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_opening = threading.Lock()


@dataclass(frozen=True, slots=True)
class Frame:
    number: int
    """In a video, from 1. Of a photograph, the number in its name."""
    time: float
    """Seconds since the first frame."""
    image: np.ndarray
    """(height, width, 3) uint8, blue first."""


def are_a_recording(files: Sequence[str]) -> bool:
    """As against masks. `files` are those of one row of a table."""
    return bool(files) and (is_a(files[0], VIDEOS) or _are_photographs(files))


def frames_of(files: Sequence[str], found: Faults) -> Iterator[Frame]:
    if not is_a(files[0], VIDEOS):
        return _photograph_frames(files, found)
    if len(files) > 1:
        raise Unusable(faults.SEVERAL_VIDEOS)
    return video_frames(files[0])


def video_frames(path: str) -> Iterator[Frame]:
    """At about 30 a second at most. Never seeks, since many files land on the wrong frame."""
    capture = _open(path)
    try:
        rate, declared = capture.get(cv2.CAP_PROP_FPS) or _USUAL_RATE, capture.get(cv2.CAP_PROP_FRAME_COUNT)
        width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        masks.check_size(int(height), int(width))
        _check_length(declared / rate)
        size = _working_size(*_displayed_size(capture, width, height))
        number, time, kept, one_field = 0, 0.0, -math.inf, False
        for number, time in enumerate(_grab_times(capture, rate), 1):
            _check_length(time)
            if time - kept >= _SHORTEST_INTERVAL and (image := capture.retrieve()[1]) is not None:
                kept = time
                one_field = one_field or _is_combed(image)
                yield Frame(number, time, _resized(image[::2] if one_field else image, size))
        if not number:
            raise Unusable(faults.NO_VIDEO, "it opens, but no frame can be decoded")
        # Some containers only estimate the count from their length, so both must fall short.
        if number < declared - 2 and time < declared / rate - 0.3 and not is_whole(path):
            raise Unusable(faults.ENDS_EARLY, f"at {time:.1f} of {declared / rate:.1f} seconds")
    finally:
        capture.release()


def _are_photographs(files: Sequence[str]) -> bool:
    """Judged from three. One mask settles it, so that masks lose little time here."""
    if len(files) < faults.LEAST_FRAMES or not is_a(files[0], IMAGES):
        return False
    reasons = []
    for file in (files[len(files) // 2], files[0], files[-1]):
        try:
            masks.read_mask(file)
        except Unusable as fault:
            reasons.append(fault.reason)
        else:
            return False
    return faults.PHOTOGRAPH in reasons


def _photograph_frames(files: Sequence[str], found: Faults) -> Iterator[Frame]:
    _check_length(len(files) / _USUAL_RATE)
    size = None
    for place, file in enumerate(files):
        try:
            image = masks.read_photograph(file)
        except Unusable as fault:
            if fault.reason != faults.UNDECODABLE:
                raise
            found.drop(fault.reason)
            found.undecodable.append(file)
            continue
        size = size or _working_size(image.shape[1], image.shape[0])
        yield Frame(frame_number(file), place / _USUAL_RATE, _resized(image, size))


def _open(path: str) -> cv2.VideoCapture:
    if not Path(path).is_file() or not os.access(path, os.R_OK):
        raise Unusable(faults.UNDECODABLE, "it is not a file that may be read")
    # OpenCV takes FFmpeg's options from the environment alone, and both would print their own complaints.
    with _opening:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        options, os.environ[_OPTIONS_VARIABLE] = os.environ.get(_OPTIONS_VARIABLE, ""), _FFMPEG_OPTIONS
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        try:
            capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG)
        finally:
            cv2.utils.logging.setLogLevel(level)
            os.environ[_OPTIONS_VARIABLE] = options
    if not capture.isOpened():
        raise Unusable(faults.NO_VIDEO)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture


def _grab_times(capture: cv2.VideoCapture, rate: float) -> Iterator[float]:
    """Advances frame by frame. Phones vary their rate, so each frame's own stamp counts where it is sound."""
    time, last = 0.0, None
    while any(capture.grab() for _ in range(_FAILED_READS)):
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if last is not None:
            time += stamp - last if stamp > last > 0 or 0 < stamp - last < 1 else 1 / rate
        last = stamp
        yield time


def _is_combed(image: np.ndarray) -> bool:
    """Interlaced video weaves two moments together, so that where something moves, the rows alternate."""
    steps = np.diff(image[:, :: image.shape[1] // 100 + 1, 1].astype(np.int16), axis=0)
    steps[::2] *= -1
    teeth = (
        cv2.erode((sign * steps > 20).view(np.uint8), np.ones((11, 1)), borderValue=0) for sign in (1, -1)
    )
    return sum(map(cv2.countNonZero, teeth)) > 0.001 * steps.size


def _displayed_size(capture: cv2.VideoCapture, width: float, height: float) -> tuple[float, float]:
    """Recorders often store pixels that are not square."""
    across, down = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    stretch = float(np.clip(across / down, 0.25, 4)) if across > 0 and down > 0 else 1
    on_its_side = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
    return (width, height * stretch) if on_its_side else (width * stretch, height)


def _working_size(width: float, height: float) -> tuple[int, int]:
    if min(width, height) < faults.LEAST_WALKER_HEIGHT:
        raise Unusable(faults.NOBODY, f"the picture is only {width:.0f} x {height:.0f}")
    reduction = math.ceil(math.sqrt(width * height / _WORKING_PIXELS))  # whole factors resize fastest
    return round(width / reduction), round(height / reduction)


def _resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    method = cv2.INTER_AREA if len(image) >= size[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=method)[_RIM:-_RIM, _RIM:-_RIM]


def _check_length(seconds: float) -> None:
    if seconds > faults.MOST_HOURS * 3600:
        raise Unusable(faults.VIDEO_TOO_LONG)
