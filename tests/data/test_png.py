import struct
import zlib

import cv2
import numpy as np
import pytest
from data.blocks import STANDARD, blocks, clip_of, png_of_chunks, save_walk
from hypothesis import given
from hypothesis import strategies as st

from gaitembed.data.reader import read_clips
from gaitembed.walks.png import decode_grey


def png(rows, pieces=1):
    header = b"IHDR" + struct.pack(">IIBBBBB", rows.shape[1] - 1, len(rows), 8, 0, 0, 0, 0)
    packed = np.array_split(np.frombuffer(zlib.compress(rows.tobytes()), np.uint8), pieces)
    return png_of_chunks(header, b"tEXta\0b", *(b"IDAT" + piece.tobytes() for piece in packed))


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 70), st.floats(0, 1))
def test_every_filter_gives_libpngs_pixels(seed, height, width, share):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 256, (height, width + 1), np.uint8) * (
        random.random((height, width + 1)) < share
    )
    rows[:, 0] = random.integers(0, 5, height)
    content = png(rows, pieces=3)
    expected = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(decode_grey(content, height, width), expected)


@pytest.mark.parametrize(
    "content",
    [
        cv2.imencode(".png", blocks()[0].astype(np.uint16))[1].tobytes(),
        png(np.full((120, 161), 5, np.uint8)),
        png(np.zeros((119, 161), np.uint8)),
        png(np.zeros((121, 161), np.uint8)),
        png(np.zeros((120, 161), np.uint8))[:-20],
    ],
    ids=["16 bits", "no such filter", "too few rows", "too many rows", "cut short"],
)
def test_anything_else_is_left_to_libpng(content):
    assert decode_grey(content, 120, 160) is None


def test_many_walks_give_the_frames_that_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr("gaitembed.data.decoding._MANY_WALKS", 40)
    clips = read_clips([save_walk(tmp_path)] * 40, STANDARD)
    np.testing.assert_array_equal([clip.frames for clip in clips], [clip_of(blocks(), STANDARD).frames] * 40)
