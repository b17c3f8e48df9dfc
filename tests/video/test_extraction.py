"""Background subtraction, and the cutting that both segmenters share."""

import csv
import os
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest
from video.scenes import BLUE, Walker, clips, extracted, likeness, masks, moved, paint, save, scene

from gaitembed import GaitError
from gaitembed.data.reader import read_clips
from gaitembed.video import SEGMENTERS, extraction
from gaitembed.video.cutting import _turns
from gaitembed.video.extraction import extract_masks
from gaitembed.walks.preprocessing import Preprocessing

GREY = ((90, 90, 90), (70, 70, 70))


def bare_room():
    room = np.full((240, 320, 3), 150, np.uint8)
    room[150:156], room[156:] = 200, 110
    return room


def shaken(frame, time):
    return moved(frame, *np.random.default_rng(time).normal(0, [2, 2, 0.2]))


def noisy(frame, time):
    return (frame + np.random.default_rng(time).normal(0, 10, frame.shape)).clip(0, 255).astype(np.uint8)


def leaves(frame, time):
    frame[:45, :200] = cv2.resize(
        np.random.default_rng(time).integers(40, 160, (9, 40, 3), np.uint8), (200, 45)
    )
    return frame


def clock(frame, time):
    return cv2.putText(frame, f"12:00:{time:02d}", (5, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)


def test_a_walk_has_its_frames_times_and_track(tmp_path):
    walker = Walker(masks(), start=10)
    (clip,) = clips(save(tmp_path / "walk.mp4", paint([walker], 70)))
    first, last = clip.walk.span
    assert (first, last) == pytest.approx((11, 60), abs=2)
    assert len(clip.frames) == last + 1 - first
    seconds = f"{(first - 1) / 25:.2f}-{(last - 1) / 25:.2f}"
    assert clip.walk.extra == {"seconds": seconds, "track": "1", "tracks": "1"}
    # For scale, another person's true masks score about 0.7.
    assert likeness(clip, walker) > 0.9


@pytest.mark.parametrize(
    ("setting", "fault"),
    [
        pytest.param({}, shaken, id="shake"),
        pytest.param({}, noisy, id="noise"),
        pytest.param({}, leaves, id="leaves"),
        pytest.param({}, clock, id="clock"),
        pytest.param(
            {}, lambda frame, time: cv2.convertScaleAbs(frame, alpha=0.6 + time / 80), id="exposure"
        ),
        pytest.param(
            {"empty": bare_room()}, lambda f, time: moved(f, y=3 * np.sin(time / 8)), id="bare room"
        ),
        pytest.param({"shadow": 0.55}, None, id="shadow on gravel"),
        pytest.param({"shadow": 0.6, "empty": bare_room()}, None, id="shadow on a plain floor"),
        pytest.param({"shadow": 0.5, "empty": scene((50, 140, 70))}, None, id="shadow on grass"),
    ],
)
def test_someone_in_view_from_the_first_frame_is_outlined_despite(tmp_path, setting, fault):
    walker = Walker(masks())
    frames = paint([walker], 50, **setting)
    (clip,) = clips(save(tmp_path / "walk.mp4", map(fault, frames, range(50)) if fault else frames))
    assert len(clip.frames) >= 45
    assert likeness(clip, walker) > 0.86


def test_grey_clothes_are_not_taken_for_shadow(tmp_path):
    walker = Walker(masks(), clothes=GREY)
    (clip,) = clips(save(tmp_path / "walk.mp4", paint([walker], 50, bare_room())))
    assert likeness(clip, walker) > 0.86


@pytest.mark.parametrize("view", [0, 45, 180])
def test_a_walker_who_never_uncovers_the_scene_behind_them(tmp_path, view):
    walker = Walker(masks(view=view, frames=65))
    (clip,) = clips(save(tmp_path / "walk.mp4", paint([walker], 65)))
    assert len(clip.frames) >= 50
    assert likeness(clip, walker) > 0.86


def test_a_turn_ends_a_walk(tmp_path):
    there, back = clips(save(tmp_path / "walk.mp4", paint([Walker(masks()), Walker(masks()[::-1], 50)], 100)))
    assert 35 < there.walk.span[1] < 50 < back.walk.span[0] < 65
    assert back.walk.extra["tracks"] == "1"


def test_standing_is_no_part_of_a_walk():
    walk = masks()
    walker = Walker(np.concatenate([walk[:1].repeat(100, 0), walk, walk[-1:].repeat(100, 0)]))
    (clip,) = extracted(paint([walker], 250), "background").clips
    assert clip.walk.span == pytest.approx((101, 150), abs=8)
    assert likeness(clip, walker) > 0.86


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("steps", "walks"), [(1, 0), (3, 1)])
def test_one_slow_step_beside_standing_is_no_walk(steps, walks, order):
    slow = masks(frames=60)[np.linspace(10, 10 + 14 * steps, 25 * steps).round().astype(int)]
    seen = np.concatenate([slow, slow[-1:].repeat(30, 0)])[::order]
    assert len(extract_masks(seen, Preprocessing()).clips) == walks


