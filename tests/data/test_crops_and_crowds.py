from functools import cache

import cv2
import numpy as np
import pytest
from data.blocks import ROBUST, clip_of, save_walk
from video.files import encode

import gaitembed
from gaitembed import GaitError
from gaitembed.data.decoding import _why_poor
from gaitembed.data.reader import read_clips
from gaitembed.data.store import prepare
from gaitembed.simulation import walk_masks
from gaitembed.walks.table import Track, Walk


@cache
def walk(person=0, view=90, frames=40):
    return walk_masks(0, person, 0, view, frames)


def crop(mask, margin=4):
    left, top, width, height = cv2.boundingRect(mask)
    return np.pad(mask[top : top + height, left : left + width], margin)


def padded(image, side):
    return np.pad(image, [((side - size) // 2, (side - size + 1) // 2) for size in image.shape])


def overlap(first, second):
    return np.minimum(first, second).sum() / np.maximum(first, second).sum()


def head_heights(frames):
    return frames[:, :5].sum((1, 2), dtype=float)


@pytest.mark.parametrize(
    "cut",
    [crop, lambda mask: crop(mask, 0), lambda mask: padded(crop(mask), 200)],
    ids=["margin", "tight", "padded"],
)
def test_crops_keep_the_bob_of_the_head(cut):
    whole, cropped = clip_of(walk()), clip_of([cut(mask) for mask in walk()])
    assert np.corrcoef(head_heights(whole.frames), head_heights(cropped.frames))[0, 1] > 0.5
    assert overlap(whole.energy, cropped.energy) > 0.93
    assert not cropped.walk.poor


@pytest.mark.parametrize("view", [0, 90])
def test_tight_crops_on_white_are_those_on_black(view):
    crops = [crop(mask, 0) for mask in walk(0, view)]
    np.testing.assert_array_equal(clip_of([255 - each for each in crops]).frames, clip_of(crops).frames)


@pytest.mark.parametrize("side", [64, 128, 224])
def test_crops_resized_to_a_square_do_not_sway_with_their_box(side):
    boxes = [cv2.resize(padded(box, len(box)), (side, side)) for box in map(crop, walk())]
    assert overlap(clip_of(boxes).frames, clip_of(walk()).frames) > 0.83


@pytest.mark.parametrize(("size", "margin"), [((128, 128), 4), ((64, 128), 0)])
def test_stretched_crops_get_a_warning(size, margin, capsys):
    clip = clip_of([cv2.resize(crop(mask, margin), size) for mask in walk()])
    assert "stretched" in clip.walk.poor
    assert "stretched" in capsys.readouterr().err
    assert overlap(clip.energy, clip_of(walk()).energy) > 0.7


def crossing(frames):
    return np.where(walk(0, 90, frames), 1, walk(1, 270, frames) // 255 * 2).astype(np.uint8)


def one_above_the_other():
    """Two walkers who pass without touching, as labels 1 and 2."""
    return np.concatenate([walk(0) // 255, walk(1, 270) // 255 * 2], axis=1)


@pytest.mark.parametrize(
    "masks",
    [
        lambda: crossing(70),
        lambda: np.array([(0, 0, 0), (128, 0, 0), (0, 0, 85)], np.uint8)[one_above_the_other()],
        lambda: (one_above_the_other() > 0).view(np.uint8) * 255,
        lambda: np.concatenate([walk(0), walk(1)]),
    ],
    ids=["labels that cross", "colours", "both white", "one after the other"],
)
def test_two_people_are_two_tracks_and_neither_gets_the_name(tmp_path, masks):
    save_walk(tmp_path / "ann/a", masks())
    walks = [clip.walk for clip in read_clips(tmp_path, ROBUST)]
    assert {(walk.subject, walk.track.number, walk.track.people) for walk in walks} == {
        ("", 1, 2),
        ("", 2, 2),
    }


@pytest.mark.parametrize("name", ["{{}}_{}.png", "person{}_frame{{}}.png"])
def test_a_file_for_each_person_in_each_frame(tmp_path, name):
    for label in (1, 2):
        save_walk(tmp_path / "whole", (one_above_the_other() == label) * np.uint8(255), name.format(label))
        save_walk(tmp_path / "crops", map(crop, walk(label)), name.format(label))
    assert [clip.walk.track.number for clip in read_clips(tmp_path / "whole", ROBUST)] == [1, 2]
    with pytest.raises(GaitError, match="several people"):
        clip_of(tmp_path / "crops")


def test_two_people_who_are_never_apart_are_refused():
    with pytest.raises(GaitError, match="several people"):
        clip_of(crossing(40)[6:34])


def test_a_colour_that_changes_in_every_frame_is_one_person():
    colours = np.random.default_rng(0).integers(30, 256, (40, 1, 1, 3), np.uint8)
    np.testing.assert_array_equal(clip_of(colours & walk()[..., None]).frames, clip_of(walk()).frames)


@pytest.mark.parametrize("view", [0, 90])
def test_a_video_of_masks_needs_no_segmenter(tmp_path, view):
    frames = np.concatenate([walk()[:5] * 0, walk(0, view)]).repeat(2, 0)[..., None].repeat(3, 3)
    clip = clip_of(encode(tmp_path / "matte.mp4", frames, rate=50))
    assert (clip.walk.segmenter, clip.walk.span) == ("", (11, 89))
    assert overlap(clip.energy, clip_of(walk(0, view)).energy) > 0.95


def test_a_video_of_masks_may_show_a_treadmill(tmp_path):
    in_place = np.array([np.roll(mask, 160 - int(np.median(mask.nonzero()[1])), 1) for mask in walk(0)])
    clip = clip_of(encode(tmp_path / "matte.mp4", in_place[..., None].repeat(3, 3)))
    assert overlap(clip.energy, clip_of(walk(0)).energy) > 0.85


def test_a_pick_names_one_of_them():
    picked = [clip_of(gaitembed.open(one_above_the_other(), "ann", track=track)) for track in (1, 2)]
    assert [clip.walk.subject for clip in picked] == ["ann", "ann"]
    truths = clip_of(walk(0)).energy, clip_of(walk(1, 270)).energy
    assert sorted(np.argmax([overlap(clip.energy, truth) for truth in truths]) for clip in picked) == [0, 1]
    with pytest.raises(GaitError, match="no walk on the chosen track"):
        clip_of(gaitembed.open(walk(), "ann", track=2))


def test_a_post_and_lost_frames_are_no_second_person():
    masks = np.pad(walk(), ((0, 0), (0, 0), (0, 60)))
    masks[:, 100:180, -30:-15] = 255
    assert clip_of(masks).walk.track is None
    assert clip_of(np.delete(walk(), slice(12, 28), 0)).walk.track is None


def test_what_is_no_walker_is_refused_except_in_a_published_data_set(tmp_path):
    still = [walk()[20]] * 20
    with pytest.raises(GaitError, match="no walking person"):
        clip_of(save_walk(tmp_path / "own", still))
    save_walk(tmp_path / "set/001/nm-01/090", still)
    assert prepare(gaitembed.open(tmp_path / "set"), tmp_path / "store", ROBUST).lengths.tolist() == [20]


def test_a_walker_too_small_is_refused_as_that():
    with pytest.raises(GaitError, match="too small"):
        clip_of(walk()[:, ::10, ::10])


def test_a_poor_walk_of_a_recording_is_named_by_its_track_and_seconds():
    walks = [Walk("", track=Track(1, 2, 0, 3)), Walk("", track=Track(2, 2, 4, 4.8), poor="brief")]
    assert _why_poor(walks) == "brief (track 2 at 4.00-4.80 s)"
    assert _why_poor([Walk("", poor="brief")]) == "brief"
