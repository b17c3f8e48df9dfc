"""Classical methods, templates and own distances, behind the same model and commands."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from click.testing import CliRunner

from gaitembed import GaitError, load
from gaitembed.baselines import METHODS, Method, ScoringMethod
from gaitembed.cli import main
from gaitembed.models import build, from_bytes, registry, save, to_bytes
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation.datasets import synthesize
from gaitembed.walks.table import Clip, Walk

FRAMES = (np.random.default_rng(0).random((3, 20, 64, 44)) < 0.5) * np.uint8(255)
CLIPS = [Clip.from_frames(Walk(""), frames) for frames in FRAMES]


@dataclass
class Centred(Method):
    learns = True

    def fit(self, clips):
        self.state = {"mean": np.mean([clip.energy for clip in clips], 0).T, "count": np.array(3)}

    def describe(self, clip):
        return (clip.energy - self.state["mean"].T).ravel()


class CityBlock(ScoringMethod):
    def describe(self, clip):
        return clip.energy

    def distances(self, probes, gallery, probe_view, gallery_view):
        return abs(np.array(probes, int)[:, None] - np.array(gallery)).sum((2, 3))


@pytest.fixture(autouse=True)
def methods(monkeypatch):
    for name, method in (("centred", Centred), ("city_block", CityBlock)):
        monkeypatch.setitem(METHODS, name, method)
        monkeypatch.setitem(registry._BACKBONES, name, registry._classical(method))


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    path = tmp_path_factory.mktemp("classical") / "people"
    synthesize(path, 2, views=[90], frames=20)
    return path


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_fitted_arrays_travel_in_the_model_file():
    model = build(ModelConfig((Branch("centred"),)))
    with pytest.raises(GaitError, match="damaged"):
        from_bytes(to_bytes(model), "unfitted")
    model.fit(CLIPS)
    centred = np.array([clip.energy.ravel() for clip in CLIPS], float)
    centred -= centred.mean(0)
    np.testing.assert_allclose(
        from_bytes(to_bytes(model), "fitted").describe_clips(CLIPS).vectors,
        centred / np.linalg.norm(centred, axis=1, keepdims=True),
        atol=1e-6,
    )


def test_a_name_that_needs_fitting_says_how():
    with pytest.raises(GaitError, match="train baselines/centred"):
        load("centred")


def test_a_method_that_embeds_works_in_a_gallery(people, tmp_path):
    for _ in range(2):
        assert run("index", people, "--model", "cgi", "--out", tmp_path / "g").exit_code == 0
    nearest = json.loads(run("search", tmp_path / "g", people / "002/view090-01", "--json").stdout)[
        "matches"
    ][0]
    assert (nearest["subject"], nearest["distance"]) == ("002", pytest.approx(0, abs=1e-3))


def test_an_own_distance_is_evaluated_but_never_indexed(people, tmp_path):
    result = run("eval", people, "--model", "city_block", "--json", "--report", tmp_path / "page.html")
    assert json.loads(result.stdout)["rank1"]["same_view"] == 100
    for command in ("index", "embed"):
        refusal = run(command, people, "--model", "city_block", "--out", tmp_path / "out")
        assert refusal.exit_code
        assert "distance of its own" in refusal.stderr
        assert not (tmp_path / "out").exists()
    with pytest.raises(GaitError, match="cannot be fused"):
        build(ModelConfig((Branch("plain_gei"), Branch("city_block"))))


@pytest.mark.parametrize(
    ("template", "channels", "from_frames"), [("geni", 1, False), ("gfi", 1, True), ("gei+cgi", 4, True)]
)
def test_a_2d_network_reads_the_models_template(template, channels, from_frames, tmp_path):
    save(build(ModelConfig((Branch("gei_cnn", {"width": 4}),), template=template)), tmp_path / "model")
    model, seen = load(tmp_path / "model", "cpu"), []
    model.networks[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model.describe_clips(CLIPS[:1])
    assert (model.needs_frames, seen[0].shape) == (from_frames, (1, channels, 64, 44))
    np.testing.assert_allclose(seen[0][0] * 255, model.image_of(CLIPS[0]), atol=1e-3)
