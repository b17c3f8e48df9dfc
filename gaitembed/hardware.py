"""Which device to compute on, in which precision, and on how many cores."""

import math
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from gaitembed.errors import GaitError

_SHARES_FOR_A_CORE = 12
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


def embedding_dtype(device: torch.device, tolerant: bool) -> torch.dtype:
    """What `GAITEMBED_PRECISION` says. By default, bfloat16 for a `tolerant` network if the CPU has it."""
    choice = os.environ.get("GAITEMBED_PRECISION") or "auto"
    if choice not in ("auto", "float32", "bfloat16"):
        raise GaitError(f"GAITEMBED_PRECISION is {choice!r}. Set it to auto, float32 or bfloat16.")
    if choice != "auto":
        return getattr(torch, choice)
    return training_dtype(device) if tolerant and device.type == "cpu" else torch.float32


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


def share_out[T, R](function: Callable[[Sequence[T]], R], items: Sequence[T]) -> list[R]:
    """Runs `function` on consecutive shares of the items, each share on one of torch's cores.

    Cores that split every small layer between them wait for one another, above all while files are being
    read beside them. They still do so where there are too few items to share out.
    """
    cores = torch.get_num_threads()
    if cores == 1 or len(items) < cores:
        return [function(items)]
    with _lock:
        workers = _one_core_workers(cores, os.getpid())  # a forked process has none of its parent's threads
    size = math.ceil(len(items) / (cores * _SHARES_FOR_A_CORE))
    return list(workers.map(function, (items[start : start + size] for start in range(0, len(items), size))))


@cache
def _one_core_workers(count: int, process: int) -> ThreadPoolExecutor:
    workers, everyone = ThreadPoolExecutor(count, "gaitembed"), threading.Barrier(count)

    def keep_to_one_core(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes over the process's setting
        torch.set_num_threads(1)
        everyone.wait()

    list(workers.map(keep_to_one_core, range(count)))
    torch.set_num_threads(count)  # the setting that the caller's next threads take over
    return workers
