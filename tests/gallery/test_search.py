import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import faiss
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gaitembed
from gaitembed import GaitError, Gallery
from gaitembed.baselines.method import unit
from gaitembed.database.connection import Database
from gaitembed.database.contents import Contents
from gaitembed.gallery import index
from gaitembed.gallery.held_model import HeldModel
from gaitembed.models import build
from gaitembed.models.config import Branch, ModelConfig

NAMES = st.sampled_from("abcdefghij")
STEPS = st.lists(
    st.tuples(st.sampled_from(["add", "add", "add", "remove", "reopen"]), NAMES, st.integers(1, 14)),
    min_size=4,
    max_size=10,
)


def brute_force(crowd, enrolled, query):
    distances = {
        name: min(np.linalg.norm(crowd.vector(image) - crowd.vector(query)) for image in images)
        for name, images in enrolled.items()
    }
    return sorted(distances.items(), key=lambda item: item[1])


def assert_ranked_as(result, expected):
    assert [match.subject for match in result.matches] == [name for name, _ in expected]
    assert [match.distance for match in result.matches] == pytest.approx([d for _, d in expected], abs=1e-5)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=STEPS)
def test_any_run_of_changes_ranks_as_brute_force(model, new_crowd, index_kind, steps):
    crowd = new_crowd()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "g")
        gallery, enrolled = Gallery(path, model), {"first": crowd.walks("first", 10)}
        gallery.add(enrolled["first"], "first")
        for action, name, count in steps:
            if action == "add":
                images = crowd.walks(name, count)
                assert gallery.add(images, name).new == count
                enrolled.setdefault(name, []).extend(images)
            elif action == "remove" and name in enrolled:
                assert gallery.remove(name) == len(enrolled.pop(name))
            elif action == "reopen":
                gallery.close()
                gallery = Gallery(path)
            (query,) = crowd.walks(name)
            (result,) = gallery.search(query, k=count)
            expected = brute_force(crowd, enrolled, query)[:count]
            size = sum(map(len, enrolled.values()))
            assert gallery.info()["index"] == (index_kind if size > 16 else "exact")
            if index_kind == "exact" or size <= index.ApproximateIndex.depth:  # all its walks are measured
                assert_ranked_as(result, expected)
            assert len({match.subject for match in result.matches}) == len(expected)
            assert (result.matches[0].subject, result.matches[0].distance) == pytest.approx(
                expected[0], abs=1e-5
            )
            for match in result.matches:
                vector = crowd.vector(gallery.energy(match.walk_id))
                assert match.distance == pytest.approx(np.linalg.norm(vector - crowd.vector(query)), abs=1e-5)
        gallery.close()


def test_k_beyond_the_gallery_lists_everyone_once(gallery, crowd, index_kind):
    enrolled = {name: crowd.walks(name, 7) for name in "abc"}
    for name, images in enrolled.items():
        gallery.add(images, name)
    (query,) = crowd.walks("b")
    assert_ranked_as(gallery.search(query, k=10**9)[0], brute_force(crowd, enrolled, query))


def test_one_persons_many_walks_do_not_crowd_out_the_others(gallery, crowd, index_kind):
    for name in "abcd":
        gallery.add(crowd.walks(name), name)
    gallery.add(crowd.walks("regular", 1200), "regular")
    (result,) = gallery.search(crowd.walks("regular"))
    assert gallery.info()["index"] == index_kind
    assert result.matches[0].subject == "regular"
    assert sorted(match.subject for match in result.matches[1:]) == list("abcd")


def test_an_enrolled_walk_is_at_distance_zero_even_in_a_batch(gallery, crowd, index_kind):
    images = crowd.walks("a", 40)
    gallery.add(images, "a")
    assert [result.matches[0].distance for result in gallery.search(images)] == [0] * 40


