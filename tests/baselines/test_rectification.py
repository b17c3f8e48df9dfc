"""View rectification, on stick figures whose angles are known, seen through a pinhole camera."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from video.scenes import Walker, masks, paint, save

from gaitembed import GaitError, load
from gaitembed.baselines.rectification import LegAngles, Rectified
from gaitembed.cli import main
from gaitembed.walks.table import Clip, Walk

pytestmark = pytest.mark.filterwarnings("error")
# Rows: the mean, three cosines and three sines. Columns: the thigh and the shin.
SERIES = np.array([[0.1, -0.25], [0.35, 0.4], [-0.03, 0.15], [0, 0], [-0.2, 0.2], [0, 0.1], [0, 0]])


def stick_figure(speed=1.3, period=27.5, frames=55):
    """COCO's joints in metres: ahead, to the left and up."""
    joints = np.zeros((frames, 17, 3))
    for side, left in enumerate((0.09, -0.09)):
        turns = (2 * np.pi * np.arange(frames) / period + 1 + np.pi * side)[:, None] * [1, 2, 3]
        angles = np.column_stack([np.ones(frames), np.cos(turns), np.sin(turns)]) @ SERIES
        limbs = 0.43 * np.stack([np.sin(angles), 0 * angles, -np.cos(angles)], -1)
        joints[:, [3 + side, 5 + side, 11 + side]] = [[0, left, 1.6], [0, 2 * left, 1.4], [0, left, 0.92]]
        joints[:, [13 + side, 15 + side]] = joints[:, [11 + side]] + limbs.cumsum(1)
    joints[..., 0] += (speed * (np.arange(frames) - frames / 2) / 25)[:, None]
    return joints


def seen(joints, view):
    """By a level camera 7 m away and 2 m up. 0 degrees sees the walker coming."""
    sin, cos = np.sin(np.radians(view)), np.cos(np.radians(view))
    ahead, left, up = np.moveaxis(joints, -1, 0)
    depth = 7 - cos * ahead - sin * left
    return 300 + 800 * np.stack([cos * left - sin * ahead, 2 - up], -1) / depth[..., None]


def error(method, joints):
    """The largest among the coefficients, in degrees."""
    described = method.describe(Clip(Walk(""), np.zeros((64, 44), np.uint8), joints=joints))
    return np.degrees(np.abs(described[:-1] - SERIES.ravel()).max())


@pytest.mark.parametrize("view", [30, 45, 135, 150, 225, 315])
def test_an_oblique_view_gives_the_true_angles_only_once_rectified(view):
    joints = seen(stick_figure(), view)
    assert error(Rectified(), joints) < 0.2
    assert error(LegAngles(), joints) > 4


@pytest.mark.parametrize("method", [Rectified(), LegAngles()])
@pytest.mark.parametrize(("view", "speed"), [(90, 1.3), (270, 1.3), (90, 0)])
def test_a_side_view_needs_no_correction_whichever_way_or_in_place(method, view, speed):
    assert error(method, seen(stick_figure(speed), view)) < 1


def test_jitter_in_the_joints_does_not_hide_the_foreshortening():
    joints = seen(stick_figure(), 45)
    assert error(Rectified(), joints + np.random.default_rng(0).normal(0, 2, joints.shape)) < 2.5


def test_legs_that_are_taken_for_each_other_change_nothing():
    joints = seen(stick_figure(), 45)
    swapped, frames = joints.copy(), np.random.default_rng(0).random(len(joints)) < 0.4
    swapped[frames, 11:] = joints[frames][:, [12, 11, 14, 13, 16, 15]]
    assert error(Rectified(), swapped) == pytest.approx(error(Rectified(), joints), abs=0.01)


def test_walks_with_no_answer_still_have_finite_vectors():
    walk = seen(stick_figure(), 0)
    clips = [Clip(Walk(""), np.zeros((64, 44), np.uint8), joints=each) for each in (walk, walk[:2], 0 * walk)]
    model = load("rectified")
    assert model.describe(clips).vectors.shape == (3, model.dimensions) == (3, 15)


def test_masks_are_refused_with_the_remedy():
    with pytest.raises(GaitError, match=r"without joints.*give the videos"):
        load("rectified").embed(masks(frames=20))


def test_eval_takes_it_by_name_on_videos(tmp_path):
    for person in range(2):
        for take in range(2):
            save(tmp_path / f"{person}/{take}.mp4", paint([Walker(masks(person, 90, 28, take))], 28))
    result = CliRunner().invoke(main, ["eval", str(tmp_path), "--model", "rectified", "--json"])
    assert json.loads(result.stdout)["people"] == 2