def test_people_who_cross_keep_their_tracks_and_lose_the_frames_they_share(tmp_path):
    walkers = [Walker(masks(0, 90, 70)), Walker(masks(1, 270, 70), clothes=BLUE)]
    found = clips(save(tmp_path / "two.mp4", paint(walkers, 70)))
    shared = 1 + np.flatnonzero((walkers[0].masks & walkers[1].masks).any((1, 2)))
    assert not any(clip.walk.span[0] <= number <= clip.walk.span[1] for clip in found for number in shared)
    who = [(clip.walk.extra["track"], np.argmax([likeness(clip, w) for w in walkers])) for clip in found]
    assert len(who) >= 3
    assert set(who) in ({("1", 0), ("2", 1)}, {("1", 1), ("2", 0)})


@pytest.mark.parametrize(
    "motion",
    [
        pytest.param(lambda frame, time: np.roll(frame, 2 * time, 1), id="pan"),
        pytest.param(lambda frame, time: np.roll(frame, 25 * time, 1), id="fast pan"),
        pytest.param(lambda frame, time: moved(frame, zoom=1 + time / 100), id="zoom"),
    ],
)
def test_a_moving_camera_is_refused(tmp_path, motion):
    video = save(tmp_path / "walk.mp4", map(motion, paint([Walker(masks())], 50), range(50)))
    with pytest.raises(GaitError, match=r"the camera moves.*tripod"):
        clips(video)


@pytest.mark.parametrize("segmenter", SEGMENTERS)
@pytest.mark.parametrize("length", [1, 40])
def test_an_empty_scene_reports_what_was_read(length, segmenter):
    refusal = extracted(paint([], length), segmenter).refusal
    assert (refusal.reason, refusal.detail) == ("nobody walks", f"{length} frames read, 0 silhouettes kept")


def test_a_car_is_nobody(tmp_path):
    car = [
        cv2.rectangle(scene(), (5 + 4 * time, 120), (105 + 4 * time, 170), (30, 30, 160), -1)
        for time in range(50)
    ]
    with pytest.raises(GaitError, match="no walking person"):
        clips(save(tmp_path / "car.mp4", car))


def test_walks_are_resampled_to_the_models_rate(tmp_path):
    video = save(tmp_path / "walk.mp4", paint([Walker(masks())], 50))
    (clip,) = read_clips(video, Preprocessing(height=128, frame_rate=10), segmenter="background")
    assert clip.frames.shape == (21, 128, 88)


@pytest.mark.parametrize("video", ["person01/d1.avi"])
@pytest.mark.parametrize("segmenter", SEGMENTERS)
def test_real_passes_are_those_that_the_authors_list(video, segmenter):
    data = Path(os.environ.get("GAITEMBED_TEST_DATA", "/nonexistent"))
    if not (data / "kth-passes.csv").is_file():
        pytest.skip("set GAITEMBED_TEST_DATA to a folder that holds kth-walking/ and kth-passes.csv")
    rows = csv.reader((data / "kth-passes.csv").read_text().splitlines())
    passes = [(int(first), int(last)) for name, first, last in rows if name == video]
    for clip, (first, last) in zip(clips(data / "kth-walking" / video, segmenter), passes, strict=True):
        assert first <= clip.walk.span[0] < clip.walk.span[1] - 25 <= last - 25
        assert clip.walk.track.people == 1


