"""A quick decoder for the usual mask, an 8-bit grey PNG. It gives the same pixels as libpng.

libdeflate unpacks three times as fast as zlib, and most rows are then undone by vector instructions.
"""

import struct

import deflate
import numpy as np
from numba import njit

_PLAIN_GREY = bytes([8, 0, 0, 0, 0])  # depth, colour type, compression, filter method, no interlacing
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


def decode_grey(content: bytes, height: int, width: int) -> np.ndarray | None:
    """None if the file is of another kind, or is damaged."""
    if content[24:29] != _PLAIN_GREY:
        return None
    try:
        unpacked = deflate.zlib_decompress(_image_data(content), height * (width + 1))
        rows = np.frombuffer(unpacked, np.uint8).reshape(height, width + 1)
    except (deflate.DeflateError, struct.error, ValueError):
        return None
    image = np.empty((height, width), np.uint8)
    return image if _unfilter(rows, image) else None


def _image_data(content: bytes) -> bytes:
    parts, at, kind = [], 8, b""
    while kind != b"IEND":
        size, kind = struct.unpack_from(">I4s", content, at)
        if kind == b"IDAT":
            parts.append(content[at + 8 : at + 8 + size])
        at += 12 + size
    return b"".join(parts)


@njit(cache=True, nogil=True)
def _unfilter(rows: np.ndarray, image: np.ndarray) -> bool:
    """Each row begins with its filter, and holds each pixel's difference from what that filter predicts."""
    height, width = image.shape
    black = np.zeros(width, np.uint8)
    for y in range(height):
        kind, given, row = rows[y, 0], rows[y, 1:], image[y]
        above = image[y - 1] if y else black
        if kind == _NONE:
            for x in range(width):
                row[x] = given[x]
        elif kind == _UP:
            for x in range(width):
                row[x] = given[x] + above[x]
        elif kind == _SUB:
            left = 0
            for x in range(width):
                left += given[x]
                row[x] = left
        elif kind <= _PAETH:
            left = corner = 0
            for x in range(width):
                up = above[x] + 0  # signed, and wider than a byte
                if kind == _AVERAGE:
                    left = (left + up) >> 1
                elif up != corner:  # otherwise Paeth predicts the left pixel
                    off_left, off_up, off_corner = (
                        abs(up - corner),
                        abs(left - corner),
                        abs(left + up - 2 * corner),
                    )
                    if off_left > min(off_up, off_corner):
                        left = up if off_up <= off_corner else corner
                left, corner = (left + given[x]) & 255, up
                row[x] = left
        else:
            return False
    return True
