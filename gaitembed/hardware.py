"""Which device to compute on, and in which precision."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from gaitembed.errors import GaitError

_BACKENDS: Any = torch.backends
# Where a caller can trade float32's precision for speed, for the whole process.
_SWITCHES = {
    "cpu": (_BACKENDS.mkldnn.matmul, _BACKENDS.mkldnn.conv, _BACKENDS.mkldnn.rnn),
    "cuda": (_BACKENDS.cuda.matmul, _BACKENDS.cudnn.conv, _BACKENDS.cudnn.rnn),
}
_lock = threading.Lock()
_users: Counter[str] = Counter()
_callers_choices: dict[str, list[str]] = {}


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


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Float32 means float32 in here, whatever the caller's autocast, TF32 and `fp32_precision` settings.

    The last two belong to the process, so the first thread in sets them aside and the last out restores them.
    """
    switches = _SWITCHES[device.type]
    with _lock:
        if not _users[device.type]:
            _callers_choices[device.type] = [switch.fp32_precision for switch in switches]
            for switch in switches:
                switch.fp32_precision = "ieee"
        _users[device.type] += 1
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        with _lock:
            _users[device.type] -= 1
            if not _users[device.type]:
                for switch, choice in zip(switches, _callers_choices[device.type], strict=True):
                    switch.fp32_precision = "none"  # a choice that it only inherited stays inherited
                    if switch.fp32_precision != choice:
                        switch.fp32_precision = choice
