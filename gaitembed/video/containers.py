"""Whether a video file is as long as it says.

Its frame count cannot tell: trimming on a phone, or sound that outlasts the picture, leaves that too high.
"""

import os
from pathlib import Path
from typing import BinaryIO

_MATROSKA = b"\x1a\x45\xdf\xa3"


def is_whole(path: str) -> bool:
    """True only of MP4, QuickTime and Matroska files whose parts end where the file does."""
    with Path(path).open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 4096, 0))
        if not any(file.read()):  # room that a download or a recorder reserved and never filled
            return False
        file.seek(0)
        length_of = _element_length if file.read(4) == _MATROSKA else _box_length
        end = 0
        while end < size:
            file.seek(end)
            if (length := length_of(file)) < 8:
                return False
            end += length
        return end == size


def _box_length(file: BinaryIO) -> int:
    header = file.read(16)
    length = int.from_bytes(header[:4])
    return int.from_bytes(header[8:]) if length == 1 else length


def _element_length(file: BinaryIO) -> int:
    """After a name of four bytes comes a size, whose leading zeros say how many bytes it takes."""
    header = file.read(12).ljust(12, b"\0")
    width = 9 - header[4].bit_length()
    return 4 + width + int.from_bytes(header[4 : 4 + width]) % 2 ** (7 * width)
