"""Which device to compute on, and in which precision."""

import torch

from gaitembed.errors import GaitError


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or CUDA when present."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise GaitError(f"unknown device {name!r}. Use cpu, cuda or cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise GaitError(f"there is no {name}: torch sees {torch.cuda.device_count()} GPUs. Use cpu.")
    return device


def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Where it is emulated, it is many times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32
