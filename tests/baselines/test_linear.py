import cv2
import numpy as np
import pytest
from baselines.figures import energy_clip
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from gaitembed import GaitError
from gaitembed.baselines import METHODS
from gaitembed.baselines.learning import sample


def two_views(people, seed, noise=0.0):
    """Each view draws a person's 6 traits with patterns of its own, so plain matching is at chance."""
    small = np.random.default_rng(0).normal(0, 0.04, (2, 6, 8, 6))
    patterns = np.array([[cv2.resize(each, (44, 64)).ravel() for each in view] for view in small])
    random = np.random.default_rng(seed)
    return [
        energy_clip(0.5 + (traits + random.normal(0, noise, 6)) @ own, person, view, take)
        for person, traits in enumerate(random.normal(size=(people, 6)))
        for view, own in zip(["000", "090"], patterns, strict=True)
        for take in range(2)
    ]


def fitted(name, clips, **options):
    method = METHODS[name](**options)
    method.fit(iter(clips))
    return method


def described(method, clips):
    return np.array([method.describe(clip) for clip in clips])


def test_pca_agrees_with_scikit_learn():
    clips = two_views(20, 1, 0.3)
    ours = described(fitted("pca", clips, components=5), clips)
    theirs = PCA(5, svd_solver="full").fit_transform(np.array([each.energy.ravel() / 255 for each in clips]))
    assert abs(ours) == pytest.approx(abs(theirs), abs=0.01)


def test_lda_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    people = np.arange(8).repeat(10)
    rows = (random.normal(size=(8, 6))[people] + random.normal(size=(80, 6))) @ random.normal(size=(6, 6))
    ours = METHODS["lda"](dimensions=3, shrinkage=1e-9).axes(rows, people)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(rows, people).scalings_[:, :3]
    assert abs(ours) == pytest.approx(abs(theirs), rel=1e-3)


def test_lpp_keeps_two_lines_apart_where_pca_would_merge_them():
    rows = np.array([(x, y) for x in np.linspace(-9, 9, 60) for y in (-1, 1)])
    axis = METHODS["lpp"](dimensions=1).axes(rows, np.zeros(120, int))
    assert subspace_angles(axis, np.array([[0], [1]])) < 0.01


def test_vidp_drops_the_direction_in_which_the_view_moves_a_walk():
    people = np.arange(20).repeat(2)
    turn = np.array([3.0, 4.0, 0.0])
    rows = np.random.default_rng(0).normal(size=(20, 3))[people] + np.resize([1, -1], (40, 1)) * turn
    axes = METHODS["vidp"](dimensions=2, shrinkage=1e-4).axes(rows, people)
    assert abs(turn @ axes / np.linalg.norm(axes, axis=0)).max() < 0.01


@pytest.mark.parametrize(
    ("name", "options"),
    [("tsvd", {"rank": 6}), ("svr", {"inputs": 30}), ("cmcc", {"components": 6, "shrinkage": 1e-6})],
)
def test_a_linear_change_of_view_is_undone_for_new_people(name, options):
    method, clips = fitted(name, two_views(40, 1), **options), two_views(12, 2)
    front, side = described(method, clips[::4]), described(method, clips[2::4])
    assert (cdist(front, side).argmin(1) == np.arange(12)).mean() < 0.4
    for distances in (method.distances(front, side, "0", "90"), method.distances(side, front, "090", "000")):
        assert distances.argmin(1).tolist() == [*range(12)]
        assert distances.diagonal().max() < 0.4  # strangers are about 1.4 apart


def test_a_view_that_was_not_fitted_is_named():
    method = fitted("tsvd", two_views(3, 1))
    walks = described(method, two_views(1, 2))
    with pytest.raises(GaitError, match="fitted on the views 0, 90, and cannot match view 45"):
        method.distances(walks, walks, "045", "000")
    with pytest.raises(GaitError, match="a walk without a view"):
        method.distances(walks, walks, "", "")


def test_one_view_is_too_few():
    with pytest.raises(GaitError, match="2 to 24 views"):
        fitted("cmcc", [clip for clip in two_views(3, 1) if clip.walk.view == "000"])


def test_a_capped_sample_holds_the_same_whole_people_in_any_order():
    clips = two_views(30, 1)
    forward, backward = (sample(each, lambda clip: clip.energy, 42) for each in (clips, clips[::-1]))
    assert np.bincount(forward.people).tolist() == [4] * 10
    assert np.array_equal(forward.values, backward.values)
    with pytest.raises(GaitError, match="at least two people"):
        sample(clips[:4], lambda clip: clip.energy, 42)
