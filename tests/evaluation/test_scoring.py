"""The metrics, against worked examples and a scorer that sorts everything."""

import json
import math
import tracemalloc
from fractions import Fraction
from itertools import pairwise, product
from pathlib import Path
from statistics import fmean, pstdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitembed import GaitError
from gaitembed.evaluation import Protocol, matching, protocol_for, score
from gaitembed.evaluation.error_rate import equal_error_rate
from gaitembed.report.notes import facts_of
from gaitembed.walks.labels import view_difference
from gaitembed.walks.table import Table, Walk

PROTOCOL = Protocol("test", gallery=("g",), probes={"": ("p",)}, views=("0",))


def one_cell(gallery, probes, **options):
    """From (person, vector or position on a line) pairs."""
    entries = [("g", *entry) for entry in gallery] + [("p", *entry) for entry in probes]
    walks = [Walk(f"walk{row}", person, "0", role) for row, (role, person, _) in enumerate(entries)]
    vectors = np.array([np.atleast_1d(vector) for *_, vector in entries])
    (cell,) = score(walks, vectors, PROTOCOL, **options).cells
    return cell


def published(layout, people, views, sequences, noise=0.01):
    """A data set's walks, with vectors that tell its people apart unless the noise is large."""
    walks = [Walk("/".join(labels), *labels) for labels in product(people, views, sequences)]
    vectors = np.eye(len(people))[[people.index(walk.subject) for walk in walks]]
    vectors += np.random.default_rng(0).normal(0, noise, vectors.shape)
    return walks, vectors, protocol_for(Table(layout, Path(), tuple(walks)))


def brute_force_eer(genuine, impostors):
    curve = [(0, 1)] + [
        (
            Fraction(sum(d <= threshold for d in impostors), len(impostors)),
            Fraction(sum(d > threshold for d in genuine), len(genuine)),
        )
        for threshold in sorted({*genuine, *impostors})
    ]
    (x0, y0), (x1, y1) = next((start, end) for start, end in pairwise(curve) if end[0] >= end[1])
    return float(x0 + (x1 - x0) * (y0 - x0) / ((y0 - x0) + (x1 - y1)))


def brute_force(gallery, probes, z_norm=False):
    firsts, precisions, penalties, chances, genuine, impostors = [], [], [], [], [], []
    for person, vector in probes:
        ranked = sorted((math.dist(vector, v), p) for p, v in gallery if (p, v) != (person, vector))
        ranks = [rank for rank, (_, p) in enumerate(ranked, 1) if p == person]
        if ranks:
            firsts.append(ranks[0])
            precisions.append(fmean(found / rank for found, rank in enumerate(ranks, 1)))
            penalties.append(len(ranks) / ranks[-1])
            chances.append(len(ranks) / len(ranked))
        distances = [d for d, _ in ranked]
        centre, scale = (fmean(distances), pstdev(distances)) if z_norm else (0, 1)
        for distance, p in ranked:
            (genuine if p == person else impostors).append((distance - centre) / scale)
    totals = {f"rank{k}": sum(rank <= k for rank in firsts) for k in (1, 5, 10, 20)}
    totals |= {"map": sum(precisions), "minp": sum(penalties)}
    return {
        **{name: 100 * total / len(probes) for name, total in totals.items()},
        **{f"{name}_mated": 100 * total / len(firsts) if firsts else None for name, total in totals.items()},
        "mated_probes": len(firsts),
        "chance": 100 * sum(chances) / len(probes),
        "eer": 100 * brute_force_eer(genuine, impostors) if genuine and impostors else None,
    }


def assert_agrees(gallery, probes, **options):
    cell, expected = one_cell(gallery, probes, **options), brute_force(gallery, probes, **options)
    assert {name: getattr(cell, name) for name in expected} == pytest.approx(expected, abs=0.0051)


# Few small integers: many ties and copies, and arithmetic that is exact in float32.
ENTRIES = st.lists(
    st.tuples(st.sampled_from("abcde"), st.tuples(st.integers(0, 3), st.integers(0, 3))),
    min_size=1,
    max_size=25,
)


