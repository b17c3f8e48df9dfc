import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gaitembed
from gaitembed.cli import main
from gaitembed.data.store import prepare
from gaitembed.gallery import open_table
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
    nearest = np.linalg.norm(model.embed(people) - model.embed(walk), axis=1).reshape(9, 2).min(1)
    assert [match["subject"] for match in result["matches"]] == [f"00{n + 1}" for n in nearest.argsort()]
    assert [match["distance"] for match in result["matches"]] == pytest.approx(np.sort(nearest), abs=1e-5)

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
    prepare(open_table("data"), Path("store"), model.preprocessing)
    shutil.rmtree("data")
    finished.record({}, {}, Path("store"), "oumvlp")
    save(model, finished.model)
    finished.mark_latest()

    assert "gaitembed index" in run("search", fails=True).stderr
    run("index")
    enrolled = open_table("runs/trial/test.gallery")
    assert enrolled.subjects == ["00002", "00004", "00006", "00008"]
    assert {walk.sequence for walk in enrolled.walks} == {"01"}

    lines = json_lines("search")
    assert {(line["view"], line["gallery_view"]) for line in lines} == {
        (probe, view) for probe in ("000", "090") for view in ("000", "090")
    }
    assert all(match["view"] == line["gallery_view"] for line in lines for match in line["matches"])

    scored = gaitembed.evaluate(model, open_table(finished.source)).to_dict()["rank1"]["by_view_difference"]
    rows = [line.split() for line in run("search").stdout.splitlines()[4:6]]
    assert {row[0]: float(row[1]) for row in rows} == pytest.approx(
        {d: scored[d] for d in ("0", "90")}, abs=0.02
    )
