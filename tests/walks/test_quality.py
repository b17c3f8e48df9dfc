import os
from pathlib import Path

import numpy as np
import pytest
from walks import not_walks

from gaitembed.data.reader import read_clips
from gaitembed.simulation import walk_masks
from gaitembed.walks.alignment import align
from gaitembed.walks.faults import Unusable
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.quality import check


def aligned(masks, **settings):
    return align(masks, Preprocessing(**settings)).frames


@pytest.fixture(scope="module")
def walks():
    cases = [(0, "usual"), (45, "bag"), (90, "usual"), (180, "coat")]
    return [walk_masks(0, person, 0, view, 40, wearing) for person, (view, wearing) in enumerate(cases)]


@pytest.mark.parametrize("settings", [{}, {"alignment": "standard"}, {"height": 128}])
def test_a_walker_is_fine_from_any_side_and_in_any_order(walks, settings):
    for walk in walks:
        frames = aligned(walk, **settings)
        assert check(frames) == check(np.random.default_rng(0).permutation(frames)) == ""


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (not_walks.legs_hidden, "legs are hidden"),
        (not_walks.standing, "legs do not move"),
        (not_walks.car, "too wide"),
        (not_walks.dog, "too wide"),
        *((kind, "no head") for kind in (not_walks.sleeve, not_walks.box, not_walks.legs_alone)),
        *((kind, "no walking person") for kind in (not_walks.window_frame, not_walks.noise)),
    ],
)
def test_what_is_no_whole_walker_is_refused_with_the_cause(walks, kind, cause):
    random = np.random.default_rng(0)
    for walk in walks[0], walks[2]:
        with pytest.raises(Unusable, match=cause):
            check(aligned(kind(walk, random)))


def test_a_hood_or_an_umbrella_is_not_taken_for_a_missing_head(walks):
    hooded, sheltered = aligned(walks[2]), aligned(walks[2])
    hooded[:, 2:28] = sheltered[:, :8] = 0
    hooded[:, 2:28, 16:28] = sheltered[:, 2:8, 6:38] = 255
    assert check(hooded) == ""
    assert "umbrella" in check(sheltered)


def test_a_small_walker_is_poor_and_a_tiny_one_refused(walks):
    frames = aligned(walks[2])
    assert check(frames, height=100) == ""
    assert "only 35 pixels" in check(frames, height=35)
    with pytest.raises(Unusable, match=r"too small.*20 pixels"):
        check(frames, height=20)


def test_a_brief_or_broken_walk_is_poor(walks):
    for walk in walks:
        assert "less than two steps" in check(aligned(walk[:10]))
    frames = aligned(walks[2])
    frames[::2, :12] = 0
    assert "missing from many masks" in check(frames)


@pytest.mark.skipif("GAITEMBED_TEST_DATA" not in os.environ, reason="needs real data")
@pytest.mark.parametrize("name", ["casia-a", "casia-c"])
def test_real_walks_are_hardly_ever_refused(name):
    refused = []
    for clip in read_clips(Path(os.environ["GAITEMBED_TEST_DATA"], name), Preprocessing(), check=False):
        try:
            check(clip.frames)
            refused.append(False)
        except Unusable:
            refused.append(True)
    assert len(refused) > 100
    assert np.mean(refused) <= 0.01
