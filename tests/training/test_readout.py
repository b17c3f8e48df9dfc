import numpy as np
import pytest
import torch

from gaitembed import GaitError, load, train
from gaitembed.training.readout import discriminants, scatter_of

SMALL_3D = """
[data]
protocol = "all"
[model]
mirror = true
window = 12
[model.networks.3d_cnn]
width = 4
[batch]
people = 4
[train]
steps = 2
[validation]
share = 0
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL_3D)
    return tmp_path / "small.toml"


def test_the_scatter_is_the_covariance_within_and_between_people():
    walks = np.random.default_rng(0).normal(size=(70, 3, 4)) + 100
    scatter = scatter_of(torch.from_numpy(walks))
    np.testing.assert_allclose(scatter.within, np.mean([np.cov(own.T) for own in walks], 0))
    np.testing.assert_allclose(scatter.between, np.cov(walks.mean(1).T))
    np.testing.assert_allclose(scatter.mean, walks.mean((0, 1)))


def test_the_first_discriminant_cancels_what_varies_within_a_person():
    random = np.random.default_rng(0)
    person, camera = random.normal(size=(200, 1)), random.normal(0, 5, (200, 4))
    walks = np.stack([person + camera, camera, random.normal(size=(200, 4))], -1)
    (direction,) = discriminants(scatter_of(torch.from_numpy(walks)), 1).numpy()
    np.testing.assert_allclose(direction / direction[0], [1, -1, 0], atol=0.02)
    assert (walks @ direction).var() == pytest.approx(1, abs=0.02)


def test_a_readout_is_saved_tells_its_people_apart_and_can_be_trained_on(recipe, store):
    clips = [store.clip(walk) for walk in store.table.walks]

    def own_person_is_nearest(run):
        vectors = load(run.model).embed(clips)
        nearest = (vectors @ vectors.T - 2 * np.eye(len(clips))).argmax(1)
        return vectors.shape[1], np.mean(nearest // 4 == np.arange(len(clips)) // 4)

    _, plain = own_person_is_nearest(train(recipe, store.path, "plain"))
    dimensions, read_out = own_person_is_nearest(train(recipe, store.path, "read", ["train.readout=12"]))
    assert dimensions == 12 and read_out > plain + 0.15

    more = ['model.start_from=["read"]', "train.steps=2"]
    assert own_person_is_nearest(train("finetune", store.path, "more", more))[1] > plain + 0.15


def test_a_readout_that_cannot_be_fitted_is_refused_before_any_step(recipe, store, train_tiny, tmp_path):
    with pytest.raises(GaitError, match="more than 16 training people"):
        train(recipe, store.path, "run", ["train.readout=16"])
    assert not (tmp_path / "run" / "metrics.jsonl").exists()
    with pytest.raises(GaitError, match="only network is 3d_cnn"):
        train_tiny("train.readout=4")
