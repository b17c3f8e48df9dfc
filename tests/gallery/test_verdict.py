import json
from dataclasses import replace

import numpy as np
import pytest

import gaitembed
from gaitembed import GaitError, Gallery
from gaitembed.data.reader import read_clips
from gaitembed.evaluation.calibration import angle_of, are_across, calibration_of, fit_calibration
from gaitembed.gallery import Query
from gaitembed.gallery.filming import angle_seen, common_angle
from gaitembed.models.config import People
from gaitembed.simulation import walk_masks
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Track, Walk


class World:
    """People who differ in 10 dimensions. A camera shifts all of its walks, and each walk has noise."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.cameras = {"0": 0, "90": self.random.normal(0, 0.6, 44), "door": self.random.normal(0, 0.25, 44)}

    def people(self, count):
        return np.pad(self.random.normal(size=(count, 10)), ((0, 0), (0, 34)), constant_values=0.4)

    def vectors(self, people, view="0", each=1):
        points = people.repeat(each, 0) + self.cameras[view]
        points += self.random.normal(0, 0.15, points.shape)
        return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)

    def source(self, people, view="0", first=0):
        names = np.arange(first, first + len(people)).astype(str)
        return {"embeddings": self.vectors(people, view), "subject": names, "view": view}

    def tracks(self, people, view="0", each=1):
        return [
            Query(Walk(str(number // each), view=view, track=Track(1, 1, 0, 1)), vector)
            for number, vector in enumerate(self.vectors(people, view, each))
        ]


@pytest.fixture
def world():
    return World()


@pytest.fixture
def fitted(tmp_path, model, world):
    """An empty gallery, whose model was calibrated on other people of this world."""
    people = world.people(40)
    vectors = np.concatenate([world.vectors(people, view, 4) for view in world.cameras])
    walks = [Walk("", str(number // 4), view) for view in world.cameras for number in range(160)]
    model.config = replace(model.config, calibration=fit_calibration(vectors, walks))
    return Gallery(tmp_path / "fitted", model)


def named(results):
    return np.mean([result.verdict == "match" for result in results])


def enrol(gallery, crowd, names):
    for name in names:
        gallery.add(crowd.walks(name, 2), name)


@pytest.mark.parametrize(
    ("first_camera", "second_camera", "view", "walks"),
    [(1, 0, "0", 1), (2, 0, "0", 12), (3, 0, "90", 1), (10, 0, "0", 12), (10, 3, "90", 1), (9, 1, "door", 4)],
)
def test_a_small_gallery_names_few_strangers_and_most_members(
    fitted, world, first_camera, second_camera, view, walks
):
    people, size = world.people(400), first_camera + second_camera
    fitted.add([world.source(people[:300]), world.source(people[300:], view, first=300)])
    strangers, members = [], []
    for _ in range(25):
        first, second = (
            world.random.choice(300, first_camera, False),
            300 + world.random.choice(100, second_camera, False),
        )
        where = {"subject": [*map(str, first), *map(str, second)]}
        strangers += fitted.search_embedded(world.tracks(world.people(40), view, walks), 1, where)[::walks]
        members += fitted.search_embedded(
            world.tracks(people[second if second_camera else first], view), size, where
        )
    assert named(strangers) <= 0.05
    assert named(members) > 0.8 or (view != "0" and not second_camera)  # vectors do not show their angle


@pytest.mark.parametrize("rate", [0.05, 0.01])
@pytest.mark.parametrize("kind", ["gallery", "fitted"])
def test_a_large_gallery_measures_its_own_strangers(request, world, kind, rate):
    gallery, people = request.getfixturevalue(kind), world.people(1500)
    gallery.add([world.source(people), world.source(world.people(3), "90", first=1500)])
    for view in "0", "90":
        assert named(gallery.search_embedded(world.tracks(world.people(1500), view), 1, None, rate)) <= rate
    assert named(gallery.search_embedded(world.tracks(people[:200], each=4), 1, None, rate)) > 0.5


def test_a_model_without_a_calibration_names_few_strangers(gallery, world):
    gallery.add(world.source(world.people(300)))
    galleries = (
        {"subject": [str(number) for number in range(first, first + 10)]} for first in range(0, 300, 10)
    )
    assert (
        np.mean(
            [named(gallery.search_embedded(world.tracks(world.people(40)), 1, each)) for each in galleries]
        )
        <= 0.05
    )


def test_the_bundled_model_on_real_people(tmp_path, casia_a):
    gallery = Gallery(tmp_path / "g")
    gallery.add(gaitembed.open(casia_a).select(lambda walk: walk.view == "00"))
    walks, vectors = gallery.enrolled({"sequence": ["3", "4"]})
    for stranger in gallery.subjects:
        where = {"subject": [each for each in gallery.subjects if each != stranger], "sequence": ["1", "2"]}
        results = gallery.search_embedded(list(map(Query, walks, vectors)), 1, where)
        assert sum(result.identity == walk.subject for walk, result in zip(walks, results, strict=True)) >= 14
        assert all(
            result.identity in (None, walk.subject) for walk, result in zip(walks, results, strict=True)
        )


@pytest.mark.parametrize("names", ["c", "abc", "abcdefgh"])
def test_a_member_is_named_and_a_stranger_is_told_what_would_help(calibrated, crowd, names):
    enrol(calibrated, crowd, names)
    member, stranger = calibrated.search(crowd.walks("c") + crowd.walks("stranger"))
    assert (member.verdict, member.identity, member.reason) == ("match", "c", None)
    assert (stranger.verdict, stranger.identity) == ("unknown", None)
    assert member.false_match_chance < 0.05 < stranger.false_match_chance
    assert member.matches[0].distance < member.threshold
    assert stranger.matches[0].distance > stranger.threshold
    assert stranger.reason.startswith(f"Closest: {stranger.matches[0].subject}.")
    assert "from this camera" in stranger.reason


def test_the_chance_is_the_lowest_rate_at_which_the_name_is_given(fitted, world):
    fitted.add(world.source(world.people(6)))
    for query in world.tracks(world.people(30)):
        chance = fitted.search_embedded([query])[0].false_match_chance
        for rate in (rate for rate in (0.99 * chance, 1.01 * chance) if 0.001 < rate < 0.5):
            (result,) = fitted.search_embedded([query], false_match_rate=rate)
            assert (
                (result.verdict == "match")
                == (rate > chance)
                == (result.matches[0].distance < result.threshold)
            )


def test_without_a_calibration_too_few_people_are_ranked_but_not_named(gallery, crowd):
    enrol(gallery, crowd, "abcdefg")
    (result,) = gallery.search(crowd.walks("c"))
    assert (result.verdict, result.identity, result.threshold) == ("uncalibrated", None, None)
    assert result.matches[0].subject == "c"
    assert "needs 8 enrolled people, and the gallery has 7" in result.reason

    enrol(gallery, crowd, "h")
    assert gallery.search(crowd.walks("c"))[0].identity == "c"
    assert gallery.search(crowd.walks("c"), where={"subject": "c"})[0].identity == "c"
    with pytest.raises(GaitError, match=r"0\.05 is 5%"):
        gallery.search(crowd.walks("c"), false_match_rate=5)


def test_people_whom_the_model_was_trained_on_do_not_calibrate(tmp_path, model, crowd):
    model.config = replace(model.config, trained_on=(People("manifest", tuple("abcdefgh")),))
    gallery = Gallery(tmp_path / "g", model)
    enrol(gallery, crowd, "abcdefgh")
    assert "not trained on, and there are 0" in gallery.search(crowd.walks("c"))[0].reason

    # The gallery's own copy has forgotten the names, so it cannot vouch for newcomers.
    enrol(Gallery(tmp_path / "g"), crowd, "ijklmnop")
    assert gallery.search(crowd.walks("c"))[0].verdict == "uncalibrated"
    enrol(gallery, crowd, "qrstuvwx")
    assert gallery.search(crowd.walks("c"))[0].identity == "c"


@pytest.mark.parametrize("kind", ["gallery", "calibrated"])
def test_one_person_under_two_names_is_a_warning_and_harms_nobody_else(request, crowd, capsys, kind):
    gallery, names = request.getfixturevalue(kind), "abcdefghi"
    enrol(gallery, crowd, names)
    assert "alike" not in capsys.readouterr().err
    assert gallery.add(crowd.walks("a", 2), "alias").new == 2
    assert "'a' and 'alias' walk very much alike" in capsys.readouterr().err
    assert [gallery.search(crowd.walks(name))[0].identity for name in names[1:]] == list(names[1:])


@pytest.mark.parametrize("names", ["c", "abcdefgh"])
def test_verify_accepts_only_whom_search_would_name(calibrated, crowd, names):
    enrol(calibrated, crowd, names)
    results = calibrated.verify("c", crowd.walks("c") + crowd.walks("d") + crowd.walks("stranger"))
    assert [(result.verdict, result.identity) for result in results] == [
        ("match", "c"),
        *[("unknown", None)] * 2,
    ]
    assert [result.matches[0].distance < result.threshold for result in results] == [True, False, False]
    assert [[match.subject for match in result.matches] for result in results] == [["c"]] * 3
    with pytest.raises(GaitError, match="'z' is not in"):
        calibrated.verify("z", crowd.walks("c"))


def test_people_filmed_from_another_side_are_no_cohort_though_no_label_says_so(tmp_path, model, world):
    """The same vectors, with images that are all from the side, or from the front but for one."""
    side, front = gei_from(90), gei_from(0)
    model.config = replace(model.config, calibration=calibration_of(gaitembed.load()))
    rows, chances = world.random.integers(0, 256, (7, 44)), []
    for number, others in enumerate((side, front)):
        gallery, images = Gallery(tmp_path / str(number), model), np.array([side, *[others] * 6])
        images[:, 0] = rows
        for person, image in enumerate(images):
            gallery.add(image, str(person))
        images[0, 0] = 0.6 * rows[0] + 0.4 * rows[::-1, ::-1][0]
        chances.append(gallery.search(images[0])[0].false_match_chance)
    assert chances[1] > 2 * chances[0]


def gei_from(view, person=0):
    return next(read_clips(walk_masks(0, person, 0, view, 25), Preprocessing())).energy


@pytest.mark.parametrize(("view", "angle"), [(0, 0), (180, 0), (45, 45), (135, 45), (90, 90), (270, 90)])
def test_a_gei_shows_from_which_side_it_was_filmed(view, angle):
    gei = gei_from(view)
    assert angle_seen(gei) == angle_seen(gei[:, ::-1]) == angle


def test_a_track_has_an_angle_only_if_its_clear_walks_agree():
    angles = [common_angle(walks) for walks in ([45, np.nan, 45], [45, 90, 45], [np.nan])]
    np.testing.assert_array_equal(angles, [45, np.nan, np.nan])


@pytest.mark.parametrize(("moved", "loosened"), [(60, True), (0, False)])
def test_the_margin_is_smaller_only_where_image_and_vector_both_show_another_angle(
    calibrated, world, moved, loosened
):
    """A view that is a number may be a camera's, and changes nothing."""
    images = np.array([gei_from(90)] * 8)
    images[:, 0] = 128
    images[:, 0, :8] += 30 * np.eye(8, dtype=np.uint8)
    images[:, 0, 8] += 40
    for person, image in enumerate(images):
        calibrated.add(gaitembed.open(image, str(person), view="1"))
    row = images[0, 0] / 2 + 64
    row[1], row[8], row[9] = 134, 168, 128 + moved
    chances = []
    for view, label in (90, "1"), (90, "75"), (45, ""):
        probe = gei_from(view)
        probe[0] = row
        chances.append(calibrated.search(gaitembed.open(probe, view=label))[0].false_match_chance)
    assert chances[0] == chances[1]
    assert chances[2] < chances[0] if loosened else chances[2] == chances[0]