def test_a_narrowed_search_sees_only_that_part(gallery, crowd, index_kind):
    enrolled = {name: crowd.walks(name, 20) for name in ("a", "b' OR 1=1 --")}
    for name, images in enrolled.items():
        gallery.add(images, name)
    (query,) = crowd.walks("a")
    for name, images in enrolled.items():
        (result,) = gallery.search(query, where={"subject": name})
        assert_ranked_as(result, brute_force(crowd, {name: images}, query))
    with pytest.raises(GaitError, match=r"no walk in .* has sight='x'.*subject"):
        gallery.search(query, where={"sight": "x"})


@pytest.mark.parametrize("harm", ["DELETE FROM cache", "UPDATE cache SET content = x'0102'"])
def test_the_cache_can_be_lost(gallery, crowd, index_kind, harm):
    for name in "abcdefghi":
        gallery.add(crowd.walks(name, 3), name)
    query = crowd.walks("c")
    before = gallery.search(query, k=1)
    with closing(sqlite3.connect(gallery.path, isolation_level=None)) as connection:
        connection.execute(harm)
    assert gallery.search(query, k=1) == before
    assert before[0].identity == "c"


def test_an_open_gallery_sees_what_another_has_changed(gallery, crowd):
    gallery.add(crowd.walks("a"), "a")
    query = crowd.walks("b")
    assert gallery.search(query)[0].matches[0].subject == "a"
    with Gallery(gallery.path) as other:
        other.add(crowd.walks("b"), "b")
        other.remove("a")
    assert [match.subject for match in gallery.search(query)[0].matches] == ["b"]


def test_scanning_a_part_of_the_codes_finds_the_top_match_and_k_people(gallery, crowd, monkeypatch):
    monkeypatch.setattr(index, "LARGEST_EXACT", 1400)
    monkeypatch.setattr(index, "_CODES_SCANNED", 1)
    monkeypatch.setattr(index, "_LISTS_SCANNED", 1)
    enrolled = {str(name): crowd.walks(name, 250) for name in range(6)}
    for name, images in enrolled.items():
        gallery.add(images, name)
    queries = [image for name in range(6) for image in crowd.walks(name, 2)]
    for query, result in zip(queries, gallery.search(queries, k=6), strict=True):
        assert result.matches[0].subject == brute_force(crowd, enrolled, query)[0][0]
        assert {match.subject for match in result.matches} == set(enrolled)


@pytest.mark.parametrize(("rank", "axes"), [(40, 128), (300, 192)])
def test_the_codes_keep_more_axes_of_vectors_that_spread_over_more(tmp_path, monkeypatch, rank, axes):
    monkeypatch.setattr(index, "LARGEST_EXACT", 16)
    gallery, random = Gallery(tmp_path / "g"), np.random.default_rng(0)
    points = random.normal(size=(1030, rank)) @ random.normal(size=(rank, gallery.model.dimensions))
    probes, enrolled = np.split(unit(points).astype(np.float32), [30])
    gallery.add({"embeddings": enrolled, "subject": np.arange(1000)})
    with Database(gallery.path).reading() as contents:
        assert contents.cached("codes-1")["projection"].shape[1] == axes
    found = [int(result.matches[0].subject) for result in gallery.search(probes)]
    assert found == (probes @ enrolled.T).argmax(1).tolist()


def test_walks_that_the_codes_cannot_tell_apart_are_all_measured(gallery, crowd, index_kind):
    enrolled = {name: crowd.walks(name, 2) for name in range(20)}
    (original,) = crowd.walks("twin")
    for name in range(20, 60):
        (twin,) = enrolled[name] = crowd.walks("twin")
        twin[0] = original[0]
        twin[0, name - 20] += 1
    for name, images in enrolled.items():
        gallery.add(images, str(name))
    queries = crowd.walks("twin", 10)
    for query, result in zip(queries, gallery.search(queries, k=1), strict=True):
        nearest = brute_force(crowd, enrolled, query)[0][1]
        assert result.matches[0].distance == pytest.approx(nearest, abs=1e-6)


