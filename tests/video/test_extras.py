"""The pictures and joints that travel with a clip, for a model that asks."""

import cv2
import numpy as np
import pytest
from video.scenes import Walker, extracted, masks, paint, save

from gaitembed.data.reader import read_clips
from gaitembed.walks.alignment import Window, align, picture_in
from gaitembed.walks.preprocessing import Preprocessing

BOTH = frozenset({"pictures", "joints"})
WHITE = (255, 255, 255), (255, 255, 255)


def overlap(first, second):
    return np.minimum(first, second).sum() / np.maximum(first, second).sum()


@pytest.mark.parametrize("alignment", ["robust", "standard"])
def test_a_mask_cut_as_a_picture_is_its_own_aligned_frame(alignment):
    walk = masks(view=45, frames=12)
    walk[3] = 0
    aligned = align(walk, Preprocessing(alignment))
    assert list(aligned.windows) == [0, 1, 2, *range(4, 12)]
    for frame, (time, window) in zip(aligned.frames, aligned.windows.items(), strict=True):
        left, top, width, height = box = Window(*cv2.boundingRect(walk[time]))
        enlarged = walk[time, top : top + height, left : left + width].repeat(2, 0).repeat(2, 1)
        assert overlap(picture_in(window, enlarged, box, frame.shape), frame) > 0.93  # 0.83 a pixel off


def test_pictures_lie_on_the_masks_and_change_nothing_else(tmp_path):
    video = save(tmp_path / "walk.mp4", paint([Walker(masks(frames=40), clothes=WHITE)], 40))
    (plain,), (clip,) = (
        read_clips(video, Preprocessing(), segmenter="background", extras=extras)
        for extras in (frozenset(), BOTH)
    )
    assert plain.pictures is None and clip.joints is None
    assert np.array_equal(plain.frames, clip.frames)
    assert overlap(clip.pictures > 195, clip.frames > 127) > 0.9


def test_joints_travel_as_the_walker_does():
    walk = masks(frames=30)
    (clip,) = extracted(paint([Walker(walk)], 30), extras=frozenset({"joints"})).clips
    assert clip.pictures is None and clip.joints.shape == (len(clip.frames), 17, 2)
    nose, shoulder, hip, knee, ankle = clip.joints[:, [0, 5, 11, 13, 15], 1].mean(0)
    assert nose < shoulder < hip < knee < ankle
    first, last = (walk[number - 1] for number in clip.walk.span)
    heights = (np.nonzero(last)[1].mean() - np.nonzero(first)[1].mean()) / cv2.boundingRect(first)[3]
    trunk = clip.joints[:, [5, 6, 11, 12], 0].mean(1)
    assert (trunk[-1] - trunk[0]) / 192 == pytest.approx(heights, rel=0.1)  # a walker is drawn 192 tall
