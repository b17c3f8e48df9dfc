import numpy as np
import pytest
from data.blocks import ROBUST, STANDARD, blocks

from gaitembed.walks.alignment import BLANK, CUT, align
from gaitembed.walks.preprocessing import Preprocessing


def bicubic(size, new):
    """The matrix of bicubic resizing with coefficient -0.75, half-pixel centres and repeated edges."""
    matrix = np.zeros((new, size))
    for row in range(new):
        at = (row + 0.5) * size / new - 0.5
        for tap in range(int(np.floor(at)) - 1, int(np.floor(at)) + 3):
            d = abs(at - tap)
            weight = 1.25 * d**3 - 2.25 * d**2 + 1 if d <= 1 else -0.75 * (d**3 - 5 * d**2 + 8 * d - 4)
            matrix[row, min(max(tap, 0), size - 1)] += weight
    return matrix


def by_the_book(mask, side):
    rows = np.flatnonzero(mask.any(1))
    kept = mask[rows[0] : rows[-1] + 1]
    width = side * mask.shape[1] // len(kept)
    resized = (bicubic(len(kept), side) @ kept @ bicubic(mask.shape[1], width).T).round().clip(0, 255)
    centre = np.argmax(resized.sum(0).cumsum() > resized.sum() / 2)
    square = np.pad(resized, ((0, 0), (side // 2, side // 2)))[:, centre : centre + side]
    return square[:, 10 * side // 64 : -10 * side // 64]


def extent(frame):
    rows = np.flatnonzero((frame > 127).any(1))
    return rows[0], rows[-1]


def test_standard_worked_example():
    """64 rows, so no resizing. Columns 30-39 hold 640 pixels and 40-59 hold 200: the half is passed in 36."""
    mask = np.zeros((100, 90), np.uint8)
    mask[10:74, 30:40] = mask[64:74, 40:60] = 255
    expected = np.zeros((64, 44), np.uint8)
    expected[:, 16:26] = expected[54:, 26:] = 255
    np.testing.assert_array_equal(align([mask], STANDARD).frames[0], expected)


def test_standard_centre_is_strictly_past_half_and_the_border_fills_with_zeros():
    mask = np.zeros((64, 30), np.uint8)
    mask[:, :10] = 255
    assert np.flatnonzero(align([mask], STANDARD).frames[0, 0]).tolist() == list(range(17, 27))


@pytest.mark.parametrize("side", [64, 128])
def test_standard_matches_the_published_steps(side):
    masks = blocks()
    masks[3, 5, 150] = 255  # a stray pixel counts
    frames = align(masks, Preprocessing("standard", side)).frames
    assert np.abs(frames - np.array([by_the_book(mask, side) for mask in masks])).max() <= 1


@pytest.mark.parametrize(("pixels", "kept"), [(0, 0), (39, 0), (40, 1)])
def test_standard_needs_40_white_pixels(pixels, kept):
    mask = np.zeros((64, 64), np.uint8)
    mask[5 : 5 + pixels, 30] = 255
    aligned = align([mask], STANDARD)
    assert (len(aligned.frames), aligned.dropped[BLANK]) == (kept, 1 - kept)


def test_robust_ignores_specks_and_things_beside_the_walker():
    dirty = blocks()
    dirty[:, 3:5, 48:50] = dirty[::2, 60:80, 130:145] = 255
    np.testing.assert_array_equal(align(dirty, ROBUST).frames, align(blocks(), ROBUST).frames)


def test_robust_keeps_a_severed_head():
    severed = blocks()
    severed[:, 30:33] = 0
    for frame, whole in zip(align(severed, ROBUST).frames, align(blocks(), ROBUST).frames, strict=True):
        assert extent(frame) == extent(whole)


def test_robust_does_not_stretch_a_frame_that_lost_its_head():
    headless = blocks(30)
    headless[15, :32] = 0
    frame, whole = align(headless, ROBUST).frames[15], align(blocks(30), ROBUST).frames[15]
    assert extent(frame)[0] >= 9
    assert np.abs(frame[14:].astype(int) - whole[14:]).mean() < 2


def test_robust_drops_frames_cut_by_the_border_and_blank_ones():
    masks = blocks(20)[:, :, 42:].copy()
    masks[10] = 0
    aligned = align(masks, ROBUST)
    assert (len(aligned.frames), aligned.dropped) == (16, {CUT: 3, BLANK: 1})


def test_robust_keeps_tight_crops():
    crops = [mask[20:100, mask.any(0)] for mask in blocks()]
    assert len(align(crops, ROBUST).frames) == 12
