"""A user's own kind of model, and their own network that gives parts."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import gaitembed
from gaitembed.cli import main
from gaitembed.models import build, registry, save
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation.datasets import synthesize

WIDTHS = '''
import numpy as np

import gaitembed


@gaitembed.register_model("widths")
class Widths(gaitembed.Embedder):
    """How wide the walker is at each height."""

    needs_frames = False

    def features(self, clips):
        return np.array([clip.energy.sum(axis=1) for clip in clips])
'''


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugins") / "people"
    synthesize(path, 3, views=[90], frames=20)
    return path


@pytest.fixture(autouse=True)
def own_registry(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "_BACKBONES", dict(registry._BACKBONES))
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--plugin", "widths.py"])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_one_class_is_a_model_for_every_command(people):
    Path("widths.py").write_text(WIDTHS)
    assert json.loads(run("eval", people, "--model", "widths", "--json"))["rank1"]["same_view"] == 100
    run("index", people, "--model", "widths", "--out", "g")
    assert (
        json.loads(run("search", "g", people / "002/view090-01", "--json"))["matches"][0]["subject"] == "002"
    )
    run("embed", people, "--model", "widths", "--out", "v.npz")
    assert np.load("v.npz")["embeddings"].shape[1] == 64


class Strips(torch.nn.Module):
    def __init__(self, height, shape=(4, -1)):
        super().__init__()
        self.project, self.shape = torch.nn.Linear(44, 3), shape

    def forward(self, frames):
        return self.project(frames.amax(1)).flatten(1).unflatten(1, self.shape)


def test_a_backbone_that_gives_parts_is_trained_and_compared_part_by_part(people):
    gaitembed.register_backbone("strips", takes="frames")(Strips)
    Path("strips.toml").write_text("[model.networks.strips]\n[batch]\npeople = 2\nwalks = 2\n")
    settings = ["train.steps=2", "data.protocol=all", "validation.share=0"]
    model = gaitembed.load(gaitembed.train("strips.toml", people, "run", settings).model, "cpu")
    frames = torch.rand(2, 9, 64, 44)
    with torch.no_grad():
        first, second = model.networks[0](frames)
        vectors = model(frames).numpy()
    expected = (first - second).norm(dim=1).mean().item()
    assert model.distance(vectors[:1], vectors[1:]).item() == pytest.approx(expected, rel=1e-4)


def test_a_backbone_that_gives_anything_else_is_told_what_to_return():
    gaitembed.register_backbone("strips", takes="frames")(Strips)
    with pytest.raises(gaitembed.GaitError, match=re.escape("(batch, parts, dimensions)")):
        build(ModelConfig((Branch("strips", {"shape": (2, 2, -1)}),)))


NET = """import gaitembed, torch
@gaitembed.register_backbone("net", takes="frames")
class Net(torch.nn.Linear):
    def __init__(self, height):
        super().__init__(44, {size})
    def forward(self, frames):
        return {output}
"""


def plugged(size=32, output="super().forward(frames.amax(1))"):
    exec(compile(NET.format(size=size, output=output), "net.py", "exec"), {})
    return ModelConfig((Branch("net"),))


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("super().forward(frames.mT)", "line 7: net was built, but fails on"),
        ("misspelt", "line 7: net was built, but fails on"),
        ("dict(embeddings=frames)", "line 6: net returns a dict for"),
    ],
)
def test_a_fault_in_forward_is_given_with_its_line_and_its_input(output, message):
    with pytest.raises(gaitembed.GaitError, match=rf"^net.py, {message} an input of shape \(2, 30, 64, 44\)"):
        build(plugged(output=output))


def test_a_model_whose_plugin_is_edited_or_missing_is_not_called_damaged():
    save(build(plugged(32)), Path("mine"))
    plugged(16)
    with pytest.raises(gaitembed.GaitError, match=r"in mine do not fit.*weight is \(32, 44\).*\(16, 44\)"):
        gaitembed.load("mine")
    del registry._BACKBONES["net"]
    with pytest.raises(gaitembed.GaitError, match=r"^mine needs a plugin: add --plugin .* 'net'"):
        gaitembed.load("mine")


@pytest.mark.parametrize("given", ["run", "run/model.safetensors", "run/checkpoint.safetensors"])
def test_a_stopped_run_is_called_unfinished(given):
    Path("run").mkdir()
    for name in ("run.json", "checkpoint.safetensors"):
        Path("run", name).touch()
    with pytest.raises(gaitembed.GaitError, match=r"^run is an unfinished run.*Resume"):
        gaitembed.load(given)
