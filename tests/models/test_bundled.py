import numpy as np
import pytest
import torch

import gaitembed
from gaitembed.data.sources import open_source
from gaitembed.models.file import BUNDLED
from gaitembed.simulation import walk_masks
from gaitembed.training.recipe import read_recipe
from gaitembed.walks.table import Clip, Walk, energy_of


@pytest.fixture(scope="module")
def model():
    return gaitembed.load(device="cpu")


def test_it_is_a_small_fusion_that_met_only_simulated_people(model):
    assert BUNDLED.stat().st_size <= 15_000_000
    assert [people.layout for people in model.config.trained_on] == ["simulated"]
    assert gaitembed.load("bundled").config == model.config
    parts = "bundled_3dcnn", "bundled_gei", "bundled_linear"
    networks = [read_recipe(part).settings.model.networks for part in parts]
    networks[0]["3d_cnn"]["readout"] = read_recipe(parts[0]).settings.train.readout
    assert [{branch.backbone: branch.options} for branch in model.config.branches] == networks


def test_a_walk_is_nearest_to_itself_mirrored_halved_or_cut(model):
    walks = [walk_masks(1, person, 0, 60, frames=60) for person in range(5)]
    whole = model.embed(walks)
    for change in (lambda m: m[:, :, ::-1], lambda m: m[::2], lambda m: m[10:37]):
        assert (model.embed([change(masks) for masks in walks]) @ whole.T).argmax(1).tolist() == [*range(5)]


def test_too_short_a_walk_is_refused_with_the_reason(model):
    with pytest.raises(gaitembed.GaitError, match="10"):
        model.embed([walk_masks(1, 0, 0, 90, frames=6)])


def test_its_energy_network_sees_each_window(model):
    frames = np.random.default_rng(0).integers(0, 256, (60, 64, 44), np.uint8)
    frames[30:, :32] = 0
    halves = [Clip(Walk(""), energy_of(half)) for half in (frames[:30], frames[30:])]
    expected = model.embed_branches(halves)[1].sum(0)
    actual = model.embed_branches([Clip.from_frames(Walk(""), frames)])[1][0]
    assert torch.cosine_similarity(expected, actual, 0) > 0.99


def test_it_recognises_real_people_far_better_than_plain_gei(model, casia_a):
    rank1 = gaitembed.evaluate(model, open_source(casia_a)).to_dict()["rank1"]
    assert rank1["same_view"] >= 97
    assert rank1["cross_view"] >= 60
