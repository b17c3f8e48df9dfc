"""From a frame as it is stored to the picture that a player shows, at a size to work with."""

import math

import av
import cv2
import numpy as np
from av.video.reformatter import ColorTrc, VideoReformatter

from gaitembed.walks import faults
from gaitembed.walks.faults import Unusable

_WORKING_PIXELS = 960 * 544
_TOO_SMALL = faults.reason("the picture is too small to show a walker", "Give the original, not a thumbnail.")


def working_size(width: float, height: float) -> tuple[int, int]:
    if min(width, height) < faults.LEAST_WALKER_HEIGHT:
        raise Unusable(_TOO_SMALL, f"{width:.0f} x {height:.0f} pixels")
    reduction = max(math.sqrt(width * height / _WORKING_PIXELS), 1)
    if reduction < 1.03 * int(reduction) or reduction > 0.97 * math.ceil(reduction):
        reduction = round(reduction)  # a whole factor blurs least
    return round(width / reduction), round(height / reduction)


class Converter:
    """For the frames of one video. It keeps FFmpeg's scalers, which are slow to set up."""

    def __init__(self) -> None:
        self._scaler, self._sampler = VideoReformatter(), VideoReformatter()
        self._interlaced = False

    def picture(self, frame: av.VideoFrame, pixel_aspect: float) -> tuple[np.ndarray, float]:
        """The BGR image, and the stored rows that each of its pixels stands for."""
        width, height = working_size(frame.width * pixel_aspect, frame.height)
        self._interlaced = self._interlaced or _is_combed(self._columns(frame))
        rows = frame.height if self._interlaced else height
        image: np.ndarray = self._scaler.reformat(
            frame, width, rows, "bgr24", interpolation="AREA", threads=1
        ).to_ndarray()
        if self._interlaced:
            image = resized(image[::2], (width, height))
        if frame.color_trc == ColorTrc.SMPTE2084:
            image = cv2.LUT(image, _PQ_TO_STANDARD)
        return _upright(image, frame), frame.height / height

    def _columns(self, frame: av.VideoFrame) -> np.ndarray:
        sample = self._sampler.reformat(
            frame, min(frame.width, 96), None, "gray", interpolation="POINT", threads=1
        )
        return sample.to_ndarray()


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if len(image) >= size[1] else cv2.INTER_LINEAR
    )


def _is_combed(grey: np.ndarray) -> bool:
    """Interlaced video weaves two moments together, so that where something moves, the rows alternate.

    The file's own flag is no guide: converters drop it, and cameras set it on progressive frames.
    """
    steps = np.diff(grey.astype(np.int16), axis=0)
    steps[::2] *= -1
    teeth = (
        cv2.erode((sign * steps > 20).view(np.uint8), np.ones((11, 1)), borderValue=0) for sign in (1, -1)
    )
    return sum(map(cv2.countNonZero, teeth)) > 0.001 * steps.size


def _upright(image: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """Turned and mirrored by the display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = cv2.transpose(image), c, b
    if a < 0:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if d < 0 else image


def _pq_to_standard() -> np.ndarray:
    """HDR10's curve (SMPTE ST 2084) looks washed out when it is read as an ordinary one."""
    power = np.linspace(0, 1, 256) ** (1 / 78.84375)
    nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (
        1 / 0.1593017578125
    )
    return (255 * np.tanh(nits / 203) ** (1 / 2.4)).round().astype(np.uint8)  # 203 nits is HDR's paper white


_PQ_TO_STANDARD = _pq_to_standard()
