"""Bare `index` and `search` follow the protocol of the latest run, and agree with `eval`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import gaitembed
from gaitembed.cli import main
from gaitembed.data.store import prepare
from gaitembed.evaluation.results import headline
from gaitembed.models import save
from gaitembed.simulation.datasets import synthesize
from gaitembed.training.runs import Run


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def indexed(layout, people, views, protocol):
    synthesize("data", people, layout, views=views, frames=12)
    model, finished = gaitembed.load("gei"), Run(Path("runs/trial"))
    prepare(gaitembed.open("data"), Path("store"), model.preprocessing)
    finished.record({}, {}, Path("store"), protocol)
    save(model, finished.model)
    finished.mark_latest()
    run("index")
    return gaitembed.evaluate(model, "store", protocol)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("layout", "views", "protocol"),
    [("gait3d", [0, 1], "gait3d"), ("ccpg", [1, 2], "ccpg"), ("opengait", [0, 90], "general")],
)
def test_search_runs_each_task_and_prints_evals_rank1(layout, views, protocol):
    evaluation = indexed(layout, 4, views, protocol)
    lines = [json.loads(line) for line in run("search", "--json").splitlines()]
    assert len(lines) == sum(cell.probes for cell in evaluation.cells)
    label = "All views " if protocol == "gait3d" else "Cross-view "
    rows = [line.removeprefix(label).split() for line in run("search").splitlines() if line.startswith(label)]
    result = evaluation.to_dict()
    expected = [headline(scores["rank1"]) for scores in result["probe_sets"].values() or [result]]
    assert [float(row[0]) for row in rows] == expected
    assert [sum(map(float, row[1:])) for row in rows] == pytest.approx([100] * len(rows), abs=0.05)
    if protocol == "ccpg":
        found = {
            Path(m["path"]).parent.name
            for line in lines
            if line["probe_set"] == "UP"
            for m in line["matches"]
        }
        assert found == {"U0_D3"}


def test_where_narrows_the_gallery_and_no_probe_takes_its_place():
    indexed("opengait", 4, [0, 90], "general")
    lines = [json.loads(line) for line in run("search", "--json", "--where", "view=090").splitlines()]
    assert (
        sorted((line["view"], line["gallery_view"]) for line in lines)
        == [("000", "090")] * 2 + [("090", "090")] * 2
    )
    assert run("search", "--where", "view=090", "--report", "page.html").startswith("4 searches")
