"""Opening model files, sound and unsound."""

import hashlib
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors import safe_open

from gaitembed import GaitError, load, register_backbone
from gaitembed.models import build, from_bytes, registry, save, to_bytes
from gaitembed.models.config import Branch, ModelConfig, People, checksum
from gaitembed.walks.preprocessing import Preprocessing


@pytest.fixture
def file(tmp_path):
    save(build(ModelConfig((Branch("gei_cnn", {"width": 8}),))), tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(file, change):
    with safe_open(file, "pt") as opened:
        ((key, text),) = opened.metadata().items()
    description = json.loads(text)
    change(description)
    tensors = safetensors.torch.load(file.read_bytes())
    description["sha256"] = checksum(description["config"], tensors)
    file.write_bytes(safetensors.torch.save(tensors, {key: json.dumps(description)}))


def set_branch(**fields):
    return lambda description: description["config"]["branches"][0].update(fields)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (set_branch(backbone="3d_cnn"), "do not fit"),
        (set_branch(options={"width": 16}), "do not fit"),
        (set_branch(options={"width": 8, "attention": False}), "do not fit"),
        (set_branch(options={"widht": 8}), "cannot be built"),
        (lambda description: description["config"]["preprocessing"].update(height=128), "do not fit"),
        (lambda description: description["config"].update(mirror="perhaps"), "damaged"),
        (lambda description: description["config"].update(calibration={"ratio": float("nan")}), "damaged"),
        (lambda description: description.update(version=999), "newer"),
    ],
)
def test_weights_are_never_paired_with_another_config(file, change, cause):
    rewrite(file, change)
    with pytest.raises(GaitError, match=cause):
        load(file)


@pytest.mark.parametrize("share", [0, 0.001, 0.9])
def test_a_file_cut_short_is_named(file, share):
    content = file.read_bytes()
    file.write_bytes(content[: int(share * len(content))])
    with pytest.raises(GaitError, match=r"model\.safetensors .* cut short"):
        load(file)


def test_other_weights_are_refused(file):
    file.write_bytes(safetensors.torch.save({"weight": torch.ones(2)}))
    with pytest.raises(GaitError, match="not a gaitembed model"):
        load(file)


def test_a_file_cannot_cause_an_import(file, tmp_path, monkeypatch):
    (tmp_path / "named_by_file.py").write_text("Net = None")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(file, set_branch(backbone="named_by_file.Net"))
    with pytest.raises(GaitError, match="--plugin"):
        load(file)
    assert "named_by_file" not in sys.modules


def test_a_users_backbone_opens_once_it_is_registered(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_BACKBONES", {})

    @register_backbone("linear", takes="energy")
    def linear(height, size):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(height * 44, size))

    model = build(ModelConfig((Branch("linear", {"size": 7}),)))
    save(model, tmp_path / "mine")
    frames = torch.rand(2, 8, 64, 44)
    assert torch.equal(load(tmp_path / "mine", "cpu")(frames), model(frames))


def test_half_precision_halves_the_file_and_keeps_the_vectors(tmp_path):
    torch.manual_seed(0)
    model = build(ModelConfig((Branch("gei_cnn", {"width": 8}),), half=True)).eval()
    save(model, tmp_path / "half")
    assert (tmp_path / "half").stat().st_size < 0.6 * sum(p.nbytes for p in model.parameters())
    frames = torch.rand(2, 8, 64, 44)
    np.testing.assert_allclose(
        load(tmp_path / "half", "cpu")(frames).detach(), model(frames).detach(), atol=2e-3
    )


def test_opening_a_model_leaves_the_seed_alone(file):
    state = torch.get_rng_state()
    load(file)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_flipped_bit_anywhere_is_found(file):
    model = load(file)
    content = to_bytes(model, replace(model.config, calibration={"ratio": 0.75}))
    header_end = 8 + int.from_bytes(content[:8], "little")
    for place in (content.index(b"0.75") + 3, header_end, len(content) // 2, len(content) - 1):
        damaged = bytearray(content)
        damaged[place] ^= 1
        with pytest.raises(GaitError, match="checksum"):
            from_bytes(bytes(damaged), "damaged")


def test_a_file_of_format_1_opens_as_the_same_model(file):
    def as_released(description):
        description["version"] = 1
        description["config"]["pushed_apart"] = 1.25
        del description["config"]["calibration"], description["config"]["template"]

    identity = load(file).identity
    rewrite(file, as_released)
    assert load(file).identity == identity
    assert load(file).file_digest == hashlib.sha256(file.read_bytes()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"calibration": {"ratio": 0.7}}, True),
        ({"trained_on": (People("folders", ("Jos\udce9",), ("0123456789abcdef",)),)}, True),
        ({"recipe": {"train": {"seed": 1}}}, True),
        ({"preprocessing": Preprocessing(frame_rate=25)}, True),
        ({"preprocessing": Preprocessing("standard")}, False),
        ({"mirror": True}, False),
        ({"half": True}, False),
    ],
)
def test_the_identity_follows_only_what_shapes_the_vectors(file, change, same):
    model = load(file)
    before, model.config = model.identity, replace(model.config, **change)
    reopened = from_bytes(to_bytes(model), "changed")
    assert (reopened.config, reopened.identity) == (model.config, model.identity)
    assert (model.identity == before) == same


def test_the_identity_of_a_model_never_changes():
    """Files of vectors hold it."""
    assert load("gei").identity == "301915b20b2d9919"
