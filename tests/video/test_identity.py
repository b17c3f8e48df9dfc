"""Who came back, on true masks painted into a scene."""

import cv2
import numpy as np
import pytest
from video.scenes import BLUE, Walker, extracted, masks, paint


def there(person=0):
    return Walker(masks(person, frames=30))


def back(person=0, **options):
    return Walker(masks(person, frames=30, take=1)[:, :, ::-1], 70, **options)


def tracks(frames):
    return [clip.walk.track.number for clip in extracted(frames, "background").clips]


@pytest.mark.parametrize("exposure", [1, 0.7])
def test_someone_who_returns_keeps_their_track(exposure):
    frames = enumerate(paint([there(), back()], 100))
    dimming = np.interp(range(100), [30, 70], [1, exposure])
    assert tracks(cv2.convertScaleAbs(frame, alpha=dimming[time]) for time, frame in frames) == [1, 1]


@pytest.mark.parametrize("other", [lambda: back(0, clothes=BLUE), lambda: back(1)], ids=["clothes", "build"])
def test_someone_else_gets_another(other):
    assert tracks(paint([there(), other()], 100)) == [1, 2]


def test_a_tracklet_that_passes_to_other_clothes_is_two_people():
    walk = masks(frames=50)
    assert tracks(paint([Walker(walk[:25]), Walker(walk[25:], 25, BLUE)], 50)) == [1, 2]
