"""The pixels of image and array files. Sizes are checked first: a small file can unpack to gigabytes."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import kornia_rs
import numpy as np
from PIL import Image, ImageOps

from gaitembed.listing import ARRAYS, STACKS, UNREADABLE, is_a, natural
from gaitembed.walks import faults
from gaitembed.walks.faults import Unusable
from gaitembed.wording import listed

_PNG, _GREY_8_BITS = b"\x89PNG", bytes([8, 0])
# Pillow knows others, of which EPS would run a program.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF", "TGA")
_LARGEST_IMAGE = 9 * faults.MOST_PIXELS  # bytes: four channels of 16 bits, uncompressed
_LARGEST_STACK = 2**30  # bytes


def read_image(path: str) -> np.ndarray:
    """(height, width[, channels]) in the file's own number type."""
    if is_a(path, ARRAYS):
        return _read_array(path)
    with _decoding(path):
        content = read_bytes(path, _LARGEST_IMAGE)
        return _decode_png(content) if content.startswith(_PNG) else _pixels(_opened(content))


def read_photograph(path: str) -> np.ndarray:
    """(height, width, 3) uint8, blue first, turned upright as its camera recorded."""
    if is_a(path, ARRAYS):
        raise Unusable(faults.PHOTOGRAPH)
    with _decoding(path):
        content = read_bytes(path, _LARGEST_IMAGE)
        if content.startswith(_PNG):
            return _decode_png(content, cv2.IMREAD_COLOR)
        upright = ImageOps.exif_transpose(_opened(content)).convert("RGB")
        return cv2.cvtColor(np.asarray(upright), cv2.COLOR_RGB2BGR)


def read_stack(path: str) -> np.ndarray | list[np.ndarray]:
    """All the frames of a file that `holds_many`."""
    if is_a(path, ARRAYS):
        return _read_array(path, all_members=True)
    with _decoding(path):
        image, pages, size = _opened(read_bytes(path)), [], 0
        for page in range(min(getattr(image, "n_frames", 1), faults.MOST_FRAMES + 1)):
            image.seek(page)
            check_size(image.height, image.width)
            pages.append(_pixels(image))
            size = _checked_stack(size + pages[-1].nbytes)
        return pages


def holds_many(path: str) -> bool:
    """Is this file a whole walk: a stack of arrays, a TIFF of many pages or an animation?"""
    try:
        if is_a(path, ARRAYS):
            return _is_stack(_read_array(path, all_members=True).shape)
        if is_a(path, STACKS):
            with _decoding(path):
                return getattr(_opened(read_bytes(path)), "is_animated", False)
    except Unusable as fault:
        return fault.reason in (faults.TOO_LONG, faults.SEVERAL_SERIES, faults.NOT_A_MASK)  # reading says so
    return False


def is_lossy(path: str) -> bool:
    return is_a(path, (".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".jp2"))


def check_size(height: int, width: int) -> None:
    if height * width > faults.MOST_PIXELS:
        raise Unusable(faults.TOO_LARGE, f"found {height} x {width}")


@contextmanager
def _decoding(path: str) -> Iterator[None]:
    try:
        yield
    except Unusable:
        raise
    except Image.DecompressionBombError as error:
        raise Unusable(faults.TOO_LARGE) from error
    except Exception as error:  # a damaged file can make a decoder raise anything
        if is_a(path, UNREADABLE):
            raise Unusable(faults.OTHER_FORMAT, path.rpartition(".")[2]) from error
        if str(error).startswith("Object arrays"):
            raise Unusable(faults.NOT_A_MASK, "it holds pickled objects, which could run code") from error
        raise Unusable(faults.UNDECODABLE) from error


def read_bytes(path: str, largest: int = _LARGEST_STACK) -> bytes:
    """A pipe among the frames reads as empty, where `open` would wait for ever."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
    try:
        if (size := os.fstat(descriptor).st_size) > largest:
            reason = faults.TOO_LARGE if largest == _LARGEST_IMAGE else faults.TOO_LONG
            raise Unusable(reason, f"the file has {size:,} bytes")
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def _decode_png(content: bytes, mode: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    content.rindex(b"IEND")  # libpng would print its own complaint about a file cut short
    width, height = struct.unpack_from(">II", content, 16)
    check_size(height, width)
    if mode == cv2.IMREAD_UNCHANGED and content[24:26] == _GREY_8_BITS:
        # The usual mask. Rust's decoder gives libpng's pixels, four to six times as fast.
        return kornia_rs.io.decode_image_png_u8(content, (height, width), "mono")[..., 0]
    image = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
    if image is None:
        raise Unusable(faults.UNDECODABLE)
    return image


def _opened(content: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    check_size(image.height, image.width)
    return image


def _pixels(image: Image.Image) -> np.ndarray:
    plain = image.mode in ("1", "L", "LA", "RGB", "RGBA", "F") or image.mode.startswith("I")
    return np.asarray(image if plain else image.convert("RGBA"))


def _read_array(path: str, all_members: bool = False) -> np.ndarray:
    """An .npz holds one array for each frame, or the masks beside smaller things such as boxes and scores."""
    with _decoding(path):
        content = io.BytesIO(read_bytes(path))
        loaded = np.load(content, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded[0] if loaded.shape[:1] == (1,) and _is_stack(loaded.shape[1:]) else loaded
        with loaded as archive:
            _checked_stack(sum(member.file_size for member in archive.zip.infolist()))
            arrays = {name: archive[name] for name in sorted(archive, key=natural)}
        if (
            all_members
            and len(arrays) >= faults.LEAST_FRAMES
            and not any(_is_stack(each.shape) for each in arrays.values())
        ):
            return np.stack(list(arrays.values()))
        arrays = {
            name: each for name, each in arrays.items() if each.ndim > 1 and "mask" in name.lower()
        } or arrays
        largest = max(arrays.values(), key=np.size)
        alike = [
            name
            for name, each in arrays.items()
            if each.ndim == largest.ndim > 1 and each[:1].size > largest[0].size / 10
        ]
        if len(alike) > 1:
            raise Unusable(faults.SEVERAL_SERIES, listed(alike))
        return largest


def _is_stack(shape: tuple[int, ...]) -> bool:
    return len(shape) > 2 and shape[0] >= faults.LEAST_FRAMES and max(shape[2:]) > 4


def _checked_stack(size: int) -> int:
    if size > _LARGEST_STACK:
        raise Unusable(faults.TOO_LONG, "it unpacks to over 1 GiB")
    return size