@pytest.mark.parametrize(("tile", "kept"), [(2**22, 2**26), (30, 2**26), (1, 0)])
@given(gallery=ENTRIES, probes=ENTRIES)
def test_agrees_with_brute_force_however_it_is_tiled(tile, kept, gallery, probes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_TILE_PAIRS", tile)
        patch.setattr(matching, "_KEPT_PAIRS", kept)
        assert_agrees(gallery, probes)


@pytest.mark.parametrize("z_norm", [False, True])
def test_agrees_with_brute_force_on_noisy_vectors(z_norm):
    random = np.random.default_rng(1)
    centres = random.normal(size=(12, 6))
    gallery, probes = (
        [(f"{p:02d}", tuple(centres[p] + random.normal(size=6))) for p in random.integers(12, size=size)]
        for size in (20, 30)
    )
    assert_agrees(gallery, [*probes, gallery[0]], z_norm=z_norm)


@pytest.mark.parametrize("shift", [0, -1000, 1000, 7])
def test_a_misleading_sample_does_not_change_the_error_rate(shift):
    random = np.random.default_rng(2)
    genuine, impostors = random.integers(0, 60, 80).astype(float), random.integers(30, 120, 400).astype(float)
    rate = equal_error_rate(genuine, lambda: np.split(impostors, 4), 400, np.tile(impostors, 100) + shift)
    assert rate == pytest.approx(brute_force_eer(genuine.tolist(), impostors.tolist()))


def test_matches_at_ranks_1_3_and_6_have_an_average_precision_of_72():
    cell = one_cell(list(zip("abacda", range(1, 7), strict=True)), [("a", 0)])
    assert (cell.rank1, cell.map, cell.minp, cell.chance) == (100, 72.22, 50, 50)


@pytest.mark.parametrize(
    ("genuine", "impostors", "eer"),
    [
        ([1, 2], [3, 4], 0),
        ([3, 4], [1, 2], 100),
        ([1, 2, 3, 6], [4, 7, 8, 9], 25),
        ([1, 4], [2, 3, 5], 50),  # false accepts pass 1/2 while false rejects stay there
        ([1], [1], 50),  # a tie is a diagonal of the curve
    ],
)
def test_worked_equal_error_rates(genuine, impostors, eer):
    assert one_cell([("a", d) for d in genuine] + [("b", d) for d in impostors], [("a", 0)]).eer == eer


def test_a_probe_without_a_mate_is_counted_both_ways():
    cell = one_cell([("a", 1), ("b", 11)], [("a", 2), ("b", 3), ("c", 20)])
    assert (cell.probes, cell.mated_probes, cell.rank1, cell.rank1_mated) == (3, 2, 33.33, 50)


def test_a_probe_never_finds_itself_or_its_copy():
    walk, other_walk, stranger = np.random.default_rng(0).normal(size=(3, 256)) / 16
    cell = one_cell([("a", walk), ("a", walk + 1e-7), ("a", 3 * other_walk), ("b", stranger)], [("a", walk)])
    assert (cell.copies, cell.rank1, cell.map) == (2, 0, 50)


def test_a_gallery_of_one_person_shows_its_size_and_chance_level():
    cell = one_cell([("a", 1)], [("a", 5)])
    assert (cell.rank1, cell.chance, cell.gallery_people, cell.eer) == (100, 100, 1, None)


def test_a_tie_does_not_depend_on_the_order_of_the_table():
    gallery = [("a", 1), ("b", 3)]
    assert [one_cell(order, [("b", 2)]).rank1 for order in (gallery, gallery[::-1])] == [0, 0]


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("000", "270", 90),
        ("015", "255", 120),
        ("090", "270", 180),
        ("-22.5", "0", 22.5),
        ("0", "360", 0),
        ("cam1", "cam1", 0),
        ("cam1", "cam2", None),
        ("nan", "0", None),
    ],
)
def test_view_difference_is_the_smaller_angle(first, second, difference):
    assert view_difference(first, second) == view_difference(second, first) == difference


