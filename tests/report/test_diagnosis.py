from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from gaitembed import GaitError
from gaitembed.evaluation import Protocol, matching, protocol_for, score
from gaitembed.report import write_evaluation_report
from gaitembed.walks.table import Table, Walk

PROTOCOL = Protocol("trial", ("a", "b"), {"": ("c",)}, ("0", "45", "90"))


def made_up(people, views, sequences, seed=0, recorded=0.8):
    random = np.random.default_rng(seed)
    places = product(range(people), views, sequences)
    walks = [Walk("", str(person), *place) for person, *place in places if random.random() < recorded]
    centres = random.normal(size=(people, 8))
    return walks, centres[[int(walk.subject) for walk in walks]] + random.normal(size=(len(walks), 8))


def rankings(walks, vectors, probe_view, gallery_view):
    """Each probe's person, and the whole gallery as (distance, person), nearest first."""
    rows = list(zip(walks, vectors, strict=True))
    gallery = [(walk, vector) for walk, vector in rows if walk.view == gallery_view and walk.sequence != "c"]
    return [
        (probe.subject, sorted((np.linalg.norm(own - vector), walk.subject) for walk, vector in gallery))
        for probe, own in rows
        if (probe.view, probe.sequence) == (probe_view, "c")
    ]


@pytest.fixture(params=["one tile", "many tiles"])
def scored(request, monkeypatch):
    if request.param == "many tiles":
        monkeypatch.setattr(matching, "_TILE_PAIRS", 100)
        monkeypatch.setattr(matching, "_KEPT_PAIRS", 0)
    walks, vectors = made_up(17, PROTOCOL.views, "abc")
    cells = {views: rankings(walks, vectors, *views) for views in product(PROTOCOL.views, repeat=2)}
    return score(walks, vectors, PROTOCOL, diagnose=True).diagnoses[""], cells


@pytest.mark.parametrize("kind", ["same_view", "cross_view"])
def test_the_curves_are_those_of_a_full_sort(scored, kind):
    diagnosis, cells = scored
    cells = [cell for (one, other), cell in cells.items() if (one == other) == (kind == "same_view")]

    def found(cell, rank):
        return np.mean([person in [name for _, name in ranking[:rank]] for person, ranking in cell])

    def distances(cell, genuine):
        return np.sort([d for person, ranking in cell for d, name in ranking if (name == person) == genuine])

    def accepted(cell, percent):
        impostors = np.r_[distances(cell, False), np.inf]
        first_refused = impostors[int(percent / 100 * (len(impostors) - 1))]
        return np.mean(distances(cell, True) < first_refused)

    cmc = {rank: 100 * np.mean([found(cell, rank) for cell in cells]) for rank in range(1, 21)}
    assert diagnosis.cmc[kind] == pytest.approx(cmc)
    roc = diagnosis.roc[kind]
    assert roc == pytest.approx({x: 100 * np.mean([accepted(cell, x) for cell in cells]) for x in roc})
    one_pair = 100 / min(len(distances(cell, False)) for cell in cells)
    assert one_pair <= min(roc) < 1.2 * one_pair


def test_the_confusions_are_the_most_frequent_wrong_answers(scored):
    diagnosis, cells = scored
    searches, errors = Counter(), defaultdict(list)
    for views, cell in cells.items():
        for person, ranking in cell:
            names = [name for _, name in ranking]
            searches[person] += person in names
            if person in names and names[0] != person:
                errors[person, names[0]].append((names.index(person) + 1, *views))
    assert [each.times for each in diagnosis.confusions] == sorted(map(len, errors.values()))[::-1][:10]
    for each in diagnosis.confusions:
        own = errors[each.subject, each.taken_for]
        assert (each.times, each.searches, each.worst_rank) == (len(own), searches[each.subject], max(own)[0])
        assert (each.worst_rank, each.probe_view, each.gallery_view) in own


def test_a_plain_evaluation_has_the_same_scores_and_no_report():
    data = *made_up(6, PROTOCOL.views, "abc"), PROTOCOL
    assert score(*data).to_dict() == score(*data, diagnose=True).to_dict()
    with pytest.raises(GaitError, match="diagnose=True"):
        write_evaluation_report("page.html", score(*data))


def test_the_page_does_not_grow_with_the_people():
    protocol, sizes = protocol_for(Table("oumvlp", Path(), ())), []
    for people in (30, 300):
        data = made_up(people, protocol.views, ("00", "01"))
        write_evaluation_report("page.html", score(*data, protocol, diagnose=True))
        sizes.append(Path("page.html").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0] < 60_000


def test_each_fold_and_probe_set_has_its_charts(read):
    protocol = protocol_for(Table("casia-b", Path(), ()))
    data = [made_up(5, ("000", "090"), ("nm-01", "nm-05", "cl-01"), seed) for seed in (0, 1)]
    write_evaluation_report("page.html", *(score(*fold, protocol, diagnose=True) for fold in data))
    page = read("page.html")
    headings = [heading.text.split() for heading in page.iter("h2")]
    assert [words[1] + words[-2] for words in headings] == ["1.NM", "1.CL", "2.NM", "2.CL"]
    assert len(list(page.iter("svg"))) == 4 * 3
    assert len(page.findall(".//td[@class='empty']")) == 4 * (11 * 11 - 4)


@pytest.mark.parametrize(
    "walks",
    [
        [Walk("", "ann", "", "1"), Walk("", "ann", "", "2")],
        [Walk("", "ann", "door", extra={"role": "gallery"}), Walk("", "bo", "hall", extra={"role": "probe"})],
    ],
    ids=["one person", "no mate and no angle"],
)
def test_a_page_says_what_the_data_cannot_show(walks, read):
    write_evaluation_report("page.html", score(walks, np.eye(2), Protocol("general"), diagnose=True))
    text = "".join(read("page.html").itertext())
    assert "No view pair has both" in text
    assert "Nobody who was in the gallery" in text
