"""The paths that need a GPU, each against the CPU's answer."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import gaitembed
from gaitembed.data.store import write_store
from gaitembed.gallery.index import faiss_has_gpu
from gaitembed.models import build
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation import Population, population_clips
from gaitembed.training import batches
from gaitembed.training.settings import BatchSettings, Settings
from gaitembed.walks.preprocessing import Preprocessing

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

RECIPE = """
model = { networks = { gei_cnn.width = 4, 3d_cnn.width = 4 }, window = 8 }
batch = { people = 4, walks = 3 }
augment = { flip = 0, erase = 0, aspect_per_person = 0 }
train = { steps = 80, log_every = 10, learning_rate = 0.005 }
validation = { share = 0.25, every = 40 }
losses.ArcFaceLoss.weight = 0.01
"""
EXACT = ["train.steps=1", "train.precision=float32"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    clips = population_clips(Population(people=16, walks=4, frames=20), Preprocessing())
    return write_store(clips, tmp_path_factory.mktemp("gpu") / "store", Preprocessing(), "simulated")


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.toml").write_text(RECIPE)


def losses_in(folder):
    return [json.loads(line)["loss"] for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_embedding_equals_the_cpus(store):
    cpu, gpu = (gaitembed.load(device=device).embed(store.path) for device in ("cpu", "cuda"))
    assert np.linalg.norm(cpu - gpu, axis=1).max() < 1e-3


@pytest.mark.parametrize("share", [0.5, 0], ids=["store on the GPU", "store on the host"])
def test_batches_equal_the_cpus(store, monkeypatch, share):
    monkeypatch.setattr(batches, "_SHARE_OF_SPARE_GPU_MEMORY", share)
    model = build(ModelConfig((Branch("gei_cnn"), Branch("3d_cnn")), window=8))
    rows, settings = list(np.arange(64).reshape(16, 4)), Settings(batch=BatchSettings(4, 3))
    cpu, gpu = (batches.Batches(store, rows, model.to(device), settings) for device in ("cpu", "cuda"))
    gpu.use_spare_gpu_memory()
    assert gpu.frames.is_cuda == bool(share)
    for here, there in zip(cpu.stream(range(4)), gpu.stream(range(4)), strict=True):
        torch.testing.assert_close(there[:3], here[:3], check_device=False)


def test_the_first_loss_equals_the_cpus(store):
    cpu, gpu = (gaitembed.train("tiny.toml", store.path, name, EXACT, name) for name in ("cpu", "cuda"))
    assert losses_in(gpu.folder) == pytest.approx(losses_in(cpu.folder), rel=0.01)


@pytest.mark.parametrize("override", ["train.optimizer=adamw", "train.optimizer=muon", "train.compile=true"])
def test_the_loss_falls_and_the_model_opens_on_a_cpu(store, override):
    run = gaitembed.train("tiny.toml", store.path, overrides=[override], device="cuda")
    losses = losses_in(run.folder)
    assert losses[-1] < 0.8 * losses[0]
    assert gaitembed.load(run.model, "cpu").embed(store.path).shape == (64, 512)


def test_two_gpus_normalise_the_batch_as_one_does(store, tmp_path):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    one = gaitembed.train("tiny.toml", store.path, "one", EXACT, "cuda")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    train = ["-m", "gaitembed", "train", "tiny.toml", "--data", store.path, "--out", "two"]
    subprocess.run(
        [*torchrun, *train, *(f"--set={override}" for override in EXACT)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=600,
    )
    assert losses_in(tmp_path / "two") == pytest.approx(losses_in(one.folder), rel=0.01)
    statistics = (dict(gaitembed.load(out, "cpu").named_buffers()) for out in ("one", "two"))
    torch.testing.assert_close(*statistics, rtol=0.01, atol=1e-3)


def test_faiss_gpu_finds_what_the_cpu_finds(store):
    if not faiss_has_gpu():
        pytest.skip("needs faiss-gpu in place of faiss-cpu")
    with gaitembed.Gallery("people.gallery", device="cpu") as gallery:
        gallery.add(store.table.select(lambda walk: walk.row % 4 > 0))
    queries, found = [store.clip(walk).frames for walk in store.table.walks[::4]], []
    for device in ("cpu", "cuda"):
        with gaitembed.Gallery("people.gallery", device=device) as gallery:
            found.append([gallery.search(query, k=1)[0].matches[0] for query in queries])
    for here, there in zip(*found, strict=True):
        assert (there.subject, there.distance) == (here.subject, pytest.approx(here.distance, abs=1e-3))
