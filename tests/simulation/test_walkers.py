from dataclasses import replace

import cv2
import numpy as np
import pytest

from gaitembed import GaitError
from gaitembed.simulation import Population, population_clips, walk_masks
from gaitembed.simulation import skeleton as sk
from gaitembed.simulation.asset import ASSET_FILE
from gaitembed.simulation.camera import Camera, projection
from gaitembed.simulation.gait import Manner, repeat
from gaitembed.simulation.meshes import ellipsoid
from gaitembed.simulation.motion import move
from gaitembed.simulation.people import film, sample_person
from gaitembed.simulation.population import person_clips
from gaitembed.simulation.raster import render
from gaitembed.simulation.segmentation import sample_neural_scene, sample_scene
from gaitembed.walks.preprocessing import Preprocessing


def boxes(masks):
    return np.array([cv2.boundingRect(mask) for mask in masks])


@pytest.fixture(scope="module")
def people():
    return [sample_person(np.random.default_rng(seed)) for seed in range(150)]


def test_the_asset_is_small():
    assert ASSET_FILE.stat().st_size <= 5_000_000


def test_a_seed_fixes_the_walk_and_every_other_argument_changes_it():
    first = walk_masks(0, 0, 0, 90, frames=12)
    assert set(np.unique(first)) == {0, 255}
    assert np.array_equal(first, walk_masks(0, 0, 0, 90, frames=12))
    for other in [(1, 0, 0, 90), (0, 1, 0, 90), (0, 0, 1, 90), (0, 0, 0, 45)]:
        assert not np.array_equal(first, walk_masks(*other, frames=12))


def test_views_follow_the_fields_convention():
    coming, left, going, right = (boxes(walk_masks(0, 0, 0, view, 60)) for view in (0, 90, 180, 270))
    assert coming[-1, 3] > 1.1 * coming[0, 3]
    assert going[0, 3] > 1.1 * going[-1, 3]
    assert left[-1, 0] < left[0, 0] - 60
    assert right[-1, 0] > right[0, 0] + 60


@pytest.mark.parametrize("view", [0, 45, 90, 180])
def test_a_long_walk_stays_in_the_picture(view):
    masks = walk_masks(0, 2, 0, view, frames=150)
    assert masks.any((1, 2)).all()
    on_border = np.count_nonzero(masks) - np.count_nonzero(masks[:, 1:-1, 1:-1])
    assert on_border < 20  # a speck or two


@pytest.mark.parametrize("wearing", ["bag", "coat"])
def test_bags_and_coats_add_to_the_outline(wearing):
    def area(wearing):
        return sum(np.count_nonzero(walk_masks(0, person, 0, 90, 28, wearing)) for person in range(6))

    assert area(wearing) > 1.04 * area("usual")


def test_a_ball_renders_as_a_disc_of_the_size_that_geometry_gives():
    camera = Camera(view=30, distance=10, height=0.9, pan=0, tilt=0, roll=0, size=170)  # 100 pixels a metre
    to_screen = np.tile(projection(camera, np.zeros((1, 3))), (1, sk.SEGMENTS, 1, 1))
    disc = render(ellipsoid([0, 0, 0.9], [0.5] * 3, sk.PELVIS, material=3), to_screen).materials[0]
    assert set(np.unique(disc)) == {0, 3}
    assert np.count_nonzero(disc) == pytest.approx(3 * 50**2, rel=0.02)  # a regular 12-gon has area 3 r^2


def test_people_range_from_children_to_the_old(people):
    heights = [person.body.height for person in people]
    assert min(heights) < 1.3 and max(heights) > 1.85
    assert max(person.body.frailty for person in people) > 0.8
    assert 0.3 < np.mean([person.body.female for person in people]) < 0.7


def test_adults_walk_as_people_do(people):
    """About 1.3 m/s, with the head bobbing a few centimetres and the feet on the ground."""
    times, speeds, bobs, lowest = np.arange(50) / 25, [], [], []
    for person in [person for person in people if person.body.height > 1.5][:30]:
        placed = move(person.body, person.gait, times, np.random.default_rng(0))
        skull = placed[:, sk.HEAD] @ [*person.body.joints[sk.SKULL], 1]
        toe = placed[:, sk.FEET[0]] @ [*person.body.joints[sk.TOES[0]], 1]
        speeds.append(-np.polyfit(times, skull[:, 1], 1)[0])
        bobs.append(np.ptp(skull[:, 2]))
        lowest.append(toe[:, 2].min())
    assert 1.1 < np.median(speeds) < 1.6
    assert 0.02 < np.median(bobs) < 0.07
    assert np.abs(lowest).max() < 0.07


def test_a_top_as_grey_as_the_background_is_lost_and_the_legs_are_not(people):
    person, scene = people[0], sample_scene(128, False, np.random.default_rng(0))
    greys = np.array([0, 0, 0, 1, 1, 0, 0, 0]) * float(scene.background[0, 0])
    outfit = replace(person.outfit, greys=greys, colourfulness=np.zeros(8))
    camera = Camera(90, 7, 1.2, 0, 0, 0, 140)
    whole, broken = (
        film(person, outfit, camera, replace(scene, skill=skill), np.zeros(1), np.random.default_rng(1))[0]
        for skill in (80, 0)
    )
    _, top, _, height = cv2.boundingRect(whole)
    chest, shins = (slice(top + height * a // 100, top + height * b // 100) for a, b in [(22, 35), (78, 95)])
    assert broken[chest].sum() < 0.3 * whole[chest].sum()
    assert broken[shins].sum() > 0.9 * whole[shins].sum()


def test_a_population_is_the_same_however_the_work_is_shared():
    population, preprocessing = Population(people=3, walks=2, frames=12), Preprocessing(height=128)
    clips = list(population_clips(population, preprocessing))
    assert [clip.walk.subject for clip in clips] == [f"sim0-{index}" for index in (0, 0, 1, 1, 2, 2)]
    alone = person_clips(population, preprocessing, 2)
    assert clips[-1].frames.shape[1:] == (128, 88)
    assert np.array_equal(clips[-1].frames, alone[-1].frames)


def test_an_impossible_population_is_refused():
    with pytest.raises(GaitError, match="at least 2 people"):
        Population(people=1)


def test_a_hurried_walk_has_a_longer_stride_and_a_quicker_cadence(people):
    def stride_and_period(person, hurry):
        gait = repeat(person.gait, Manner(hurry), np.random.default_rng(0))
        pelvis = move(person.body, gait, np.array([0, gait.period]), np.random.default_rng(0))[:, sk.PELVIS]
        return np.ptp(pelvis[:, 1, 3]), gait.period

    ratios = np.mean(
        [np.divide(stride_and_period(p, 0.1), stride_and_period(p, -0.1)) for p in people[:20]], 0
    )
    assert ratios == pytest.approx([1.1 / 0.9, np.exp(-0.24)], rel=0.05)


def test_a_neural_mask_is_whole_whatever_the_colours(people):
    person, random = people[0], np.random.default_rng(0)
    grey_as_the_wall = replace(person.outfit, greys=np.full(8, 128.0), colourfulness=np.zeros(8))
    for _ in range(5):
        scene = sample_neural_scene(random)
        (mask,) = film(person, grey_as_the_wall, Camera(90, 7, 1.2, 0, 0, 0, 140), scene, np.zeros(1), random)
        areas = cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_AREA]
        assert areas.max() > 0.95 * areas.sum()
        assert cv2.boundingRect(mask)[3] == pytest.approx(140 * person.body.height / 1.7, rel=0.12)
