"""The neural segmenter, on painted walkers whose true masks are known."""

import cv2
import numpy as np
import pytest
from video.scenes import BLUE, Walker, extracted, likeness, masks, moved, paint, scene

from gaitembed.video.threads import ahead


def in_place(walk):
    middles = [np.nonzero(mask)[1].mean() for mask in walk]
    path = np.polyval(np.polyfit(range(len(walk)), middles, 1), range(len(walk)))
    return np.array([np.roll(mask, 160 - round(x), 1) for mask, x in zip(walk, path, strict=True)])


def followed(walker):
    """The scene slides past someone who stays in the middle."""
    for time, mask in enumerate(walker.masks):
        yield from paint([Walker(mask[None])], 1, np.roll(scene(), -3 * time, 1))


def hand_held(walker):
    random = np.random.default_rng(0)
    for time, frame in enumerate(paint([walker], len(walker.masks))):
        yield moved(frame, *random.normal([20 * np.sin(time / 10), 0, 0], [2, 2, 0.3]))


def before_a_bare_wall(walker):
    """Nothing but the walker shows how the camera shakes."""
    random = np.random.default_rng(0)
    for frame in paint([walker], len(walker.masks), np.full((240, 320, 3), 170, np.uint8)):
        yield moved(frame, *random.normal(0, 3, 2))


def with_shadow_on_the_wall(walker):
    for mask in walker.masks:
        wall = scene() * np.where(np.roll(mask, (-6, 30), (0, 1)) > 0, 0.55, 1)[..., None]
        yield from paint([Walker(mask[None])], 1, wall.astype(np.uint8))


def still(walker):
    return paint([walker], len(walker.masks))


@pytest.mark.parametrize(
    ("walk", "film"),
    [
        pytest.param(lambda: masks(frames=40), still, id="fixed camera"),
        pytest.param(lambda: masks(frames=40), hand_held, id="hand-held"),
        pytest.param(lambda: masks(frames=40), before_a_bare_wall, id="shaking before a bare wall"),
        pytest.param(lambda: masks(frames=40), with_shadow_on_the_wall, id="shadow on a wall"),
        pytest.param(lambda: in_place(masks(frames=40)), still, id="treadmill"),
        pytest.param(lambda: in_place(masks(frames=40)), followed, id="following camera"),
        pytest.param(lambda: masks(view=0, frames=40), still, id="towards"),
        pytest.param(lambda: masks(view=180, frames=40), still, id="away"),
    ],
)
def test_one_clean_walk(walk, film):
    walker = Walker(walk())
    found = extracted(film(walker))
    (clip,) = found.clips
    assert found.people == 1
    assert len(clip.frames) >= 35
    assert likeness(clip, walker) > 0.88  # another person's true masks score about 0.7


def test_a_far_walker_is_found_by_their_motion():
    walker = Walker(masks(frames=40))
    wide = np.tile(scene(), (2, 3, 1))

    def frames():
        for frame in still(walker):
            wide[200:320, 500:660] = cv2.resize(frame, (160, 120), interpolation=cv2.INTER_AREA)
            yield wide.copy()

    (clip,) = extracted(frames()).clips
    assert likeness(clip, walker) > 0.8


def test_two_who_cross_keep_a_track_each():
    walkers = [Walker(masks(0, 90, 70)), Walker(masks(1, 270, 70), clothes=BLUE)]
    found = extracted(paint(walkers, 70))
    who = {(clip.walk.track.number, np.argmax([likeness(clip, w) for w in walkers])) for clip in found.clips}
    assert who in ({(1, 0), (2, 1)}, {(1, 1), (2, 0)})
    assert found.people == 2


def test_someone_who_stands_by_counts_as_a_person_and_gives_no_walk():
    standing = Walker(np.roll(masks(1, 0)[:1], 110, 2).repeat(30, 0), clothes=BLUE)
    walker = Walker(masks(frames=50)[:30])
    found = extracted(paint([standing, walker], 30), outlines=True)
    (clip,) = found.clips
    assert found.people == 2
    assert likeness(clip, walker) > 0.88
    left_out = {outline.track: outline.left_out for outline in found.outlines[15]}
    assert left_out.pop(clip.walk.track.number) == ""
    assert ["standing" in reason for reason in left_out.values()] == [True]


def box_on_wheels():
    return [cv2.rectangle(scene(), (5 + 4 * t, 60), (55 + 4 * t, 190), (30, 30, 160), -1) for t in range(40)]


def behind_a_wall():
    for frame in paint([Walker(masks(frames=40))], 40):
        frame[145:] = scene()[145:]
        yield frame


def far_off():
    small = [cv2.resize(mask, (48, 36)) for mask in masks(frames=40)]
    return paint([Walker(np.pad(small, ((0, 0), (102, 102), (136, 136))))], 40)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (box_on_wheels, "no walking person"),
        (behind_a_wall, "legs are hidden"),
        (far_off, "too small"),
        (lambda: (frame[:150] for frame in still(Walker(masks(frames=30)))), "cut by the border"),
    ],
)
def test_what_is_no_whole_walker_is_refused_with_the_cause_and_outlined(frames, cause):
    found = extracted(frames(), outlines=True)
    assert not found.clips
    assert cause in found.refusal.reason
    assert any(cause in outline.left_out for outlines in found.outlines.values() for outline in outlines)


def test_an_error_in_a_thread_reaches_the_caller_after_the_earlier_items():
    def failing():
        yield from (1, 2)
        raise OSError("damaged")

    items = ahead(failing())
    assert (next(items), next(items)) == (1, 2)
    with pytest.raises(OSError, match="damaged"):
        next(items)
