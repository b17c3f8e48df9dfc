"""docs/opengait.md as it is written, on simulated people in a pickle tree."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from models.test_import import checkpoint, gaitbase, save_as_opengait

from gaitembed import load
from gaitembed.cli import main
from gaitembed.models import registry

PAGE = (Path(__file__).parents[2] / "docs" / "opengait.md").read_text()


def block(language, place=0):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[place]


def run(command):
    result = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def tree(tiny):
    run("gaitembed synth --out Gait3D-pkl --people 4 --layout gait3d-pkl --frames 12")
    Path("Gait3D-pkl/Gait3D.json").rename("Gait3D.json")


def test_two_commands_give_the_table_and_the_imported_model_can_be_trained_further():
    save_as_opengait(checkpoint(gaitbase)[0], "GaitBase-60000.pt")
    _, table = map(run, block("sh").splitlines())
    assert "gait3d" in table and "Rank-1" in table and "mINP" in table

    changes = "--set model.start_from=gaitbase.safetensors --set train.steps=1 --set batch.people=2"
    run(f"gaitembed train peers/gaitbase --data Gait3D-pkl {changes} --set validation.share=0")
    before, after = (load(each).networks[0].project for each in ("gaitbase.safetensors", "runs/gaitbase"))
    assert 0 < after.dist(before) < 0.5 * before.norm()


@pytest.mark.parametrize(
    ("place", "changes", "parts"),
    [(0, "deepgaitv2.width=2", 16), (1, "strips.parts=4", 4)],
)
def test_the_recipe_trains_as_it_is_and_with_the_plugin(place, changes, parts, monkeypatch):
    monkeypatch.setattr(registry, "_BACKBONES", dict(registry._BACKBONES))
    Path("X.toml").write_text(block("toml", place))
    Path("plugin.py").write_text(block("python"))
    shorter = "--set train.steps=1 --set batch.people=2 --set batch.walks=2 --set model.window=8"
    model = run(f"gaitembed train X.toml --plugin plugin.py {shorter} --set model.networks.{changes}")
    assert load(model.strip()).parts == parts
