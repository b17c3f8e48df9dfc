import struct
import zlib

import cv2
import numpy as np
import pytest
from data.blocks import png_of_chunks
from hypothesis import given
from hypothesis import strategies as st

from gaitembed.walks.faults import UNDECODABLE, Unusable
from gaitembed.walks.images import read_image


def png(rows, pieces=1):
    header = b"IHDR" + struct.pack(">IIBBBBB", rows.shape[1] - 1, len(rows), 8, 0, 0, 0, 0)
    packed = np.array_split(np.frombuffer(zlib.compress(rows.tobytes()), np.uint8), pieces)
    return png_of_chunks(header, b"tEXta\0b", *(b"IDAT" + piece.tobytes() for piece in packed))


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 70), st.floats(0, 1))
def test_every_filter_gives_libpngs_pixels(tmp_path_factory, seed, height, width, share):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 256, (height, width + 1), np.uint8) * (
        random.random((height, width + 1)) < share
    )
    rows[:, 0] = random.integers(0, 5, height)
    content = png(rows, pieces=3)
    expected = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    (file := tmp_path_factory.getbasetemp() / "filtered.png").write_bytes(content)
    np.testing.assert_array_equal(read_image(str(file)), expected)


WHOLE = png(np.eye(120, 161, dtype=np.uint8))


@pytest.mark.parametrize(
    "content",
    [
        png(np.full((120, 161), 5, np.uint8)),
        WHOLE[:-20],
        WHOLE[:-20] + bytes([WHOLE[-20] ^ 1]) + WHOLE[-19:],
    ],
    ids=["no such filter", "cut short", "a flipped bit"],
)
def test_damage_is_found_without_noise(content, tmp_path, capfd):
    (tmp_path / "1.png").write_bytes(content)
    with pytest.raises(Unusable, match=UNDECODABLE):
        read_image(str(tmp_path / "1.png"))
    assert not capfd.readouterr().err