def test_fourteen_views_average_to_100_and_no_more():
    views = [f"{start + 15 * step:03d}" for start in (0, 180) for step in range(7)]
    result = score(*published("oumvlp", ["00002", "00004"], views, ["00", "01"])).to_dict()
    assert len(result["cells"]) == 196
    assert result["rank1"]["cross_view"] == 100
    assert result["rank1"]["by_view_difference"] == {str(angle): 100 for angle in range(0, 181, 15)}


def test_the_four_view_setting_has_4_6_4_and_2_cells():
    walks, vectors, _ = published("oumvlp", ["00002"], ["000", "015", "030", "060", "090"], ["00", "01"])
    cells = score(walks, vectors, protocol_for(Table("oumvlp", Path(), ()), "oumvlp-4view")).cells
    assert sorted(cell.view_difference for cell in cells) == [0] * 4 + [30] * 6 + [60] * 4 + [90] * 2


def test_means_are_of_cells_and_not_of_probes():
    # View 0 has one probe, which is right. View 90 has three, which are wrong.
    rows = [(p, v, "g", x) for p, x in (("a", 1), ("b", 9)) for v in ("0", "90")]
    rows += [("a", "0", "p", 2), ("a", "90", "p", 6), ("a", "90", "p", 7), ("a", "90", "p", 8)]
    protocol = Protocol("test", ("g",), {"": ("p",)}, ("0", "90"))
    evaluation = score([Walk("", *row[:3]) for row in rows], [row[3:] for row in rows], protocol)
    assert evaluation.cross_view_rank1 == 50
    assert evaluation.to_dict()["rank1"]["by_probe_view"] == {"0": 100, "90": 0}


def test_an_empty_cell_is_not_available_and_says_what_it_lacks():
    result = score(*published("casia-a", ["fyc", "hy"], ["00", "45"], "1234")).to_dict()
    cells = {(cell["probe_view"], cell["gallery_view"]): cell for cell in result["cells"]}
    assert (cells["00", "90"]["rank1"], cells["00", "90"]["missing"]) == (
        None,
        {"gallery walks": "90"},
    )
    assert result["rank1"]["by_view_difference"] == {"0": 100, "45": 100, "90": None}
    assert json.loads(json.dumps(result, allow_nan=False))["rank1"]["cross_view"] == 100


def test_casia_b_reports_its_probe_sets_apart():
    sequences = ["nm-01", "nm-05", "bg-01", "cl-02"]
    walks, vectors, protocol = published("casia-b", ["075", "076"], ["000", "090"], sequences)
    in_coats = [walk.sequence == "cl-02" for walk in walks]
    vectors[in_coats] = vectors[in_coats][:, ::-1]
    result = score(walks, vectors, protocol).to_dict()
    assert {name: s["rank1"]["cross_view"] for name, s in result["probe_sets"].items()} == {
        "NM": 100,
        "BG": 100,
        "CL": 0,
    }
    assert result["rank1"] == result["probe_sets"]["NM"]["rank1"]


@pytest.mark.parametrize(
    ("views", "cross_view", "cells"), [([""], None, 1), (["door", "hall"], 100, 4), (["90", "090"], None, 1)]
)
def test_views_may_be_absent_or_not_angles(views, cross_view, cells):
    evaluation = score(*published("manifest", ["ann", "bo"], views, "12"))
    rank1 = evaluation.to_dict()["rank1"]
    assert (rank1["cross_view"], rank1["by_view_difference"]) == (cross_view, {"0": 100})
    assert (evaluation.cross_view_rank1, len(evaluation.cells)) == (100, cells)


