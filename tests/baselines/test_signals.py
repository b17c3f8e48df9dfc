import cv2
import numpy as np
import pytest
from baselines.figures import clip, energy_clip, walker

from gaitembed.baselines import template_of
from gaitembed.baselines.contours import centred, contours_of
from gaitembed.baselines.cycles import cycle_distances, gait_period, gait_phase, mean_cycle, whole_cycles


@pytest.mark.parametrize("period", [21, 26.5, 33])
def test_the_period_is_found_between_frames(period):
    frames = walker(period, 70)
    frames[:, 40:, :22] //= np.where(np.arange(70) % period < period / 2, 1, 2).astype(np.uint8)[
        :, None, None
    ]
    assert gait_period(frames) == pytest.approx(period, abs=0.4)
    assert len(whole_cycles(frames)) == pytest.approx(70 // period * period, abs=1)


@pytest.mark.parametrize("length", [1, 12, 26])
def test_a_walk_of_one_cycle_or_less_is_kept_whole(length):
    assert len(whole_cycles(walker(26, length))) == length


def test_the_heels_strike_at_phases_0_and_a_half():
    phase = gait_phase(walker(24, 48, start=5))
    assert np.cos(4 * np.pi * phase[[7, 19, 31]]) == pytest.approx(1, abs=0.02)


def test_a_mean_cycle_is_the_same_at_any_speed_and_start():
    def cycle(period, start):
        phase = np.arange(100) / period % 1
        return mean_cycle(np.sin(2 * np.pi * (phase + start))[:, None], phase)

    distances = cycle_distances(np.array([cycle(20, 0)]), np.array([cycle(50, 0.25), 0 * cycle(50, 0)]))
    assert distances[0] == pytest.approx([0, 4], abs=0.1)  # a sine of 32 samples has length 4


def test_a_disc_is_traced_evenly_and_anticlockwise_from_its_top():
    disc = cv2.circle(np.zeros((128, 88), np.uint8), (44, 60), 32, 255, cv2.FILLED)
    expected = -0.25j * np.exp(-2j * np.pi * np.arange(40) / 40)
    assert abs(centred(contours_of(disc[None], 40))[0] - expected).max() < 0.012


def test_a_severed_head_stays_in_the_contour():
    whole = walker(length=1)
    severed = whole.copy()
    severed[:, 10:16] = 0
    assert abs(contours_of(severed, 64)[0, 0] - contours_of(whole, 64)[0, 0]) < 0.01


def test_gei_is_the_energy_image():
    walk = clip(walker(length=30))
    assert np.array_equal(template_of("gei", walk)[0], walk.energy)


def test_geni_is_the_entropy_in_bits():
    image = template_of("geni", energy_clip(np.resize([0, 0.2, 0.5, 1], 64 * 44)))
    assert image[0, 0, :4] / 255 == pytest.approx([0, 0.722, 1, 0], abs=0.003)


def test_gfi_is_the_share_of_steps_in_which_a_pixel_moves():
    frames = np.zeros((11, 64, 44), np.uint8)
    frames[:, 4:12, 18:26] = 255
    for time, left in enumerate([18, 19, 18, 19, 18, 19, 19, 19, 19, 19, 19]):
        frames[time, 40:46, left : left + 6] = 255
    image = template_of("gfi", clip(frames))[0] / 255
    assert image[40, 19] == pytest.approx(0.5, abs=0.01)
    assert not image[:20].any()


def test_cgi_is_red_at_full_stride_and_blue_with_the_legs_together():
    frames = np.zeros((3, 64, 44), np.uint8)
    for frame, reach in zip(frames, (4, 10, 16), strict=True):
        frame[30:, 22 - reach : 22 + reach] = 255
    row = template_of("cgi", clip(frames))[:, 50].T
    assert row[[6, 12, 18, 22]].tolist() == [[85, 0, 0], [0, 85, 0], [0, 0, 85], [0, 0, 0]]
