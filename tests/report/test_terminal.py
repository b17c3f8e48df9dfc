import json
import shutil
from pathlib import Path

import pytest

import gaitembed
from gaitembed.models import save
from gaitembed.simulation.datasets import synthesize
from gaitembed.training.runs import Run


def test_the_announcement_is_one_harmless_line_in_good_english(people, run):
    folder = Path("data\x1b[2J\nforged")
    shutil.copytree(people / "001/view090-01", folder / "ann/walk")
    indexed = run("index", folder, "--subject", "ann", "--model", "gei")
    searched = run("search", "people.gallery", folder)
    for result, size in ((indexed, "1 recording of 1 person"), (searched, "1 walk of 1 person")):
        (line,) = (line for line in result.stderr.splitlines() if line.startswith("Model"))
        assert r"data\x1b[2J\nforged" in line
        assert size in line


def test_a_bare_search_keeps_the_probe_sets_apart(run, read):
    synthesize("data", 3, "casia-b", views=[0, 90], frames=12)
    Path("data/split.json").write_text(json.dumps({"TRAIN_SET": [], "TEST_SET": ["001", "002", "003"]}))
    model, finished = gaitembed.load("gei"), Run(Path("runs/trial"))
    finished.record({}, {}, Path("data"), "casia-b")
    save(model, finished.model)
    finished.mark_latest()
    run("index")

    scored = gaitembed.evaluate(model, gaitembed.open("data")).to_dict()["probe_sets"]
    _, *tables = run("search", "--report", "s.html").stdout.split("\n\n")
    for table, name in zip(tables, ("NM", "BG", "CL"), strict=True):
        title, _, _, *rows = table.splitlines()
        assert title == f"{name} probes"
        expected = [scored[name]["rank1"][mean] for mean in ("same_view", "cross_view")]
        assert [float(row.split()[1]) for row in (rows[0], rows[2])] == pytest.approx(expected, abs=0.02)
    assert len(read("s.html").findall(".//header")) == 6 * 2
