from itertools import product

import numpy as np
import pytest
from baselines.figures import clip, crowd, walker

from gaitembed.baselines import METHODS
from gaitembed.baselines.contours import centred, contours_of
from gaitembed.baselines.legs import SHINS, THIGHS, leg_angles
from gaitembed.baselines.moments import velocity_moments
from gaitembed.baselines.symmetry import symmetry_map
from gaitembed.baselines.unwrapping import unwrapped


def distances(method, probes, gallery):
    return method.distances(
        *([method.describe(clip(each)) for each in side] for side in (probes, gallery)), "", ""
    )


def box(top, bottom, left, right):
    frames = np.zeros((1, 128, 88), np.uint8)
    frames[:, top:bottom, left:right] = 255
    return frames


def test_humanid_agrees_with_brute_force():
    probe, gallery = walker(20, 66), [walker(23, 30, 0.3), walker(20, 12, girth=12), walker(20, 20, start=7)]
    probe[45:, :20] = 0

    def overlap(cycle, walk, shift):
        one, other = cycle > 127, walk[(shift + np.arange(20)) % len(walk)] > 127
        return np.mean((one & other).sum((1, 2)) / (one | other).sum((1, 2)))

    expected = [
        1
        - np.median(
            [max(overlap(cycle, walk, s) for s in range(len(walk))) for cycle in np.split(probe[:60], 3)]
        )
        for walk in gallery
    ]
    assert distances(METHODS["humanid"](), [probe], gallery)[0] == pytest.approx(expected)
    assert expected[2] == 0


def test_normalised_dynamics_ignore_time_spent_in_a_stance():
    method = METHODS["dynamics_normalised"]()
    method.fit(crowd())
    steady = walker(24, 48)
    lingering = steady.repeat(np.resize([3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], 48), 0)
    near, far = distances(method, [steady], [lingering, walker(24, 48, girth=13)])[0]
    assert near < far / 3


def test_a_square_unwraps_to_its_distances_from_the_centre():
    turn = (np.arange(300) / 300 * 4 + 0.5) % 1 * 2 - 1  # along a side, from the middle of the top
    expected = np.hypot(turn, 1)
    assert unwrapped(clip(box(20, 81, 10, 71)))[0] == pytest.approx(expected / expected.mean(), abs=0.005)


def test_trajectories_match_at_any_speed_and_start():
    method = METHODS["unwrapping"]()
    method.fit(crowd())
    near, far = distances(method, [walker(24)], [walker(32, 64, start=5), walker(24, girth=13)])[0]
    assert near < far / 2


def test_the_forward_probability_agrees_with_hmmlearn():
    method, probe, gallery = (
        METHODS["contour_hmm"](),
        walker(length=20),
        [walker(22, 30, 0.3), walker(length=9)],
    )
    signal = unwrapped(clip(probe))
    best = -150 * np.log(2 * np.pi * method.deviation**2)
    expected = [
        best - method.trained(unwrapped(clip(walk)).astype(float)).score(signal) / 20 for walk in gallery
    ]
    assert distances(method, [probe], gallery)[0] == pytest.approx(expected, abs=0.01)


def test_the_procrustes_distance_is_the_residual_of_the_best_similarity():
    tall, wide, small = box(10, 111, 30, 61), box(30, 91, 10, 71), box(5, 56, 5, 21)
    one, other = (centred(contours_of(frames, 64))[0] for frames in (tall, wide))
    residual = np.linalg.lstsq(one[:, None], other / np.linalg.norm(other))[1][0]
    first, second, third = (METHODS["procrustes"]().describe(clip(each)) for each in (tall, wide, small))
    assert np.linalg.norm(first) == pytest.approx(1)
    assert np.sum((first - second) ** 2) / 2 == pytest.approx(residual, rel=1e-4)
    assert np.sum((first - third) ** 2) / 2 < 1e-3


def test_velocity_moments_of_a_gliding_box():
    frames = np.concatenate([box(10 + time, 50 + time, 3 * time, 20 + 3 * time) for time in range(4)])
    moments = velocity_moments(frames, 2, 2)
    area, across, down = 40 * 20 / 128**2, (20**2 - 1) / 12 / 128**2, (40**2 - 1) / 12 / 128**2
    for p, q, m, n in product(range(3), repeat=4):
        expected = area * [1, 0, across][p] * [1, 0, down][q] * (3 / 128) ** m * (1 / 128) ** n
        assert moments[p, q, m, n] == pytest.approx(expected, rel=1e-6, abs=1e-14)


def test_a_bar_is_symmetric_about_its_axis():
    votes = symmetry_map(box(4, 124, 35, 48), 0.2)
    assert set(votes[12:52].argmax(1)) == {20}
    assert votes[12:52, 20].sum() > 0.95 * votes[12:52].sum()


@pytest.mark.parametrize("band", [THIGHS, SHINS])
def test_the_legs_angles_are_those_drawn_even_with_a_row_lost(band):
    frames = walker(24, 6, 0.4)
    frames[:, [40, 50]] = 0
    drawn = 0.4 * np.cos(2 * np.pi * np.arange(6) / 24)
    assert leg_angles(frames, band) == pytest.approx(np.stack([-drawn, drawn], 1), abs=0.03)


def test_the_thigh_signature_of_a_pendulum():
    """An angle of 0.4 cos(t) has one harmonic, of magnitude 0.2, whose phase is 0 at a heel strike."""
    frames = walker(24, 48, 0.4, start=3)
    assert METHODS["thigh"]().describe(clip(frames)) == pytest.approx([0, 0, 0, 0, 0, 0, 1], abs=0.03)
    for frame in frames:  # a lean of -0.3 adds a constant of that magnitude, at a phase of pi
        for row in range(64):
            frame[row] = np.roll(frame[row], -round((row - 32) / 3))
    assert METHODS["thigh"]().describe(clip(frames))[0] == pytest.approx(0.3 * np.pi, abs=0.1)


def test_the_fusion_is_the_product_of_both_distances():
    walks = [walker(24, 48, 0.3), walker(24, 48, 0.4, girth=12, start=4)]
    first, second = (METHODS["procrustes"]().describe(clip(walk)) for walk in walks)
    static = np.linalg.norm(first - second) / np.sqrt(2)
    dynamic = 0.1 * np.sqrt(32 * 4 / 2)  # four cosines of 32 samples, whose amplitudes are 0.1 apart
    assert distances(METHODS["static_dynamic"](), walks[:1], walks[1:]) == pytest.approx(
        static * dynamic, rel=0.1
    )
