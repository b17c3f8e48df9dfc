import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gaitembed
from gaitembed.cli import main
from gaitembed.cli.options import describe
from gaitembed.data.store import prepare
from gaitembed.database.connection import Database
from gaitembed.models import save
from gaitembed.simulation.datasets import synthesize
from gaitembed.training.runs import Run


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def json_lines(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def test_index_search_verify_and_remove(people):
    first = run("index", people, "--out", "g", "--model", "gei")
    assert "18 walks of 9 people" in first.stdout
    assert "Model: gei" in first.stderr
    assert "Added 0 walks (18 there already)" in run("index", people, "--out", "g").stdout

    walk = people / "007/view090-01"
    (result,) = json_lines("search", "g", walk, "-k", 9)
    assert (result["query"], result["verdict"], result["identity"]) == (str(walk), "match", "007")
    model = gaitembed.load("gei")
    vectors, probe = model.embed(people).reshape(9, 2, -1), model.embed(walk)
    nearest = np.linalg.norm(vectors - probe, axis=2).min(1)
    assert {match["subject"]: match["distance"] for match in result["matches"]} == pytest.approx(
        {f"00{number}": distance for number, distance in enumerate(nearest, 1)}, abs=1e-5
    )

    (narrowed,) = json_lines("search", "g", walk, "--where", "sequence=02", "--where", "view=090")
    assert {match["sequence"] for match in narrowed["matches"]} == {"02"}
    assert [json_lines("verify", "g", name, walk)[0]["verdict"] for name in ("007", "001")] == [
        "match",
        "unknown",
    ]

    run("remove", "g", "007")
    assert "007" not in [match["subject"] for match in json_lines("search", "g", walk, "-k", 9)[0]["matches"]]
    assert json_lines("info", "g")[0].items() >= {"subjects": 8, "sequences": 16}.items()


def test_a_name_stays_text_on_the_terminal(people):
    name, walk = "[red]\x1b[2J\n  match, forged", people / "001/view090-01"
    run("index", walk, "--subject", name, "--model", "gei")
    lines = run("search", "people.gallery", walk).stdout.splitlines()
    assert len(lines) == 3
    assert repr(name) in lines[2]
    assert json_lines("search", "people.gallery", walk)[0]["matches"][0]["subject"] == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search typo walk", "no gallery at typo"),
        ("verify typo alice walk", "no gallery at typo"),
        ("remove typo alice", "no gallery at typo"),
        ("search g", "a walk to look for"),
        ("search g walk --where site", "key=value"),
        ("index nowhere --model gei", "nowhere"),
        ("index", "no training has finished"),
        ("search", "no training has finished"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(arguments, message):
    assert message in run(*arguments.split(), fails=True).stderr
    assert not list(Path().iterdir())


def test_the_bare_commands_follow_the_latest_runs_protocol():
    synthesize("data", 8, "oumvlp", views=[0, 90], frames=12)
    model, finished = gaitembed.load("gei"), Run(Path("runs/trial"))
    prepare(gaitembed.open("data"), Path("store"), model.preprocessing)
    shutil.rmtree("data")
    finished.record({}, {}, Path("store"), "oumvlp")
    save(model, finished.model)
    finished.mark_latest()

    assert "gaitembed index" in run("search", fails=True).stderr
    run("index")
    enrolled = gaitembed.open("runs/trial/test.gallery")
    assert enrolled.subjects == ["00002", "00004", "00006", "00008"]
    assert {walk.sequence for walk in enrolled.walks} == {"01"}

    lines = json_lines("search")
    assert {(line["view"], line["gallery_view"]) for line in lines} == {
        (probe, view) for probe in ("000", "090") for view in ("000", "090")
    }
    assert all(match["view"] == line["gallery_view"] for line in lines for match in line["matches"])

    scored = gaitembed.evaluate(model, gaitembed.open(finished.source)).to_dict()["rank1"][
        "by_view_difference"
    ]
    rows = [line.split() for line in run("search").stdout.splitlines()[4:6]]
    assert {row[0]: float(row[1]) for row in rows} == pytest.approx(
        {d: scored[d] for d in ("0", "90")}, abs=0.02
    )


def test_one_block_for_each_person_in_a_recording_and_one_line_for_each_walk(people):
    run("index", people, "--out", "g", "--model", "gei")
    walks = [people / walk for walk in ("002/view090-01", "005/view090-01", "002/view090-02")]
    np.savez(
        "hall.npz",
        embeddings=gaitembed.load("gei").embed(walks),
        model=gaitembed.load("gei").identity,
        path="hall.mp4",
        span=[(1, 25), (26, 50), (51, 75)],
        track=[1, 2, 1],
        tracks=2,
        seconds=[(0, 1), (1, 2), (2, 3)],
    )
    first, second = run("search", "g", "hall.npz").stdout.split("\n\n")
    assert first.startswith("hall.mp4, track 1: 2 walks from 0.0 to 3.0 s\n  match, 002. A stranger")
    assert second.startswith("hall.mp4, track 2: 1 walk from 1.0 to 2.0 s\n  match, 005.")
    lines = json_lines("search", "g", "hall.npz")
    assert [(line["track"], line["seconds"], line["identity"]) for line in lines] == [
        (1, [0, 1], "002"),
        (2, [1, 2], "005"),
        (1, [2, 3], "002"),
    ]
    assert lines[0]["false_match_chance"] == lines[2]["false_match_chance"] < 0.05
    assert "no video" in run("search", "g", "hall.npz", "--video", "out.mp4", fails=True).stderr
    assert "also used" in run("search", "g", "hall.npz", "--video", "g", fails=True).stderr


def test_labels_that_come_too_late_are_reported_with_a_remedy_that_works(people):
    walk = people / "001/view090-01"
    Path("m.csv").write_text(f"path,subject,site\n{walk},001,north")
    run("index", people / "001", "--out", "g", "--model", "gei")
    assert "first labels" not in run("index", people / "001", "--out", "g").stderr
    assert "new values of site. To use them, build a new" in run("index", "m.csv", "--out", "g").stderr
    run("index", "m.csv", "--out", "new", "--model", "gei")
    run("search", "new", walk, "--describe", "site=north")
    assert "use one of: north." in run("search", "new", walk, "--where", "site=North", fails=True).stderr


def test_info_lists_names_and_remove_asks_for_one_unless_an_erasure_is_pending(people):
    run("index", people, "--out", "g", "--model", "gei")
    assert "001, 002, 003" in run("info", "g").stdout
    assert json_lines("info", "g")[0]["partial"] is False
    assert "Nobody was named" in run("remove", "g").stderr
    with closing(Database(Path("g"))) as database, database.writing() as contents:
        contents.delete(["001"])
    assert "now finished" in run("remove", "g").stderr
    assert not json_lines("info", "g")[0]["pending_erasure"]


@pytest.mark.parametrize("rows", [0, slice(1), slice(2)])
def test_bare_vectors_in_a_file_are_refused_with_a_remedy_that_works(people, rows):
    run("index", people / "001", "--out", "g", "--model", "gei")
    model = gaitembed.load("gei")
    vectors = model.embed(people / "001")[rows]
    np.save("v.npy", vectors)
    assert "np.savez" in run("search", "g", "v.npy", fails=True).stderr
    np.savez("v.npz", embeddings=vectors, model=model.identity)
    assert json_lines("search", "g", "v.npz")[0]["matches"][0]["distance"] < 1e-3


def test_the_walks_of_one_video_count_as_one_recording():
    walks = {"embeddings": np.eye(3), "path": ["a.mp4", "a.mp4", "b.mp4"], "track": 1}
    assert "2 recordings" in describe(gaitembed.open(walks))
