import struct
import zlib

import cv2
import numpy as np
import pytest
import torch
from data.blocks import ROBUST, STANDARD, blocks, clip_of, energy_image, png_of_chunks, save, save_walk
from PIL import Image

from gaitembed import GaitError
from gaitembed.data.reader import read_clips
from gaitembed.walks.preprocessing import Preprocessing

both_alignments = pytest.mark.parametrize("preprocessing", [ROBUST, STANDARD], ids=["robust", "standard"])

COLOURS = np.array([(0, 0, 0), (85, 0, 0), (0, 85, 255), (0, 0, 128), (85, 85, 0)], np.uint8)


def parts(mask):
    """As a human parser labels them: 1 for the head, to 4 for the feet."""
    return mask // 255 * (np.arange(120, dtype=np.uint8) // 20)[:, None]


SAVED = {
    "part-numbers": parts,
    "part-greys": lambda m: parts(m) * 60,
    "part-colours": lambda m: COLOURS[parts(m)],
    "parts-on-white": lambda m: np.where(m[..., None], COLOURS[parts(m)], 255).astype(np.uint8),
    "on-green": lambda m: np.where(m[..., None], COLOURS[parts(m)], (0, 255, 0)).astype(np.uint8),
    "ignored-outline": lambda m: (
        cv2.dilate(m, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) - m // 255 * 240
    ),
    "trunk-as-127": lambda m: np.where(np.isin(parts(m), (2, 3)), m // 2, m),
    "class-15": lambda m: m // 255 * 15,
    "shadow-as-127": lambda m: np.maximum(m, np.roll(m, 12, 1) // 2),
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
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, colour, 0, 0, 0)
    return png_of_chunks(
        header, *chunks, b"IDAT" + zlib.compress(b"".join(b"\0" + bytes(row) for row in rows))
    )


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
@pytest.mark.parametrize("suffix", ["jpg", "bmp", "PNG", "tiff", "pgm", "webp"])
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
        lambda m: m.astype(np.float16),
        lambda m: torch.tensor(m).bfloat16(),
        list,
        lambda m: m[..., None],
        lambda m: torch.tensor(m[:, None]) > 0,
        lambda m: (m / 255 - 0.5) * 9 + np.random.default_rng(0).normal(0, 0.3, m.shape),
        lambda m: m / 320 + np.random.default_rng(0).uniform(0.05, 0.15, m.shape),
        lambda m: [Image.fromarray(mask) for mask in m],
        lambda m: (mask for mask in m),
    ],
)
@pytest.mark.filterwarnings("error")
def test_arrays_of_any_type_give_the_clean_result(convert):
    np.testing.assert_array_equal(clip_of(convert(blocks())).frames, clip_of(blocks()).frames)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, mask: np.save(path, mask > 0),
        lambda path, mask: np.save(path, mask[None] / 255),
        lambda path, mask: np.save(path, parts(mask).astype(np.int64) - 1),
        lambda path, mask: np.save(path, [[parts(mask) == part] for part in range(1, 6)]),
        lambda path, mask: np.savez_compressed(path, image=np.ones((200, 200)), masks=mask, box=np.ones(4)),
    ],
    ids=["bool", "batch of one", "background -1", "a mask for each part", "npz"],
)
def test_an_array_file_for_each_frame(tmp_path, write):
    for number, mask in enumerate(blocks()):
        write(tmp_path / str(number), mask)
    np.testing.assert_array_equal(clip_of(tmp_path).frames, clip_of(blocks()).frames)


def test_one_file_for_each_walk(tmp_path):
    (folder := tmp_path / "ann").mkdir()
    np.save(folder / "a", blocks())
    np.savez(folder / "b", masks=blocks()[:, None] > 0, scores=np.ones(12))
    np.savez(folder / "c", **{f"frame{number}": mask for number, mask in enumerate(blocks())})
    cv2.imwritemulti(str(folder / "d.tif"), list(blocks()))
    np.save(folder / "e", blocks()[None])
    first, *others = map(Image.fromarray, blocks())
    for name in ("f.png", "g.webp"):
        first.save(folder / name, save_all=True, append_images=others, lossless=True)
    clips = list(read_clips(tmp_path, ROBUST))
    assert [(clip.walk.subject, clip.walk.sequence) for clip in clips] == [
        ("ann", name) for name in "abcdefg"
    ]
    np.testing.assert_array_equal([clip.frames for clip in clips], [clip_of(blocks()).frames] * 7)


def test_an_array_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(tmp_path / "walk.npy", np.array([Trap()]))
    with pytest.raises(GaitError, match="pickled objects"):
        clip_of(tmp_path / "walk.npy")
    assert not (tmp_path / "ran").exists()


def test_a_dark_colour_survives_jpeg(tmp_path):
    clip = clip_of(save_walk(tmp_path, COLOURS[blocks() // 255 * 3], "{}.jpg"))
    assert np.abs(clip.frames.astype(int) - clip_of(blocks()).frames).mean() < 3


def test_a_list_of_aligned_masks_is_one_walk_and_a_list_of_geis_is_many():
    aligned = clip_of(blocks()).frames
    np.testing.assert_array_equal(clip_of(list(aligned)).frames, aligned)
    assert len(list(read_clips([energy_image(width) for width in range(12, 24)], ROBUST))) == 12


def test_an_unusable_walk_in_a_list_raises_so_that_results_do_not_shift(tmp_path):
    for short in (blocks(5), save_walk(tmp_path, blocks(5))):
        with pytest.raises(GaitError, match="fewer than 10"):
            list(read_clips([blocks(), short, blocks()], ROBUST))


def test_probabilities_are_cut_at_one_half():
    soft = np.array([cv2.GaussianBlur(mask / 255, (3, 3), 0) for mask in blocks()])
    assert np.abs(clip_of(soft).energy.astype(int) - clip_of(blocks()).energy).mean() < 1


@pytest.mark.parametrize(
    ("image", "name", "cause"),
    [
        (photograph(), "{}.jpg", "nobody walks.*photographs, not silhouettes"),
        (photograph()[..., 0], "{}.png", "photographs"),
        (photograph() // 6, "{}.png", "photographs"),
        (photograph() & blocks()[0, ..., None], "{}.png", "photographs"),
        (blocks()[0] * 0, "{}.png", "blank"),
        (
            np.maximum(blocks()[0] // 23, np.arange(120, dtype=np.uint8)[:, None] // 40),
            "{}.png",
            "whole scene",
        ),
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
        (blocks().transpose(1, 2, 0), "last axis seems to be time"),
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
