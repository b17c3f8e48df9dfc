"""The model file: safetensors, with the format version and the whole config in its metadata."""

import json
import os
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from gaitembed.baselines import METHODS
from gaitembed.errors import GaitError
from gaitembed.files import atomic_write
from gaitembed.hardware import pick_device
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.models.model import Model

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
BUNDLED = Path(__file__).with_name("bundled.safetensors")
_LARGEST_FILE = 2**31


def load(model: str | os.PathLike[str] | None = None, device: str | torch.device | None = None) -> Model:
    """A model file, a run folder, a method's name, or by default the bundled model. On CUDA when present."""
    ready = [name for name, method in METHODS.items() if not method.learns]
    if isinstance(model, str) and model in ready:
        backbone = "plain_gei" if model == "gei" else model  # the name under which galleries hold it
        return Model(ModelConfig((Branch(backbone),)), model).to(pick_device(device)).eval()
    if model == "bundled" and not Path("bundled").exists():  # as every command calls it
        model = None
    path = BUNDLED if model is None else Path(model)
    if path.is_dir():
        path /= MODEL_FILE
    if not path.is_file() and model in METHODS:
        raise GaitError(
            f"{model} must first be fitted to training people. Run "
            f"`gaitembed train baselines/{model} --data SOURCE`, and give runs/{model}."
        )
    if not path.is_file():
        raise GaitError(
            f"no model at {path}. Give a model file, the folder of a finished run, or {', '.join(ready)}. "
            "A peer is trained first, as in `gaitembed train peers/gaitbase --data SOURCE`."
        )
    if path.stat().st_size > _LARGEST_FILE:
        raise GaitError(f"{path} is over 2 GiB, the limit for a model file.")
    return from_bytes(path.read_bytes(), "bundled" if model is None else str(path), device)


def save(model: Model, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(to_bytes(model))


def to_bytes(model: Model, config: ModelConfig | None = None) -> bytes:
    """The same model always gives the same bytes. `config` replaces what the file says about it."""
    config = config or model.config
    tensors = {
        name: (tensor.half() if config.half and tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in model.state_dict().items()
    }
    # One key, because safetensors writes several in any order.
    description = json.dumps({"version": FORMAT_VERSION, "config": config.to_dict()}, sort_keys=True)
    return safetensors.torch.save(tensors, {"gaitembed.model": description})


def from_bytes(content: bytes, name: str, device: str | torch.device | None = None) -> Model:
    try:
        tensors = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        description = json.loads(header["__metadata__"]["gaitembed.model"])
        if description["version"] > FORMAT_VERSION:
            raise GaitError(f"{name} was written by a newer gaitembed. Upgrade to open it.")
        with torch.random.fork_rng(devices=[]):  # opening a model leaves the caller's seed alone
            model = Model(ModelConfig.from_dict(description["config"]), name)
        model.load_state_dict(tensors)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise GaitError(
            f"{name} is not a gaitembed model file, or it is damaged or cut short. "
            f"Use the {MODEL_FILE} that `gaitembed train` writes."
        ) from error
    return model.to(pick_device(device)).eval()
