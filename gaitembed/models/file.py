"""The model file: safetensors, with the format version, the whole config and a checksum in its metadata."""

import hashlib
import json
import os
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from gaitembed.baselines import METHODS
from gaitembed.errors import GaitError
from gaitembed.files import write_file
from gaitembed.hardware import pick_device
from gaitembed.models.config import Branch, ModelConfig, checksum
from gaitembed.models.matcher import Matcher
from gaitembed.models.registry import build, ready_names

FORMAT_VERSION = 2
"""Version 1 has no checksum, calibration or fingerprints."""
MODEL_FILE = "model.safetensors"
BUNDLED = Path(__file__).with_name("bundled.safetensors")
LARGEST_FILE = 2**31
SIGNATURE = rb'.{8}\{"__metadata__":\{"gaitembed\.model"'
_KEY = "gaitembed.model"


def load(model: str | os.PathLike[str] | None = None, device: str | torch.device | None = None) -> Matcher:
    """Opens a model.

    Args:
        model: A model file, a run's folder, or the name of a method that learns nothing, such as "gei".
            The default is the bundled model.
        device: "cpu", "cuda" or "cuda:N". The default is CUDA when present.

    Returns:
        The model in evaluation mode. All but the pair networks and some classical methods are an `Embedder`.

    Raises:
        GaitError: There is no such model, or its file is damaged or from a newer version.

    Example:
        >>> vectors = gaitembed.load("runs/finetune", device="cpu").embed("people/")
    """
    if isinstance(model, str) and model in ready_names():
        backbone = "plain_gei" if model == "gei" else model  # the name under which galleries hold it
        return build(ModelConfig((Branch(backbone),)), model).to(pick_device(device)).eval()
    path = model_path(model)
    if path.stat().st_size > LARGEST_FILE:
        raise GaitError(f"{path} is over 2 GiB, the limit for a model file. Check the path.")
    return from_bytes(path.read_bytes(), "bundled" if path is BUNDLED else str(path), device)


def model_path(model: str | os.PathLike[str] | None) -> Path:
    """The file that `load` reads."""
    if model is None or (model == "bundled" and not Path("bundled").exists()):
        return BUNDLED
    path = Path(model, MODEL_FILE) if Path(model).is_dir() else Path(model)
    if path.is_file():
        return path
    if model in METHODS:
        raise GaitError(
            f"{model} must first be fitted to training people. Run "
            f"`gaitembed train baselines/{model} --data SOURCE`, and then give --model runs/{model}."
        )
    raise GaitError(
        f"no model at {path}. Give a model file, the folder of a finished run, or bundled, "
        f"{', '.join(ready_names())}. A peer is first trained, as in `gaitembed train peers/gaitbase "
        "--data SOURCE`, or converted with `gaitembed import`."
    )


def save(model: Matcher, path: Path) -> None:
    write_file(path, to_bytes(model))


def to_bytes(model: Matcher, config: ModelConfig | None = None) -> bytes:
    """The same model always gives the same bytes. `config` replaces what the file says about it."""
    config = config or model.config
    fields, tensors = config.to_dict(), model.stored_tensors(config.half)
    description = {"version": FORMAT_VERSION, "config": fields, "sha256": checksum(fields, tensors)}
    # One key, because safetensors writes several in any order.
    return safetensors.torch.save(tensors, {_KEY: json.dumps(description, sort_keys=True)})


def from_bytes(content: bytes, name: str, device: str | torch.device | None = None) -> Matcher:
    """The model in a file's content. `name` is what messages call it."""
    try:
        tensors = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        description = json.loads(header["__metadata__"][_KEY])
        if description["version"] > FORMAT_VERSION:
            raise GaitError(f"{name} was written by a newer gaitembed. Upgrade to open it.")
        if description["version"] != 1 and description["sha256"] != checksum(description["config"], tensors):
            raise GaitError(f"{name} is damaged: its content does not match its checksum. Restore a copy.")
        with torch.random.fork_rng(devices=[]):  # opening a model leaves the caller's seed alone
            model = build(ModelConfig.from_dict(description["config"]), name)
        model.load_state_dict(tensors)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise GaitError(
            f"{name} is not a gaitembed model file, or it is damaged or cut short. Use the {MODEL_FILE} that "
            "`gaitembed train` writes, or convert another toolkit's checkpoint with `gaitembed import`."
        ) from error
    model.file_digest = hashlib.sha256(content).hexdigest()[:16]
    return model.to(pick_device(device)).eval()
