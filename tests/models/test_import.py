"""Other toolkits' checkpoints, against plain computations on the checkpoints' own tensors."""

import json
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from click.testing import CliRunner
from torch.nn.functional import batch_norm, conv2d, conv3d, leaky_relu, max_pool2d

import gaitembed
from gaitembed.cli import main
from gaitembed.models.file import BUNDLED
from gaitembed.simulation.datasets import synthesize
from gaitembed.walks.table import Clip, Walk

NOISE = np.random.default_rng(0).random((3, 5, 64, 44)) < np.random.default_rng(1).random((3, 1, 64, 44))
CLIPS = [Clip.from_frames(Walk(""), frames * np.uint8(255)) for frames in NOISE]
WIDTH, DIMENSIONS = 2, 6


class Checkpoint(dict):
    """Makes up each tensor when a computation first asks for it."""

    def weight(self, name, *shape):
        return self.setdefault(name, torch.randn(shape) / np.prod(shape[1:]) ** 0.5)

    def convolve(self, name, images, outputs, size=3, stride=1):
        kernel = self.weight(f"{name}.weight", outputs, images.shape[1], size, size)
        return conv2d(images, kernel, stride=stride, padding=size // 2)

    def normalise(self, name, images):
        self[f"{name}.num_batches_tracked"] = torch.tensor(7)
        keys = "running_mean", "running_var", "weight", "bias"
        values = (self.setdefault(f"{name}.{key}", torch.rand(images.shape[1]) + 0.1) for key in keys)
        return batch_norm(images, *values)

    def project(self, name, maps):
        """Feature maps and their numbers of strips -> (parts, dimensions)."""
        strips = [strip for features, count in maps for strip in features.chunk(count, 1)]
        pooled = torch.stack([strip.mean((1, 2)) + strip.amax((1, 2)) for strip in strips])
        return (pooled[:, None] @ self.weight(name, *pooled.shape, DIMENSIONS))[:, 0]


def gaitset(weights, frames):
    def layers(pattern, first, images, width, size=3):
        images = leaky_relu(weights.convolve(pattern.format(first), images, width, size), 0.01)
        return leaky_relu(weights.convolve(pattern.format(first + 1), images, width), 0.01)

    each, whole = "module.set_layer{}.forward_block.conv", "module.gl_layer{}.conv"
    first = max_pool2d(layers(each, 1, frames, WIDTH, 5), 2)
    second = max_pool2d(layers(each, 3, first, 2 * WIDTH), 2)
    third = layers(each, 5, second, 4 * WIDTH).amax(0)
    other = max_pool2d(layers(whole, 1, first.amax(0, True), 2 * WIDTH), 2) + second.amax(0)
    other = layers(whole, 3, other, 4 * WIDTH)[0] + third
    maps = [(features, count) for count in (1, 2, 4, 8, 16) for features in (third, other)]
    return weights.project("module.fc_bin.0", maps).reshape(1, -1)


def block(weights, name, images, width, stride):
    hidden = weights.normalise(f"{name}.bn1", weights.convolve(f"{name}.conv1", images, width, 3, stride))
    hidden = weights.normalise(f"{name}.bn2", weights.convolve(f"{name}.conv2", hidden.relu(), width))
    if width != images.shape[1]:
        images = weights.convolve(f"{name}.downsample.0", images, width, 1, stride)
        images = weights.normalise(f"{name}.downsample.1", images)
    return (hidden + images).relu()


def pseudo_3d_block(weights, name, images, width, stride):
    def spatial(part, images, stride):
        images = weights.convolve(f"{name}.{part}.forward_block.0", images, width, 3, stride)
        return weights.normalise(f"{name}.{part}.forward_block.1", images)

    def in_3d(convolution, norm, images, time, stride):
        kernel = weights.weight(f"{name}.{convolution}.weight", width, images.shape[1], time, 1, 1)
        volume = conv3d(images.transpose(0, 1), kernel, stride=(1, stride, stride), padding=(time // 2, 0, 0))
        return weights.normalise(f"{name}.{norm}", volume.transpose(0, 1))

    hidden = spatial("conv1", images, stride).relu()
    hidden = spatial("conv2", (hidden + in_3d("shortcut3d", "sbn", hidden, 3, 1)).relu(), 1)
    if width != images.shape[1]:
        images = in_3d("downsample.0", "downsample.1", images, 1, stride)
    return (hidden + images).relu()


def gaitbase(weights, frames):
    name = "Backbone.forward_block"
    images = weights.normalise(f"{name}.bn1", weights.convolve(f"{name}.conv1.conv", frames, WIDTH)).relu()
    for stage, stride in enumerate((1, 2, 2, 1)):
        images = block(weights, f"{name}.layer{stage + 1}.0", images, WIDTH << stage, stride)
    return weights.project("FCs.fc_bin", [(images.amax(0), 16)])


def deepgaitv2(weights, frames):
    images = weights.convolve("layer0.forward_block.0", frames, WIDTH)
    images = weights.normalise("layer0.forward_block.1", images).relu()
    images = block(weights, "layer1.forward_block.0", images, WIDTH, 1)
    for stage, index, stride in ((1, 0, 2), (1, 1, 1), (2, 0, 2), (2, 1, 1), (3, 0, 1)):
        images = pseudo_3d_block(weights, f"layer{stage + 1}.{index}", images, WIDTH << stage, stride)
    return weights.project("FCs.fc_bin", [(images.amax(0), 16)])


def checkpoint(network):
    """Its tensors, and the features (walks, parts, dimensions) that they give."""
    torch.manual_seed(0)
    weights = Checkpoint()
    features = torch.stack([network(weights, torch.from_numpy(walk[:, None]).float()) for walk in NOISE])
    return dict(weights), features


def save_as_opengait(weights, path):
    weights = weights | {"BNNecks.fc_bin": torch.zeros(16, DIMENSIONS, 3)}
    torch.save({"model": weights, "scheduler": {"milestones": Counter([5])}, "iteration": 9}, path)


def save_as_old_torch(weights, path):
    torch.save(weights, path, _use_new_zipfile_serialization=False)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("network", "write"),
    [
        (gaitbase, save_as_opengait),
        (deepgaitv2, save_as_opengait),
        (gaitset, save_as_old_torch),
        (gaitset, safetensors.torch.save_file),
    ],
)
def test_an_imported_model_has_the_checkpoints_features_and_distance(network, write):
    weights, features = checkpoint(network)
    write(weights, "theirs")
    assert run("import", "theirs", "--out", "ours").exit_code == 0
    model = gaitembed.load("ours", "cpu")
    assert (model.config.branches[0].backbone, model.preprocessing.alignment) == (
        network.__name__,
        "standard",
    )
    vectors = model.embed(CLIPS)
    np.testing.assert_allclose(vectors[:, :-1] / vectors[:, -1:], features.flatten(1), rtol=1e-3, atol=1e-5)
    expected = (features[:1] - features[1:]).norm(dim=2).mean(1)
    np.testing.assert_allclose(model.distance(vectors[:1], vectors[1:])[0], expected, rtol=1e-3)


def test_an_imported_model_is_scored_searched_and_trained_further():
    save_as_opengait(checkpoint(gaitbase)[0], "theirs")
    run("import", "theirs", "--out", "ours")
    synthesize(Path("people"), 3, views=[90], frames=20)
    assert json.loads(run("eval", "people", "--model", "ours", "--json").stdout)["people"] == 3

    assert run("index", "people", "--model", "ours", "--out", "g").exit_code == 0
    model, query = gaitembed.load("ours"), "people/002/view090-01"
    for match in json.loads(run("search", "g", query, "--json").stdout)["matches"]:
        own = model.distance(model.embed(query), model.embed(match["path"])).item()
        assert match["distance"] == pytest.approx(own, abs=1e-3)

    settings = ["model.start_from=ours", "train.steps=1"]
    assert (
        gaitembed.load(gaitembed.train("finetune", "people", "run", settings).model).identity
        != model.identity
    )


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def changed(name, tensor):
    return lambda weights, path: save_as_opengait(weights | {name: tensor}, path)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda weights, path: torch.save({"model": weights, "extra": Trap()}, path), "could run code"),
        (lambda weights, path: Path(path).write_bytes(pickle.dumps(Trap())), "could run code"),
        (lambda weights, path: Path(path).write_text("model_cfg: {}"), "no checkpoint"),
        (lambda weights, path: torch.save([1, 2], path), "does not hold"),
        (lambda weights, path: torch.save({"weight": torch.ones(2)}, path), "cannot be imported"),
        (changed("FCs.fc_bin", torch.zeros(31, 16, 6)), "differs at project"),
        (changed("smpl.weight", torch.zeros(3)), "differs at smpl"),
        (changed("FCs.fc_bin", torch.full((16, 16, 6), torch.nan)), "not finite"),
        (changed("FCs.fc_bin", torch.zeros(1).expand(16, 16, 10**9)), "over 2 GiB"),
    ],
)
def test_anything_else_is_refused_and_no_code_runs(write, cause):
    write(checkpoint(gaitbase)[0], "theirs")
    result = run("import", "theirs", "--out", "ours")
    assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr
    assert [path.name for path in Path().iterdir()] == ["theirs"]


def test_only_an_imported_model_is_replaced():
    safetensors.torch.save_file(checkpoint(gaitset)[0], "theirs")
    Path("other").write_bytes(Path("theirs").read_bytes())
    results = [run("import", "theirs", "--out", out).exit_code for out in ("ours", "ours", "theirs", "other")]
    assert results == [0, 0, 1, 1]
    Path("trained").write_bytes(BUNDLED.read_bytes())
    assert "not replaced" in run("import", "theirs", "--out", "trained").stderr
    assert "a gaitembed model already" in run("import", "ours", "--out", "again").stderr
