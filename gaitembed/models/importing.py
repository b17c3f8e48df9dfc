"""Checkpoints of OpenGait and GaitSet as models. Only their tensors are read, so no code in them runs."""

import hashlib
import pickle
import re
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from gaitembed.errors import GaitError
from gaitembed.models import old_torch
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.models.file import LARGEST_FILE, SIGNATURE
from gaitembed.models.matcher import Matcher
from gaitembed.models.registry import build
from gaitembed.walks.preprocessing import Preprocessing

type Weights = dict[str, Tensor]

IMPORTED = SIGNATURE + rb'.*\\"recipe\\": \{\\"imported\\"'
"""The start of an imported model's file, which can be made again at once, unlike a trained one."""

_SUPPORTED = "Give a checkpoint of OpenGait's GaitBase or DeepGaitV2-P3D, or GaitSet's own encoder."
# Their names without `module.` and `forward_block.`, and ours.
_GAITSET_LAYERS = {
    **{f"set_layer{n + 1}.conv.weight": f"frame_path.{n // 2}.{n % 2 * 2}.weight" for n in range(6)},
    **{f"gl_layer{n + 1}.conv.weight": f"set_path.{n // 2}.{n % 2 * 2}.weight" for n in range(4)},
    "fc_bin.0": "project",
}
_OPENGAIT_STEM = {"conv1.conv": "0.0", "bn1": "0.1", "layer0.0": "0.0", "layer0.1": "0.1"}
_OPENGAIT_BLOCK = {
    **{"conv1": "first.0", "bn1": "first.1", "conv1.0": "first.0", "conv1.1": "first.1"},
    **{"conv2": "second.0", "bn2": "second.1", "conv2.0": "second.0", "conv2.1": "second.1"},
    **{"shortcut3d": "temporal.0", "sbn": "temporal.1"},
    **{"downsample.0": "shortcut.0", "downsample.1": "shortcut.1"},
}
_BLOCK = re.compile(r"layer([1-4])\.(\d{1,3})\.(.+)\.(\w+)")


def import_checkpoint(path: Path, preprocessing: Preprocessing) -> Matcher:
    """Converts a checkpoint. The architecture and its sizes follow from the tensors' names and shapes.

    Args:
        path: A file from `torch.save`, or the same tensors as safetensors.
        preprocessing: What the network was trained with, which a checkpoint does not record.

    Returns:
        A GaitBase, DeepGaitV2 or GaitSet model on the CPU. It does not know whom it was trained on.

    Raises:
        GaitError: The file is no checkpoint, holds code, or is of another architecture.
    """
    theirs = _read(path)
    try:
        branch, weights = _gaitset(theirs) if "fc_bin.0" in theirs else _opengait(theirs)
    except (KeyError, IndexError) as error:
        raise GaitError(f"{path} holds a network that cannot be imported. {_SUPPORTED}") from error
    with path.open("rb") as file:
        origin = {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    config = ModelConfig((branch,), preprocessing, recipe={"imported": origin})
    weights = {f"networks.0.{name}": tensor for name, tensor in weights.items()}
    with torch.device("meta"):  # nothing is allocated for sizes that turn out to be wrong
        expected = {name: tensor.shape for name, tensor in build(config).state_dict().items()}
    found = {name: tensor.shape for name, tensor in weights.items()}
    if odd := min((name for name, _ in expected.items() ^ found.items()), default=None):
        raise GaitError(
            f"{path} resembles {branch.backbone}, but is another network: it differs at "
            f"{odd.removeprefix('networks.0.')}. {_SUPPORTED}"
        )
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise GaitError(f"{path} holds weights that are not finite. Give an earlier checkpoint.")
    with torch.random.fork_rng(devices=[]):
        model = build(config, path.name)
    model.load_state_dict(weights)
    return model.eval()


def _read(path: Path) -> Weights:
    """The network's tensors, without the wrappers' prefixes."""
    too_large = GaitError(
        f"{path} holds over 2 GiB, the limit for a model. Save the network's weights alone."
    )
    if not path.is_file():
        raise GaitError(f"{path} is not a file. {_SUPPORTED}")
    if path.stat().st_size > LARGEST_FILE:
        raise too_large
    with path.open("rb") as file:
        if re.match(SIGNATURE, start := file.read(64), re.DOTALL):
            raise GaitError(f"{path} is a gaitembed model already. Give it to --model as it is.")
        is_safetensors = start[8:10] == b'{"'
        file.seek(0)
        saved: Any
        try:
            with warnings.catch_warnings(action="ignore"):  # about the pickle protocol
                if is_safetensors:
                    saved = safetensors.torch.load(file.read())
                elif start.startswith(pickle.PROTO) and old_torch.MAGIC in start:
                    saved = old_torch.load(file.read())
                else:
                    saved = torch.load(file, "cpu", weights_only=True)
        except Exception as error:  # a damaged pickle can raise anything
            raise GaitError(
                f"{path} is no checkpoint, is damaged, or holds more than tensors and so could run code. "
                f"{_SUPPORTED}"
            ) from error
    saved = saved.get("model", saved) if isinstance(saved, dict) else saved
    if not isinstance(saved, dict) or not all(isinstance(tensor, Tensor) for tensor in saved.values()):
        raise GaitError(f"{path} does not hold a network's weights. {_SUPPORTED}")
    if sum(tensor.numel() for tensor in saved.values()) > LARGEST_FILE // 4:
        raise too_large
    return {re.sub(r"\b(module|Backbone|forward_block)\.", "", str(key)): saved[key] for key in saved}


def _gaitset(theirs: Weights) -> tuple[Branch, Weights]:
    ours = {_GAITSET_LAYERS.get(name, name): tensor for name, tensor in theirs.items()}
    options = {"width": ours["frame_path.0.0.weight"].shape[0], "dimensions": ours["project"].shape[2]}
    return Branch("gaitset", options), ours


def _opengait(theirs: Weights) -> tuple[Branch, Weights]:
    """The classifier, `BNNecks`, serves training alone and is left out."""
    blocks = sorted({(int(match[1]), int(match[2])) for match in map(_BLOCK.fullmatch, theirs) if match})
    ours = {}
    for name, tensor in theirs.items():
        layer, _, kind = name.rpartition(".")
        if match := _BLOCK.fullmatch(name):
            place = 2 + blocks.index((int(match[1]), int(match[2])))
            name = f"trunk.{place}.{_OPENGAIT_BLOCK.get(match[3], match[3])}.{kind}"
        elif layer in _OPENGAIT_STEM:
            name = f"trunk.{_OPENGAIT_STEM[layer]}.{kind}"
        if not name.startswith("BNNecks."):
            ours[name] = tensor.squeeze(4) if tensor.ndim == 5 else tensor
    ours["project"] = ours.pop("FCs.fc_bin")
    options = {"width": ours["trunk.0.0.weight"].shape[0], "dimensions": ours["project"].shape[2]}
    if any(".temporal." in name for name in ours):
        return Branch("deepgaitv2", options | {"depth": sum(stage == 2 for stage, _ in blocks)}), ours
    return Branch("gaitbase", options), ours
