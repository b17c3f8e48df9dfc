"""The model file: safetensors, with the format version, the whole config and a checksum in its metadata."""

import hashlib
import json
import os
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from gaitembed.baselines import METHODS
from gaitembed.errors import GaitError, about
from gaitembed.files import write_file
from gaitembed.hardware import pick_device
from gaitembed.models.config import Branch, ModelConfig, checksum
from gaitembed.models.matcher import Matcher
from gaitembed.models.registry import build, ready_names, require_plugins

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
    unfinished = (path.parent / "run.json").is_file() and not (path.parent / MODEL_FILE).exists()
    if unfinished and path.name in (MODEL_FILE, "checkpoint.safetensors"):
        raise GaitError(
            f"{path.parent} is an unfinished run, which has no model yet. Resume it with the "
            "`gaitembed train` command that began it."
        )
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
        config = ModelConfig.from_dict(description["config"])
        require_plugins(config, name)
        # Opening a model leaves the caller's seed alone.
        with torch.random.fork_rng(devices=[]), about(Path(name)):
            model = build(config, name)
        load_weights(model, tensors, name)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise GaitError(
            f"{name} is not a gaitembed model file, or it is damaged or cut short. Use the {MODEL_FILE} that "
            "`gaitembed train` writes, or convert another toolkit's checkpoint with `gaitembed import`."
        ) from error
    model.file_digest = hashlib.sha256(content).hexdigest()[:16]
    return model.to(pick_device(device)).eval()


def load_weights(model: Matcher, tensors: dict[str, torch.Tensor], name: str | Path) -> None:
    """`name` is the file that held them. It may be sound, and the network's code changed since."""
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        saved, wanted = (
            {key: str(tuple(tensor.shape)) for key, tensor in each.items()}
            for each in (tensors, model.state_dict())
        )
        misfits = [key for key in wanted | saved if saved.get(key) != wanted.get(key)]
        if not misfits:
            raise
        key, more = misfits[0], f" ({len(misfits):,} tensors differ)" if misfits[1:] else ""
        raise GaitError(
            f"the weights in {name} do not fit the network: {key} is {saved.get(key, 'absent')} in the file "
            f"and {wanted.get(key, 'absent')} in the network{more}. If a plugin defines the network, use the "
            "version that it was trained with. Otherwise train again in another folder."
        ) from error