def test_descriptions_keep_the_rate_when_people_who_share_one_also_walk_alike(fitted, world):
    """Each is the sign of one of the dimensions in which people differ. In a small gallery, some fit one."""

    def described(people):
        return [dict(zip("xyz", map(str, person[:3] > 0), strict=True)) for person in people]

    people, results = world.people(300), []
    fitted.add(world.source(people) | {"extra": list(map(json.dumps, described(people)))})
    for size in (2, 5, 10, 40, 300) * 5:
        strangers = world.people(40)
        queries = list(
            map(Query, (Walk("", extra=own) for own in described(strangers)), world.vectors(strangers))
        )
        where = {"subject": list(map(str, world.random.choice(300, size, False)))}
        results += fitted.search_embedded(queries, 1, where, describe=dict.fromkeys("xyz"))
    assert named(results) <= 0.05


def test_only_angles_that_show_another_side_are_across():
    pairs = [
        ("00", "45"),
        ("090", "180"),
        ("0", "180"),
        ("45", "135"),
        ("90", "270"),
        ("0", "30"),
        ("a", "90"),
        ("", "90"),
    ]
    assert [are_across(*map(angle_of, pair)) for pair in pairs] == [True, True] + [False] * 6


def test_the_bundled_model_is_calibrated_and_five_people_are_too_few_to_fit_one(world):
    assert calibration_of(gaitembed.load())["margin_1"] > 0
    walks = [Walk("", str(number)) for number in range(6)]
    vectors = world.vectors(world.people(6))
    assert fit_calibration(vectors, walks)
    assert fit_calibration(vectors[:5], walks[:5]) is None
