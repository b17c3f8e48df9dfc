"""Embedding inside someone else's program: their precision settings, their threads, their training."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from gaitembed import GaitError, hardware, load
from gaitembed.models import build, from_bytes, to_bytes
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation import walk_masks
from gaitembed.walks.table import Clip, Walk

NOISE = np.random.default_rng(0).integers(0, 256, (9, 12, 64, 44), np.uint8)
CLIPS = [Clip.from_frames(Walk(""), frames) for frames in NOISE]


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("GAITEMBED_PRECISION", "float32")
    torch.manual_seed(0)
    branches = Branch("3d_cnn", {"width": 4}), Branch("gei_cnn", {"width": 4})
    return build(ModelConfig(branches, window=8)).eval()


@contextmanager
def setting(read, write, value):
    before = read()
    write(value)
    try:
        yield
        assert read() == value
    finally:
        write(before)


def attribute(owner, name, value):
    return setting(lambda: getattr(owner, name), lambda new: setattr(owner, name, new), value)


@pytest.mark.parametrize(
    "choice",
    [
        lambda: torch.autocast("cpu", torch.bfloat16),
        torch.inference_mode,
        lambda: attribute(torch.backends, "fp32_precision", "tf32"),
        lambda: attribute(torch.backends.mkldnn.conv, "fp32_precision", "bf16"),
        lambda: setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"),
        lambda: setting(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
    ],
)
def test_the_callers_precision_is_set_aside_and_given_back(model, choice):
    seen, backend = set(), torch.backends.mkldnn
    expected, inherited = model.embed(CLIPS[:2]), backend.conv.fp32_precision
    model.networks[0].register_forward_hook(
        lambda *_: seen.update([backend.conv.fp32_precision, backend.matmul.fp32_precision])
    )
    with choice():
        np.testing.assert_array_equal(model.eval().embed(CLIPS[:2]), expected)
    assert seen == {"ieee"}
    assert backend.conv.fp32_precision == inherited


def test_a_model_opened_under_inference_mode_works_outside_it(model):
    with torch.inference_mode():
        opened = from_bytes(to_bytes(model), "opened", "cpu")
    np.testing.assert_allclose(opened.embed(CLIPS[:2]), model.embed(CLIPS[:2]), atol=1e-6)


def test_the_precision_is_given_back_only_when_the_last_thread_leaves():
    first, second = (hardware.full_precision(torch.device("cuda")) for _ in range(2))
    convolutions = torch.backends.cudnn.conv
    assert convolutions.fp32_precision == "tf32"
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert convolutions.fp32_precision == "ieee"
    second.__exit__(None, None, None)
    assert (convolutions.fp32_precision, torch.backends.cudnn.allow_tf32) == ("tf32", True)


def test_threads_share_one_model_and_keep_their_cores(model):
    expected = np.concatenate([model.embed([clip]) for clip in CLIPS])
    with setting(torch.get_num_threads, torch.set_num_threads, 2), ThreadPoolExecutor(3) as threads:
        for vectors in threads.map(model.train().embed, [CLIPS] * 4):
            np.testing.assert_allclose(vectors, expected, atol=1e-5)
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == 2
    assert all(module.training for module in model.modules())


def test_the_vectors_follow_the_weights_as_they_change(model):
    model.embed(CLIPS[:1])
    with torch.no_grad():
        model.networks[1].head.project[3].weight.neg_()
    frames = torch.from_numpy(NOISE[:2])
    np.testing.assert_allclose(model.embed(CLIPS[:2]), model(frames).detach(), atol=1e-5)

    optimizer = torch.optim.AdamW(model.parameters(), 0.1, fused=True)
    model.train()(frames)[0, 0].backward()
    optimizer.step()
    np.testing.assert_allclose(model.eval().embed(CLIPS[:2]), model(frames).detach(), atol=1e-5)


def test_bfloat16_is_the_default_only_on_a_cpu_that_has_it_and_moves_a_vector_little(monkeypatch):
    model, walk = load(device="cpu"), walk_masks(1, 0, 0, 60, frames=30)

    def vector(precision, native):
        monkeypatch.setenv("GAITEMBED_PRECISION", precision)
        monkeypatch.setattr(hardware, "training_dtype", lambda device: native)
        return model.embed(walk)

    exact = vector("auto", torch.float32)
    assert 1e-4 < np.linalg.norm(vector("auto", torch.bfloat16) - exact) < 0.02
    np.testing.assert_array_equal(vector("float32", torch.bfloat16), exact)
    with pytest.raises(GaitError, match="auto, float32 or bfloat16"):
        vector("half", torch.float32)


def test_a_peer_takes_bfloat16_only_when_asked(monkeypatch):
    peer = build(ModelConfig((Branch("gaitbase", {"width": 2}),)))
    monkeypatch.setattr(hardware, "training_dtype", lambda device: torch.bfloat16)
    vectors = {}
    for precision in ("auto", "float32", "bfloat16"):
        monkeypatch.setenv("GAITEMBED_PRECISION", precision)
        vectors[precision] = peer.embed(CLIPS[:1])
    np.testing.assert_array_equal(vectors["auto"], vectors["float32"])
    assert 0 < np.linalg.norm(vectors["bfloat16"] - vectors["float32"]) < 0.05
