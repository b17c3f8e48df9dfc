"""The ONNX graph under ONNX Runtime, and the script that the docs show."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import gaitembed
from gaitembed.cli import main
from gaitembed.models import build, registry, save
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.models.exporting import to_onnx
from gaitembed.simulation import walk_masks
from gaitembed.walks.table import Clip, Walk

onnxruntime = pytest.importorskip("onnxruntime")
PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"


def export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model with windows and a mirror image, as the bundled one has, and its graph."""
    folder = tmp_path_factory.mktemp("export")
    torch.manual_seed(0)
    branches = Branch("3d_cnn", {"width": 4}), Branch("gei_linear", weight=0.3)
    model = build(ModelConfig(branches, window=12, mirror=True, windowed_energy=True))
    model(torch.rand(4, 12, 64, 44))  # batch norm gets statistics of its own
    save(model, folder / "model.safetensors")
    result = export("--model", folder, "--out", folder / "gait.onnx")
    assert (result.exit_code, result.stdout) == (0, "")
    return folder


def assert_same_vectors(content, model):
    session, random = onnxruntime.InferenceSession(content), np.random.default_rng(0)
    assert session.get_modelmeta().custom_metadata_map["identity"] == model.identity
    for time in (1, 10, 12, 13, 43, 75):
        frames = (random.random((time, 64, 44)) < random.random((64, 44))) * np.uint8(255)
        (vector,) = session.run(None, {"frames": frames})
        np.testing.assert_allclose(vector, model.embed([Clip.from_frames(Walk(""), frames)])[0], atol=1e-5)


def test_the_graph_gives_embeds_vector_for_a_walk_of_any_length(folder):
    content = (folder / "gait.onnx").read_bytes()
    assert_same_vectors(content, gaitembed.load(folder, "cpu"))
    assert str(Path(gaitembed.__file__).parent).encode() not in content


def test_a_peer_is_exported_too():
    model = build(ModelConfig((Branch("gaitset", {"width": 2, "dimensions": 4}),)))
    assert_same_vectors(to_onnx(model), model)


def test_the_documented_script_gives_that_vector_without_torch(folder):
    masks = walk_masks(1, 0, 0, 60, frames=40)
    np.save(folder / "masks.npy", masks)
    script = re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    script += "\nimport sys\nassert 'torch' not in sys.modules\nnp.save('vector.npy', vector)"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    np.testing.assert_allclose(
        np.load(folder / "vector.npy"), gaitembed.load(folder).embed(masks)[0], atol=1e-5
    )


def test_only_a_graph_is_replaced_and_only_a_network_is_exported(folder):
    assert "not replaced" in export("--model", "gei", "--out", folder / "model.safetensors").stderr
    assert "not a network" in export("--model", "geni", "--out", folder / "gait.onnx").stderr
    assert "distance of its own" in export("--model", "humanid", "--out", folder / "gait.onnx").stderr


def test_a_graph_that_would_fit_one_length_alone_is_refused(monkeypatch):
    monkeypatch.setattr(registry, "_BACKBONES", {})

    @gaitembed.register_backbone("fixed", takes="frames")
    class Fixed(torch.nn.Module):
        def __init__(self, height):
            super().__init__()

        def forward(self, frames):
            return frames.mean(1).view(len(frames), -1)

    with pytest.raises(gaitembed.GaitError, match="any length"):
        to_onnx(build(ModelConfig((Branch("fixed"),))))