def test_frames_that_the_models_rate_has_no_use_for_are_not_segmented(monkeypatch):
    seen, subtract = [], extraction.subtract_background

    def watched(frames, dropped):
        return subtract((seen.append(frame.number) or frame for frame in frames), dropped)

    monkeypatch.setattr(extraction, "subtract_background", watched)
    found = extracted(paint([Walker(masks())], 50), "background", rate=30, outlines=True)
    assert seen == [round(tick * 30 / 25) + 1 for tick in range(42)]
    assert (found.frames_read, sorted(found.outlines)) == (50, list(range(1, 51)))
    assert len(found.clips[0].frames) == 42


def test_two_who_walk_as_one_shape_give_no_walk(tmp_path):
    pair = [Walker(masks()), Walker(np.roll(masks(), 24, axis=2), clothes=BLUE)]
    with pytest.raises(GaitError, match="people overlap"):
        clips(save(tmp_path / "pair.mp4", paint(pair, 50)))


@pytest.mark.parametrize("slowed", [2, 4])
def test_slow_motion_gives_the_walk_at_its_own_pace(slowed):
    walker = Walker(masks(frames=60))
    (clip,) = extracted(paint([walker], 60), "background", rate=25 / slowed).clips
    assert len(clip.frames) == pytest.approx(60, abs=6)
    assert likeness(clip, walker) > 0.86


def test_a_figure_that_glides_is_not_walking():
    gliding = Walker(np.array([np.roll(masks()[10], 3 * time, 1) for time in range(50)]))
    assert not extracted(paint([gliding], 50), "background").clips


def test_a_walker_too_small_is_refused_as_that():
    small = np.pad([cv2.resize(mask, (48, 36)) for mask in masks()], ((0, 0), (102, 102), (136, 136)))
    assert "too small" in extracted(paint([Walker(small)], 50), "background").refusal.reason


@pytest.mark.parametrize("levels", [(255, 255), (1, 2)])
def test_masks_of_two_people_who_cross_are_two_tracks(levels):
    pair = masks(0, 90, 70), masks(1, 270, 70)
    both = np.where(pair[0] > 0, levels[0], (pair[1] > 0) * levels[1]).astype(np.uint8)
    found = extract_masks(both, Preprocessing())
    who = {
        (clip.walk.track.number, np.argmax([likeness(clip, Walker(w)) for w in pair])) for clip in found.clips
    }
    assert who in ({(1, 0), (2, 1)}, {(1, 1), (2, 0)})


@pytest.mark.parametrize("segmenter", SEGMENTERS)
def test_only_some_seconds_of_frames_are_held(segmenter):
    alive, most = [], 0

    def frames():
        nonlocal most
        for image in paint([], 400, scene()[:60, :80]):
            alive.append(weakref.ref(image))
            most = max(most, sum(each() is not None for each in alive))
            yield image

    assert extracted(frames(), segmenter, rate=10).frames_read == 400
    assert most < 170


def test_an_unknown_segmenter_is_refused():
    with pytest.raises(GaitError, match="neural or background, not 'nerual'"):
        extracted([], "nerual")


@pytest.mark.parametrize(("approach", "turns"), [(0.3, []), (1.0, [0.75])], ids=["a stride", "a corner"])
def test_a_height_that_swells_within_a_stride_is_no_turn(approach, turns):
    times = np.linspace(0, 1.5, 31)
    across, towards = times * 0.56, approach * (1 - np.abs(times / 0.75 - 1))
    assert _turns(np.column_stack([across, 0 * times, towards]), times) == pytest.approx(turns)