def test_short_codes_of_no_known_error_are_searched_and_added_to(gallery, crowd, monkeypatch):
    """As earlier releases left them."""
    monkeypatch.setattr(index, "LARGEST_EXACT", 16)
    with monkeypatch.context() as earlier:
        earlier.setattr(index, "_MOST_WITH_LONG_CODES", 0)
        for name in "abcd":
            gallery.add(crowd.walks(name, 5), name)
    with Database(gallery.path).writing() as contents:
        arrays = contents.cached("codes-1")
        del arrays["error"]
        contents.cache("codes-1", arrays)
    assert arrays["codes"].shape == (20, 32)
    gallery.add(crowd.walks("e", 5), "e")
    results = gallery.search([crowd.walks(name)[0] for name in "abcde"], k=1)
    assert [result.matches[0].subject for result in results] == list("abcde")


def test_people_are_ordered_by_their_templates_and_shown_by_their_nearest_walk(gallery, crowd, index_kind):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(4, 2, 3, 44))  # people, views, walks
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    people, views, _ = np.indices(vectors.shape[:3]).reshape(3, -1).astype(str)
    gallery.add({"embeddings": vectors.reshape(-1, 44), "subject": people, "view": views})
    templates = vectors.mean(2) / np.linalg.norm(vectors.mean(2), axis=-1, keepdims=True)
    walks = np.array([crowd.vector(crowd.walks(number)[0]) for number in range(3)])
    probe = walks.mean(0) / np.linalg.norm(walks.mean(0))
    order = np.linalg.norm(templates - probe, axis=-1).min(1).argsort()

    results = gallery.search({"embeddings": walks, "path": "hall.mp4", "track": 1})
    for walk, result in zip(walks, results, strict=True):
        nearest = np.linalg.norm(vectors - walk, axis=-1).min((1, 2))
        assert_ranked_as(result, [(str(person), nearest[person]) for person in order])


def test_an_imported_peer_is_ordered_by_its_own_distance(tmp_path, people):
    model = build(ModelConfig((Branch("gaitbase", {"width": 2}),)))
    walks, vectors = model.describe(gaitembed.open(people))
    gallery = Gallery(tmp_path / "g", model)
    gallery.add({"embeddings": vectors[::2], "subject": [walk.subject for walk in walks[::2]]})
    for distances, result in zip(
        model.distance(vectors[1::2], vectors[::2]), gallery.search(vectors[1::2], 9), strict=True
    ):
        assert [match.subject for match in result.matches] == [f"00{n + 1}" for n in distances.argsort()]
        assert [match.distance for match in result.matches] == pytest.approx(np.sort(distances), rel=1e-2)
        assert result.verdict != "uncalibrated"


def test_a_gpu_search_takes_one_card_and_reads_only_the_vectors_that_it_measures(gallery, crowd, monkeypatch):
    monkeypatch.setattr(index, "LARGEST_EXACT", 16)
    for name in "abcd":
        gallery.add(crowd.walks(name, 100), name)
    cards, read, vectors = [], [], Contents.vectors
    monkeypatch.setattr(HeldModel, "gpu", 1)
    monkeypatch.setattr(faiss, "index_cpu_to_gpus_list", lambda flat, gpus: cards.extend(gpus) or flat)
    monkeypatch.setattr(Contents, "vectors", lambda self, ids: read.extend(ids) or vectors(self, ids))
    assert Gallery(gallery.path).search(crowd.walks("c"))[0].matches[0].subject == "c"
    assert cards == [1]
    assert len(read) < 200


def test_on_macos_faiss_keeps_to_one_thread(gallery, crowd, monkeypatch):
    gallery.add(crowd.walks("a"), "a")
    threads, queries = [], gallery.embed(crowd.walks("a"))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(faiss, "omp_set_num_threads", threads.append)
    gallery.search_embedded(queries)
    assert (set(threads), os.environ) == ({1}, {"KMP_DUPLICATE_LIB_OK": "TRUE"})
