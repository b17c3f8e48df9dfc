"""What each release stored opens whole, and what its docs showed still works.

The archives were written by the releases themselves, from simulated people, with tools/release_files.py.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gaitembed
from gaitembed.cli import main

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(request.param, filter="data")


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def objects(text):
    return [json.loads(line) for line in text.splitlines()] if text.startswith('{"') else [json.loads(text)]


def then_and_now(command):
    recorded = json.loads(Path("answers.json").read_text())[command]
    return list(zip(objects(recorded), objects(run(f"{command} --json").stdout), strict=True))


def fields(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    if isinstance(value, dict):
        return {
            field
            for key, item in value.items()
            for field in {f"{path}.{key}", *fields(item, f"{path}.{key}")}
        }
    return set()


def test_every_json_field_is_still_there():
    for command in json.loads(Path("answers.json").read_text()):
        if command.count("--model") > 1 and "methods" not in then_and_now(command)[0][0]:
            continue  # 0.1.0 averaged different methods, which the changelog corrects
        for then, now in then_and_now(command):
            assert fields(then) <= fields(now), command


def test_a_model_and_a_store_give_the_same_vectors():
    run("embed people.store visitor.store --model model.safetensors --out now.npz")
    then, now = np.load("vectors.npz"), np.load("now.npz")
    np.testing.assert_allclose(now["embeddings"], then["embeddings"], atol=1e-4)
    for column in ("path", "subject", "view", "sequence"):
        assert now[column].tolist() == then[column].tolist()


def test_an_evaluation_gives_the_same_figures():
    ((then, now),) = then_and_now("eval people.store --model model.safetensors")
    assert now["people"] == then["people"] == 4
    assert now["rank1"]["same_view"] == then["rank1"]["same_view"]


def test_a_gallery_keeps_everyone_and_their_distances():
    ((then, now),) = then_and_now("info office.gallery")
    assert (now["subjects"], now["sequences"]) == (then["subjects"], then["sequences"]) == (10, 19)
    for then, now in then_and_now("search office.gallery people.store"):
        before = {match["subject"]: match["distance"] for match in then["matches"]}
        both = [match for match in now["matches"] if match["subject"] in before]
        assert len(both) >= 3
        assert [m["distance"] for m in both] == pytest.approx([before[m["subject"]] for m in both], abs=2e-3)


def test_a_gallery_goes_on_reading_video_as_it_did():
    result = gaitembed.Gallery("office.gallery").search("visitor.mp4", k=10)[0]
    distances = {match.subject: match.distance for match in result.matches}
    assert distances.pop("visitor") < 0.5 * min(distances.values())


def test_a_gallery_can_still_be_changed():
    with gaitembed.Gallery("office.gallery") as gallery:
        assert gallery.add("people.store").new == 0
        assert gallery.remove("visitor") == 1
        assert gallery.add("visitor.store", subject="guest").new == 1
    assert gaitembed.Gallery("office.gallery").counts() == (19, 10)


def test_a_stopped_run_resumes_to_the_same_model():
    assert "Resuming after step 2" in run("train recipe.toml --data people.store --out stopped").stderr
    vectors = gaitembed.load("stopped").embed(["people.store"])
    # Another CPU rounds differently, and four steps magnify that.
    assert (vectors * np.load("vectors.npz")["embeddings"][:18]).sum(1).min() > 0.99


def test_a_finished_run_stays_finished():
    assert "finished already" in run("train recipe.toml --data people.store --out finished").stderr


def test_the_python_names_of_the_docs():
    from gaitembed.data.sources import open_source
    from gaitembed.data.store import Store
    from gaitembed.evaluation import protocol_for, score
    from gaitembed.models.saliency import attention_maps
    from gaitembed.report import write_evaluation_report, write_search_report

    store = Store.open("people.store")
    frames = store.frames[store.starts[0] : store.starts[0] + store.lengths[0]]
    assert store.table.walks[0].subject == "001"
    np.testing.assert_allclose(store.energy[0], frames.mean(0), atol=0.51)
    assert attention_maps(gaitembed.load(), store.energy[:2]).shape == (2, 64, 44)
    assert store.table.walks[0].extra == {}
    assert {"track", "tracks", "seconds"} <= Store.open("visitor.store").table.walks[0].extra.keys()

    table, model = open_source("people.store"), gaitembed.load("gei")
    embedded = model.embed_table(table)
    scored = score(embedded.walks, embedded.vectors, protocol_for(table))
    again = score(embedded.walks, embedded.vectors, protocol_for(table), distance=model.distance)
    assert scored.to_dict()["eer"]["same_view"] == pytest.approx(again.to_dict()["eer"]["same_view"])

    evaluation = gaitembed.evaluate(model, table, diagnose=True)
    assert max(evaluation.diagnoses[""].cmc["same_view"].values()) == 100
    write_evaluation_report("evaluation.html", evaluation)
    with gaitembed.Gallery("office.gallery") as gallery:
        queries = gallery.embed("visitor.store", keep_energy=True)
        results = gallery.search_embedded(queries)
        assert gallery.energy(results[0].matches[0].walk_id).shape == (64, 44)
        write_search_report("search.html", gallery, queries, results)
    assert "visitor" in Path("search.html").read_text()
