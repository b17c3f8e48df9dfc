from dataclasses import replace
from types import SimpleNamespace

import cv2
import faiss
import numpy as np
import pytest

import gaitembed
from gaitembed import GaitError, Gallery
from gaitembed.database.rows import Rows
from gaitembed.gallery import open_table
from gaitembed.gallery.threshold import Calibration
from gaitembed.models.config import People


def distances(queries, vectors):
    return np.sqrt((2 - 2 * queries @ vectors.T).clip(0))


def threshold_of(vectors, people, rate=0.05):
    """Calibrates with a brute-force index."""
    index = SimpleNamespace(
        rows=Rows(np.arange(len(people)), people),
        depth=1,
        doubt=0,
        vectors=vectors.__getitem__,
        shortlist=lambda queries, length: faiss.knn(queries, vectors, length),
    )
    return Calibration.measure(index, []).threshold(rate)


def enrol(gallery, crowd, names, walks=2):
    for name in names:
        gallery.add(crowd.walks(name, walks), name)


@pytest.mark.parametrize(
    ("people", "walks", "rate", "galleries"),
    [(8, 1, 0.05, 400), (10, 1, 0.05, 400), (10, 6, 0.05, 150), (60, 2, 0.01, 120), (2500, 1, 0.05, 1)],
)
def test_strangers_are_named_at_no_more_than_the_stated_rate(people, walks, rate, galleries):
    random = np.random.default_rng(0)

    def walkers(count, each):
        points = random.normal(size=(count, 16)).repeat(each, 0) + random.normal(0, 0.3, (count * each, 16))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    named = []
    for _ in range(galleries):
        enrolled, strangers = walkers(people, walks), walkers(max(500, people), 1)
        threshold = threshold_of(enrolled, np.arange(people).repeat(walks), rate)
        named.append(np.mean(distances(strangers, enrolled).min(1) < threshold))
    assert rate / 4 < np.mean(named) < 1.15 * rate  # the margin is this trial's own sampling error


def test_real_strangers_are_named_at_no_more_than_the_stated_rate(casia_a):
    embedded = gaitembed.load("gei").embed_table(open_table(casia_a))
    people = np.unique([walk.subject for walk in embedded.walks], return_inverse=True)[1]
    views, takes = np.array([(walk.view, walk.sequence) for walk in embedded.walks]).T

    def named(gallery, probes):
        for stranger in range(people.max() + 1):
            rows = gallery & (people != stranger)
            nearest = distances(embedded.vectors[probes & (people == stranger)], embedded.vectors[rows]).min(
                1
            )
            yield from nearest < threshold_of(embedded.vectors[rows], people[rows])

    cases = {
        "two walks in each view": [(takes <= "2", takes > "2")],
        "one walk each": [((takes == "1") & (views == view), views == view) for view in set(views)],
        "a view that it lacks": [(views != view, views == view) for view in set(views)],
    }
    for case, splits in cases.items():
        assert np.mean([wrong for split in splits for wrong in named(*split)]) <= 0.05, case


def test_a_stranger_is_unknown_and_a_member_is_named(gallery, crowd):
    enrol(gallery, crowd, "abcdefgh")
    member, stranger = gallery.search(crowd.walks("c") + crowd.walks("stranger"))
    assert (member.verdict, member.identity, member.reason) == ("match", "c", None)
    assert (stranger.verdict, stranger.identity, len(stranger.matches)) == ("unknown", None, 5)
    assert member.matches[0].distance < member.threshold < stranger.matches[0].distance


def test_too_few_people_are_ranked_but_not_named(gallery, crowd):
    enrol(gallery, crowd, "abcdefg")
    (result,) = gallery.search(crowd.walks("c"))
    assert (result.verdict, result.identity, result.threshold) == ("uncalibrated", None, None)
    assert result.matches[0].subject == "c"
    assert "needs 8 enrolled people, and the gallery has 7" in result.reason

    enrol(gallery, crowd, "h")
    assert gallery.search(crowd.walks("c"))[0].identity == "c"
    assert "needs 40" in gallery.search(crowd.walks("c"), false_match_rate=0.01)[0].reason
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


def test_light_fine_tuning_is_taken_back_out_of_the_threshold(tmp_path, model, crowd):
    plain = Gallery(tmp_path / "plain", model)
    enrol(plain, crowd, "abcdefgh")
    walks = [plain.energy(walk + 1) for walk in range(plain.counts()[0])]
    model.config = replace(
        model.config, trained_on=(People("manifest", tuple("abcdefgh")),), pushed_apart=1.25
    )
    tuned = Gallery(tmp_path / "tuned", model)
    for energy in walks:
        tuned.add(energy, plain.search(energy)[0].matches[0].subject)
    assert tuned.info()["threshold"] == pytest.approx(plain.info()["threshold"] / 1.25**2)


def test_narrowing_never_loosens_the_threshold_and_tightens_it_for_a_closer_crowd(tmp_path, gallery, crowd):
    rows = ["path,subject,site"]
    family = crowd.walks("ancestor", 8)
    others = [crowd.walks(number)[0] for number in range(300)]
    for number, image in enumerate(family + others):
        cv2.imwrite(str(tmp_path / f"{number}.png"), image)
        rows.append(f"{number}.png,{number},{'home' if number < 8 else 'town'}")
    (tmp_path / "walks.csv").write_text("\n".join(rows))
    gallery.add(tmp_path / "walks.csv")

    filters = [{}, {"site": "home"}, {"site": "town"}, {"subject": "9"}]
    whole, home, town, one = (gallery.search(crowd.walks("x"), where=where)[0].threshold for where in filters)
    assert home < whole == town == one


def test_verify_accepts_only_whom_search_would_name(gallery, crowd):
    enrol(gallery, crowd, "abcdefgh")
    results = gallery.verify("c", crowd.walks("c") + crowd.walks("d") + crowd.walks("stranger"))
    assert [(result.verdict, result.identity) for result in results] == [
        ("match", "c"),
        ("unknown", None),
        ("unknown", None),
    ]
    assert [[match.subject for match in result.matches] for result in results] == [["c"]] * 3
    with pytest.raises(GaitError, match="'z' is not in this gallery"):
        gallery.verify("z", crowd.walks("c"))
