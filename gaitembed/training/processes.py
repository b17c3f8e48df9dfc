"""The processes that `torchrun` starts. Without it there is one, and nothing is exchanged.

The first process leads: it alone reads the recipe, prepares, validates, writes and prints. So it meets
every mistake first and reports it once. The others only take their share of each step.
"""

import atexit
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor, nn

from gaitembed.errors import GaitError
from gaitembed.hardware import pick_device

# The others wait while the first prepares a data set. A process that dies is noticed without a timeout.
_PATIENCE = timedelta(days=2)


def process_count() -> int:
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def processes_here() -> int:
    """Those that share this machine's cores."""
    return int(os.environ["LOCAL_WORLD_SIZE"]) if process_count() > 1 else 1


def rank() -> int:
    return int(os.environ["RANK"]) if process_count() > 1 else 0


def leads() -> bool:
    return rank() == 0


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Connects the processes, and gives this one's device."""
    if process_count() == 1:
        yield device
        return
    if device.type == "cuda":
        if device.index is not None:
            raise GaitError(
                f"under torchrun each process takes a GPU of its own, so they cannot all use {device}. "
                "Leave out --device, and choose the GPUs with CUDA_VISIBLE_DEVICES."
            )
        device = pick_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    if not distributed.is_initialized():
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=_PATIENCE)
    atexit.unregister(distributed.destroy_process_group)  # after a failure it could wait for the others
    try:
        yield device
    except RuntimeError as error:
        if not (isinstance(error, distributed.DistError) or "gloo" in str(error)):
            raise
        if not leads():
            raise SystemExit(1) from error
        raise GaitError(
            "another process stopped or cannot be reached. See what it printed, then run the command again."
        ) from error
    atexit.register(distributed.destroy_process_group)


def from_first(message: Any = None) -> Any:
    """Gives every process the first one's `message`."""
    held = [message]
    if process_count() > 1:
        distributed.broadcast_object_list(held, src=0)
    return held[0]


def in_any(holds: bool) -> bool:
    """Does it hold in any process? The vote is taken on the CPU, so that nobody waits for a GPU."""
    votes = torch.tensor(int(holds))
    if process_count() > 1:
        distributed.all_reduce(votes)
    return bool(votes)


def own_share(walks: int) -> slice:
    """This process's walks of a batch."""
    each, rest = divmod(walks, process_count())
    if rest:
        raise GaitError(
            f"a batch of {walks} walks does not divide among {process_count()} processes. "
            "Change batch.people or batch.walks with --set, or the number of processes."
        )
    return slice(rank() * each, (rank() + 1) * each)


def whole_batch(share: Tensor) -> Tensor:
    """Every process's rows, in order. Gradients flow to this process's alone."""
    if process_count() == 1:
        return share
    share = share.clone(memory_format=torch.contiguous_format)
    shares = [torch.empty_like(share) for _ in range(process_count())]
    distributed.all_gather(shares, share.detach())
    # Every process computes the whole loss, and their gradients are then averaged. That is right for a
    # loss's parameters, which get all of theirs in each. A network's get a part in each, and need the sum.
    if share.requires_grad:
        share.register_hook(lambda gradient: gradient * process_count())
    shares[rank()] = share
    return torch.cat(shares)


def replicated(module: nn.Module, device: torch.device) -> nn.Module:
    """Starts from the first process's weights, and averages the gradients."""
    if process_count() == 1:
        return module
    # They differ only along axes of length 1, as in a channels-last 1 x 1 kernel, which costs nothing.
    warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
    # A static graph allows parameters that no loss reaches, without a search for them at every step.
    devices = [device] if device.type == "cuda" else None
    return nn.parallel.DistributedDataParallel(module, devices, static_graph=True)