def test_memory_stays_far_below_the_distance_matrix(monkeypatch):
    monkeypatch.setattr(matching, "_TILE_PAIRS", 2**15)
    monkeypatch.setattr(matching, "_KEPT_PAIRS", 2**16)
    people = 2500
    walks = [Walk("", str(person), "0", role) for role in "gp" for person in range(people)]
    vectors = np.random.default_rng(0).normal(size=(len(walks), 8))
    tracemalloc.start()
    (cell,) = score(walks, vectors, PROTOCOL).cells
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cell.eer == pytest.approx(50, abs=3)
    assert peak < people * people * 4 / 5


def test_unusable_input_names_its_cause():
    walks, vectors, protocol = published("casia-a", ["fyc"], ["00"], "13")
    with pytest.raises(GaitError, match="not finite"):
        score(walks, vectors * np.nan, protocol)
    with pytest.raises(GaitError, match="one row each"):
        score(walks, vectors[:1], protocol)
    with pytest.raises(GaitError, match="no probe: it takes sequences 3, 4"):
        score(walks[:1], vectors[:1], protocol)
    with pytest.raises(GaitError, match="two walks or more"):
        score(*published("folders", ["ann", "bo"], [""], "1"))


@pytest.mark.parametrize("z_norm", [False, True])
def test_an_own_distance_goes_through_the_same_metrics(z_norm, monkeypatch):
    monkeypatch.setattr(matching, "_TILE_PAIRS", 30)
    walks, vectors, protocol = published("casia-a", list("abcdef"), ["00", "45"], "1234", noise=0.6)
    vectors[2] = vectors[0]  # a probe that is a copy of its mate
    expected = score(walks, vectors, protocol, z_norm, diagnose=True)
    # Features of several lengths, and in each view on another scale, which the distance must undo.
    scales = {"00": 1, "45": 8}
    features = [
        np.tile(vector * scales[walk.view], (1 + (walk.subject > "c"), 1))
        for walk, vector in zip(walks, vectors, strict=True)
    ]

    def distance(probes, gallery, probe_view, gallery_view):
        return [
            [math.dist(p[0] / scales[probe_view], g[0] / scales[gallery_view]) for g in gallery]
            for p in probes
        ]

    actual = score(walks, features, protocol, z_norm, diagnose=True, distance=distance)
    assert actual == expected
    assert actual.cells[0].copies == 1
    with pytest.raises(GaitError, match="not finite"):
        score(walks, features, protocol, distance=lambda *sides: np.array(distance(*sides)) * np.nan)
    with pytest.raises(GaitError, match="probes by gallery"):
        score(walks[1:], features[1:], protocol, distance=lambda *sides: np.transpose(distance(*sides)))


def test_training_people_are_not_scored_beside_test_people():
    people = ["001", "002", "075", "076", "077"]
    walks, vectors, protocol = published("casia-b", people, ["000", "090"], ["nm-01", "nm-05"], noise=1)
    tested = np.array([walk.subject > "074" for walk in walks])
    whole = score(walks, vectors, protocol)
    alone, others = (score(np.array(walks)[rows], vectors[rows], protocol) for rows in (tested, ~tested))
    assert (whole.people, whole.cells) == (3, alone.cells)
    assert whole.caveat.endswith("does not test them: 2.") and not alone.caveat
    assert others.people == 2 and "None of these people" in others.caveat
    assert score(walks, vectors, protocol_for(Table("casia-b", Path(), tuple(walks)), "all")).people == 5


def test_halves_of_our_own_leave_nobody_out():
    walks, vectors, _ = published("oulp", ["1", "2", "3", "4"], ["55"], ["00", "01"])
    assert score(walks, vectors, protocol_for(Table("oulp", Path(), tuple(walks)))).people == 4


def test_a_probe_that_is_also_in_a_condition_is_counted_once():
    rows = [("a", "1", "bag"), ("a", "2", "bag"), ("b", "1", "bag"), ("b", "2", "coat")]
    walks = [Walk("", person, "", sequence, extra={"condition": worn}) for person, sequence, worn in rows]
    facts = " ".join(facts_of([score(walks, [[0], [0], [5], [6]], Protocol("general"))]))
    assert "In 1 of 2 searches" in facts and "copy of the probe: 1." in facts
