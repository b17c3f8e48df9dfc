"""What holds for every backbone, and for their fusion."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gaitembed import GaitError
from gaitembed.models import build, load, matcher, save, to_bytes
from gaitembed.models.config import Branch, ModelConfig, People
from gaitembed.models.fusion import windows
from gaitembed.models.linear import LinearEnergy
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk

NARROW = {"width": 8}
GEI, SEQUENCE = Branch("gei_cnn", NARROW), Branch("3d_cnn", NARROW, weight=3)
TRAINABLE = {
    "gei_cnn": (GEI,),
    "3d_cnn": (SEQUENCE,),
    "gei_linear": (Branch("gei_linear", {"dimensions": 256, "noise": 0}),),
    "no attention": tuple(replace(b, options=NARROW | {"attention": False}) for b in (GEI, SEQUENCE)),
    "fusion": (GEI, SEQUENCE),
}
BRANCHES = TRAINABLE | {"plain_gei": (Branch("plain_gei"),)}
every_model = pytest.mark.parametrize("kind", BRANCHES)


def make(kind, height=64, **settings):
    """With batch-norm statistics of its own, as after training: fresh ones would hide a fault."""
    torch.manual_seed(0)
    model = build(ModelConfig(BRANCHES[kind], Preprocessing("standard", height), **settings))
    for layer in model.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1
    with torch.no_grad():
        model(floats(clips([12] * 8, height)))
    return model.eval()


def clips(lengths, height=64):
    random = np.random.default_rng(0)
    shape = (height, height * 11 // 16)
    return [
        Clip.from_frames(
            Walk(f"walk{n}"), (random.random((length, *shape)) < random.random(shape)) * np.uint8(255)
        )
        for n, length in enumerate(lengths)
    ]


def floats(batch):
    return torch.from_numpy(np.stack([clip.frames for clip in batch])) / 255


def embed(model, batch):
    return model.describe_clips(batch).vectors


@every_model
@pytest.mark.parametrize("height", [64, 128])
def test_a_walk_of_any_length_becomes_one_unit_vector(kind, height):
    vectors = embed(make(kind, height), clips([5, 30, 31, 77], height))
    dimensions = height * height * 11 // 16 if kind == "plain_gei" else 256 * len(BRANCHES[kind])
    assert (vectors.shape, vectors.dtype) == ((4, dimensions), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert np.linalg.norm(np.diff(vectors, axis=0), axis=1).min() > 0.01


@every_model
def test_a_vector_does_not_depend_on_its_batch(kind):
    model, batch = make(kind), clips([9, 30, 200, 45, 61])
    alone = np.concatenate([embed(model, [clip]) for clip in batch])
    np.testing.assert_allclose(embed(model, batch), alone, atol=1e-5)
    np.testing.assert_allclose(embed(model, batch[::-1])[::-1], alone, atol=1e-5)


@every_model
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_vector_does_not_depend_on_its_device(kind):
    model, batch = make(kind), clips([9, 45])
    np.testing.assert_allclose(embed(model, batch), embed(model.cuda(), batch), atol=1e-4)


@every_model
def test_embedding_during_training_changes_nothing(kind):
    model, batch = make(kind), clips([20, 40])
    before, content = embed(model, batch), to_bytes(model)
    np.testing.assert_array_equal(embed(model.train(), batch), before)
    assert model.training
    assert to_bytes(model) == content


@every_model
@pytest.mark.parametrize("length", [11, 30, 76])
def test_forward_gives_the_vector_that_embed_gives(kind, length):
    model, batch = make(kind, mirror=True, windowed_energy=True), clips([length] * 2)
    np.testing.assert_allclose(model(floats(batch)).detach(), embed(model, batch), atol=1e-4)


def test_windows_are_the_fewest_that_cover_a_walk_and_evenly_spread():
    assert windows(torch.arange(5), 8).tolist() == [[0, 1, 2, 3, 4, 0, 1, 2]]
    for time in range(8, 200):
        starts = np.linspace(0, time - 8, -(-time // 8)).round()
        assert np.array_equal(windows(torch.arange(time), 8), starts[:, None] + np.arange(8))


@every_model
def test_a_file_describes_its_model_wholly(kind, tmp_path):
    people = (People("casia-b", ("001", "007")),)
    model = make(kind, 128, window=16, mirror=True, trained_on=people, recipe={"train": {"steps": 2}})
    save(model, tmp_path / "model.safetensors")
    opened, batch = load(tmp_path, "cpu"), clips([40], 128)
    assert opened.config == model.config
    assert to_bytes(opened) == to_bytes(model)
    np.testing.assert_allclose(embed(opened, batch), embed(model, batch), atol=1e-6)


@every_model
def test_mirror_gives_one_vector_for_both_directions(kind):
    (clip,) = clips([40])
    there, back = embed(make(kind, mirror=True), [clip, Clip.from_frames(clip.walk, clip.frames[..., ::-1])])
    np.testing.assert_allclose(there, back, atol=1e-5)


@pytest.mark.parametrize("kind", TRAINABLE)
def test_every_weight_learns(kind):
    model = make(kind).train()
    vectors = model(floats(clips([16] * 4)))
    (vectors[0] @ vectors[1]).backward()
    assert [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []


@pytest.mark.parametrize("kind", TRAINABLE)
def test_vectors_are_float32_under_autocast(kind):
    model = make(kind)
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        assert model(floats(clips([8, 8]))).dtype == torch.float32


def test_only_the_sequence_network_sees_the_order_of_frames():
    (clip,) = clips([30])
    forwards, backwards = embed(make("fusion"), [clip, Clip.from_frames(clip.walk, clip.frames[::-1])])
    np.testing.assert_allclose(forwards[:256], backwards[:256], atol=1e-5)
    assert np.linalg.norm(forwards[256:] - backwards[256:]) > 0.01


def test_a_weight_is_a_networks_share_of_the_squared_distance():
    model, batch = make("fusion"), clips([30, 30])
    gei, sequence = (torch.dist(*part).item() ** 2 for part in model.embed_branches(batch))
    assert np.sum(np.diff(embed(model, batch), axis=0) ** 2) == pytest.approx(
        (gei + 3 * sequence) / 4, abs=1e-5
    )


def test_an_energy_image_needs_a_network_that_reads_one():
    (clip,) = clips([30])
    energy = replace(clip, frames=None)
    assert embed(make("fusion"), [energy])[0, :256] == pytest.approx(
        embed(make("fusion"), [clip])[0, :256] * 2, abs=1e-5
    )
    with pytest.raises(GaitError, match="is an energy image"):
        embed(make("3d_cnn"), [energy])


def test_walks_are_embedded_as_they_are_read(monkeypatch):
    monkeypatch.setattr(matcher, "_FRAMES_FOR_A_CORE", 60 / torch.get_num_threads())
    model, events = make("gei_cnn"), []
    model.networks[0].register_forward_hook(lambda *_: events.append("embedded"))
    embed(model, (events.append("read") or clip for clip in clips([30] * 6)))
    assert events == ["read", "read", "embedded"] * 3


def test_the_linear_map_ignores_mirroring_and_is_noisy_only_while_it_trains():
    network, energy = LinearEnergy(64), torch.rand(4, 1, 64, 44)
    assert not torch.allclose(network(energy), network(energy))
    assert torch.equal(network.eval()(energy), network(energy.flip(-1)))
