"""From an image, however it was saved, to 8 bits of grey with the person white on black."""

import os
import struct

import cv2
import numpy as np

from gaitembed.walks import faults
from gaitembed.walks.faults import Unusable

ALIGNED_SHAPES = {(64, 64), (64, 44), (128, 88), (128, 128)}

_PNG, _JPEG, _BMP = b"\x89PNG", b"\xff\xd8", b"BM"
_JPEG_SIZE_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LARGEST_FILE = 9 * faults.MOST_PIXELS  # four channels of 16 bits, uncompressed
_DARK, _BRIGHT = 24, 231  # levels beyond these are background or person, allowing for JPEG's ripples
_FLAT = 8  # a mask's background keeps this close to black, or white; a pale wall does not


def read_mask(path: str) -> np.ndarray:
    image, lossy = _decode(path)
    mask = as_mask(image)
    if lossy and mask.shape not in ALIGNED_SHAPES:  # ripples would count as part of the walker
        return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]
    return mask


def read_grey(path: str) -> np.ndarray:
    """An image whose greys mean something."""
    return as_grey(_decode(path)[0])


def read_photograph(path: str) -> np.ndarray:
    """(height, width, 3) uint8, turned upright as its camera recorded."""
    return _decode(path, cv2.IMREAD_COLOR)[0]


def as_mask(image: np.ndarray) -> np.ndarray:
    """One frame."""
    return np.ascontiguousarray(image) if _is_clean(image) else as_grey(image)


def as_grey(image: np.ndarray) -> np.ndarray:
    """(height, width[, channels]) of any number type -> (height, width) uint8, black at the border."""
    if image.ndim not in (2, 3) or image.dtype.kind not in "buif" or not image.size:
        raise Unusable(faults.NOT_A_MASK, f"found {image.dtype} shaped {image.shape}")
    check_size(*image.shape[:2])
    grey = _to_8_bits(_one_channel(image) if image.ndim == 3 else image)
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    if np.mean(border > 255 - _FLAT) > 0.6:
        grey, border = 255 - grey, 255 - border
    if np.mean(border < _FLAT) < 0.4 or _grey_pixels(grey).mean() > 0.7 * 255:
        raise Unusable(faults.PHOTOGRAPH)
    if 0 < grey.max() < 128:
        raise Unusable(faults.LABEL_MAP)
    if grey.shape not in ALIGNED_SHAPES and _is_cut_out(grey):
        raise Unusable(faults.PHOTOGRAPH)
    return grey


def fills_height(image: np.ndarray) -> bool:
    return cv2.boundingRect(image)[3] >= 0.85 * len(image)


def is_energy_image(grey: np.ndarray) -> bool:
    """Moving limbs leave broad areas of grey. An aligned frame is grey only along its outline."""
    return cv2.boundingRect(grey)[3] >= 0.6 * len(grey) and _shaded_share(grey) > 0.01


def _is_cut_out(grey: np.ndarray) -> bool:
    """A photograph of the walker on black: shaded within, yet with no fading towards its outline."""
    if _shaded_share(grey) < 0.5:
        return False
    figure = cv2.inRange(grey, np.array(_DARK), np.array(255))
    outline = figure - cv2.erode(figure, np.ones((3, 3), np.uint8))
    flat = np.count_nonzero(grey > 0.9 * grey.max()) > 0.5 * cv2.countNonZero(figure)
    return not flat and cv2.mean(grey, outline)[0] > 0.7 * cv2.mean(grey, figure)[0]


def _grey_pixels(grey: np.ndarray) -> np.ndarray:
    return cv2.inRange(grey, np.array(_DARK), np.array(_BRIGHT))


def _shaded_share(grey: np.ndarray) -> float:
    """How much of the figure lies inside areas of grey."""
    side = max(3, len(grey) // 32)
    inside = cv2.erode(_grey_pixels(grey), np.ones((side, side), np.uint8))
    return cv2.countNonZero(inside) / max(int(np.count_nonzero(grey >= _DARK)), 1)


def _is_clean(image: np.ndarray) -> bool:
    """The usual mask, known from a sample of its pixels: looking at all would cost as much as decoding."""
    if image.dtype != np.uint8 or image.ndim != 2 or image.size > faults.MOST_PIXELS:
        return False
    sample = image[::8, ::8].tobytes()
    white = sample.count(255)
    return 0 < white < len(sample) / 2 and white + sample.count(0) == len(sample)


def _one_channel(image: np.ndarray) -> np.ndarray:
    channels = np.moveaxis(image, 2, 0)
    if len(channels) > 4:
        raise Unusable(faults.NOT_A_MASK, f"found a frame shaped {image.shape}")
    if len(channels) in (2, 4) and channels[-1].min() != channels[-1].max():
        return channels[-1]  # transparency outlines the walker
    return np.ascontiguousarray(channels[: 3 if len(channels) > 2 else 1]).max(0)


def _to_8_bits(image: np.ndarray) -> np.ndarray:
    low, high = image.min(), image.max()
    if not np.isfinite([low, high]).all():
        raise Unusable(faults.NOT_A_MASK, "found values that are not finite")
    if low == high:
        return np.zeros(image.shape, np.uint8)
    if not ((image > low) & (image < high)).any():
        return (image == high).astype(np.uint8) * 255
    if low < 0 or high > 65535:
        raise Unusable(faults.NOT_A_MASK, f"found values from {low:g} to {high:g}")
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    white = 1 if high <= 1 else 255 if high <= 255 else 65535
    return (image.astype(np.float32) * (255 / white)).round().astype(np.uint8, order="C")


def _decode(path: str, mode: int = cv2.IMREAD_UNCHANGED) -> tuple[np.ndarray, bool]:
    """The pixels, and whether the format is lossy."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - Path would triple the cost
            size = os.fstat(file.fileno()).st_size
            if size > _LARGEST_FILE:
                raise Unusable(faults.TOO_LARGE)
            content = file.read(size)
        check_size(*_declared_size(content, path))
        image = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
    except (OSError, ValueError, struct.error, cv2.error) as error:
        raise Unusable(faults.UNDECODABLE) from error
    if image is None:
        raise Unusable(faults.UNDECODABLE)
    return image, content.startswith(_JPEG)


def _declared_size(content: bytes, path: str) -> tuple[int, ...]:
    """Height and width from the header, since a small file can unpack to gigabytes."""
    if content.startswith(_PNG):
        content.rindex(b"IEND")  # libpng would print its own complaint about a file cut short
        return struct.unpack_from(">II", content, 16)[::-1]
    if content.startswith(_BMP):
        return tuple(map(abs, struct.unpack_from("<ii", content, 18)[::-1]))
    if content.startswith(_JPEG):
        at = 2
        while (segment := struct.unpack_from(">xBH", content, at))[0] not in _JPEG_SIZE_MARKERS:
            at += 2 + segment[1]
        content.index(b"\xff\xd9", at)  # libjpeg would fill a file cut short with grey
        return struct.unpack_from(">HH", content, at + 5)
    known = path.lower().endswith((".png", ".jpg", ".jpeg", ".bmp"))
    raise Unusable(faults.UNDECODABLE if known else faults.OTHER_FORMAT)


def check_size(height: int, width: int) -> None:
    if height * width > faults.MOST_PIXELS:
        raise Unusable(faults.TOO_LARGE, f"found {height} x {width}")
