import struct
import zlib

import cv2
import numpy as np
import pytest
from data.blocks import ROBUST, STANDARD, blocks, clip_of, energy_image, save, save_walk

from gaitembed import GaitError
from gaitembed.data.reader import read_clips
from gaitembed.walks.preprocessing import Preprocessing

both_alignments = pytest.mark.parametrize("preprocessing", [ROBUST, STANDARD], ids=["robust", "standard"])

SAVED = {
    "0-1": lambda m: m // 255,
    "16-bit": lambda m: m.astype(np.uint16) * 257,
    "16-bit-0-1": lambda m: m.astype(np.uint16) // 255,
    "rgb": lambda m: np.dstack([m, m, m]),
    "red": lambda m: np.dstack([m * 0, m * 0, m // 2]),
    "opaque-alpha": lambda m: np.dstack([m, m, m, m * 0 + 255]),
    "alpha-alone": lambda m: np.dstack([m * 0, m * 0, m * 0, m]),
    "inverted": lambda m: 255 - m,
    "inverted-0-1": lambda m: 1 - m // 255,
}


def png(width, height, colour, rows, *chunks):
    parts = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, colour, 0, 0, 0), *chunks]
    parts += [b"IDAT" + zlib.compress(b"".join(b"\0" + bytes(row) for row in rows)), b"IEND"]
    framed = [struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part)) for part in parts]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def photograph():
    noise = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    return cv2.resize(noise, (160, 120), interpolation=cv2.INTER_CUBIC) // 2 + 60


@both_alignments
@pytest.mark.parametrize("way", SAVED)
def test_other_pixel_formats_give_the_clean_result(tmp_path, way, preprocessing):
    walk = save_walk(tmp_path, [SAVED[way](mask) for mask in blocks()])
    np.testing.assert_array_equal(
        clip_of(walk, preprocessing).frames, clip_of(blocks(), preprocessing).frames
    )


@both_alignments
@pytest.mark.parametrize("suffix", ["jpg", "bmp", "PNG"])
def test_other_file_formats_give_the_clean_result(tmp_path, suffix, preprocessing):
    walk = save_walk(tmp_path, name="{}." + suffix)
    np.testing.assert_array_equal(
        clip_of(walk, preprocessing).frames, clip_of(blocks(), preprocessing).frames
    )


def test_a_palette_gives_the_clean_result(tmp_path):
    for number, mask in enumerate(blocks()):
        (tmp_path / f"{number}.png").write_bytes(png(160, 120, 3, mask // 255, b"PLTE\0\0\0\xc0\x80\x80"))
    np.testing.assert_array_equal(clip_of(tmp_path).frames, clip_of(blocks()).frames)


@pytest.mark.parametrize(
    "convert",
    [
        lambda m: m > 0,
        lambda m: m // 255,
        lambda m: m / 255,
        lambda m: m.astype(np.float32),
        list,
        lambda m: m[..., None],
    ],
)
def test_arrays_of_any_type_give_the_clean_result(convert):
    np.testing.assert_array_equal(clip_of(convert(blocks())).frames, clip_of(blocks()).frames)


def test_probabilities_are_cut_at_one_half():
    soft = np.array([cv2.GaussianBlur(mask / 255, (3, 3), 0) for mask in blocks()])
    assert np.abs(clip_of(soft).energy.astype(int) - clip_of(blocks()).energy).mean() < 1


@pytest.mark.parametrize(
    ("image", "name", "cause"),
    [
        (photograph(), "{}.jpg", "nobody walks.*photographs must show a few steps"),
        (photograph()[..., 0], "{}.png", "photographs"),
        (photograph() // 6, "{}.png", "photographs"),
        (photograph() & blocks()[0, ..., None], "{}.png", "photographs"),
        (blocks()[0] * 0, "{}.png", "blank"),
    ],
)
def test_what_is_no_mask_is_named(tmp_path, image, name, cause):
    with pytest.raises(GaitError, match=cause):
        clip_of(save_walk(tmp_path, [image] * 12, name))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(5), "not an array of masks"),
        (np.zeros((0, 64, 44)), "no frames"),
        (photograph(), r"shape \(120, 160, 3\)"),
        (blocks() * np.nan, "not finite"),
        (blocks()[0], "single silhouette"),
        (blocks(9), r"fewer than 10 usable frames \(it has 9\)"),
        (np.zeros((10_001, 8, 8), bool), "limit of 10,000 frames"),
    ],
)
def test_an_unusable_array_raises_with_the_reason(array, cause):
    with pytest.raises(GaitError, match=cause):
        clip_of(array)


def test_standard_alignment_keeps_a_walk_of_one_frame():
    assert next(read_clips(blocks(1), STANDARD, check=False)).frames.shape == (1, 64, 44)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    for number in range(12):
        (tmp_path / f"{number}.png").write_bytes(png(30_000, 20_000, 0, []))
    with pytest.raises(GaitError, match=r"over the limit.*20000 x 30000"):
        clip_of(tmp_path)


@both_alignments
@pytest.mark.parametrize(("height", "margin"), [(64, 0), (64, 10), (128, 0), (128, 20)])
def test_aligned_frames_are_only_cropped(height, margin, preprocessing):
    aligned = clip_of(blocks(), Preprocessing("standard", height)).frames
    aligned[:, 2, 2] = 255  # cleaning would take this away
    given = np.pad(aligned, ((0, 0), (0, 0), (margin, margin)))
    np.testing.assert_array_equal(
        clip_of(given, Preprocessing(preprocessing.alignment, height)).frames, aligned
    )


def test_large_aligned_frames_are_averaged_down():
    large = clip_of(blocks(), Preprocessing("standard", 128)).frames
    assert np.abs(clip_of(large).frames - large.reshape(12, 64, 2, 44, 2).mean((2, 4))).max() <= 0.5


def test_a_small_figure_on_a_canvas_of_aligned_size_is_still_aligned():
    masks = np.pad(blocks()[:, :, :128], ((0, 0), (0, 8), (0, 0)))
    np.testing.assert_array_equal(clip_of(masks).frames, clip_of(blocks()).frames)


def test_an_energy_image_is_kept_as_it_is(tmp_path):
    large = Preprocessing(height=128)
    for item in (
        energy_image(),
        energy_image() / 255,
        save(tmp_path / "rgb.png", np.dstack([energy_image()] * 3)),
    ):
        clip = clip_of(item, large)
        assert clip.frames is None
        np.testing.assert_array_equal(clip.energy, energy_image())


def test_an_energy_image_with_a_margin_is_found_and_fitted():
    fitted = clip_of(np.pad(energy_image(), ((40, 72), (30, 122))), Preprocessing(height=128)).energy
    assert (
        min(np.abs(np.roll(fitted, shift, 1) - energy_image().astype(int)).max() for shift in range(-2, 3))
        == 0
    )
