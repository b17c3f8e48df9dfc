"""The training loop, the same for every network and in every process."""

import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from gaitembed.console import note
from gaitembed.data.store import Store
from gaitembed.errors import GaitError
from gaitembed.hardware import training_dtype
from gaitembed.models import NetworkMatcher, save
from gaitembed.models.config import ModelConfig
from gaitembed.training.batches import Batch, Batches
from gaitembed.training.checkpoint import State
from gaitembed.training.losses import Objective
from gaitembed.training.monitor import Callback, Monitor
from gaitembed.training.optimizers import build_optimizer, learning_rate
from gaitembed.training.processes import from_first, in_any, leads, process_count, replicated, whole_batch
from gaitembed.training.runs import Run
from gaitembed.training.settings import Settings, TrainSettings
from gaitembed.training.setup_model import branch_outputs
from gaitembed.training.validation import Validation


@dataclass(frozen=True)
class Job:
    """What a process needs to take its share of the steps. Under torchrun, the first sends it to the rest."""

    config: ModelConfig
    store: Store
    rows: Sequence[np.ndarray]
    """Each training person's rows of the store."""
    settings: Settings
    run: Run


def fit(
    model: NetworkMatcher, job: Job, validation: Validation | None = None, callback: Callback | None = None
) -> None:
    """Trains from the run's checkpoint, if it has one, and leaves the best weights in `model`."""
    settings, train, run, device = job.settings, job.settings.train, job.run, model.device
    batches = Batches(job.store, job.rows, model, settings)
    outputs = branch_outputs(model)
    objective = Objective(settings.losses, outputs, len(job.rows), batches.people, batches.walks).to(device)
    optimizer = build_optimizer(model, objective, train)
    if leads():  # only now, so that it alone meets a mistake in the recipe
        from_first(job)
    state = State(model, objective, optimizer)
    if from_first(run.checkpoint.exists()):
        state.restore(run.checkpoint)
    progress, first_step, saved_at = state.progress, state.progress.step, time.monotonic()
    precision = training_dtype(device) if train.precision == "auto" else getattr(torch, train.precision)
    forward = replicated(
        _Forward(_in_training_mode(model, train), objective, precision, train.compile), device
    )
    generator = (
        torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    )

    with _stop_requests() as stop, ExitStack() as stack:
        stream = batches.stream(range(first_step, train.steps))
        if leads():
            resuming = f"Resuming after step {first_step}. " if first_step else ""
            note(f"{resuming}Precision: {str(precision).removeprefix('torch.')}")
            monitor = Monitor(stack, run, objective.names, progress, train, callback)
            stream = monitor.timed(stream)

        for batch in stream:
            # For dropout and random miners. It is the same in every process, so all compute the same loss.
            generator.manual_seed(hash((train.seed, progress.step)))
            rate = learning_rate(train, progress.step)
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.zero_grad()
            with _tuned_convolutions():
                losses, branches = forward(batch)
                losses.sum().backward()
            optimizer.step()
            progress.step += 1
            if progress.step == first_step + 1:
                batches.use_spare_gpu_memory()

            if not leads():
                if in_any(stop.is_set()):
                    return
                continue
            monitor.add(losses)
            stopping = in_any(stop.is_set())
            validating = progress.step == train.steps or progress.step % settings.validation.every == 0
            keeping = train.keep_every and progress.step % train.keep_every == 0
            saving = stopping or time.monotonic() - saved_at >= train.checkpoint_seconds
            if not (validating or keeping or saving or progress.step % train.log_every == 0):
                continue

            metrics = monitor.read(branches) | {"learning_rate": rate}
            if not math.isfinite(metrics["loss"] + metrics["spread"]) or not state.is_finite():
                _give_up(state, run)
            if validation and validating:
                metrics["validation_rank1"] = validation.rank1(model)
                state.keep_if_best(metrics["validation_rank1"])
            if keeping:
                save(model, run.model_at(progress.step))
            monitor.write(metrics)
            if saving:
                state.save(run.checkpoint)
                saved_at = time.monotonic()
            if stopping:
                note(f"Stopped after step {progress.step}. The same command resumes.")
                raise KeyboardInterrupt

    if state.best and leads():
        model.load_state_dict(state.best)
        note(f"Keeping step {progress.best_step}, with validation rank-1 {progress.best_rank1:.1f}.")


class _Forward(nn.Module):
    """A batch -> its losses and each branch's output. One module, for DistributedDataParallel to wrap."""

    def __init__(
        self, model: NetworkMatcher, objective: Objective, precision: torch.dtype, compiled: bool
    ) -> None:
        super().__init__()
        self.model, self.objective = model, objective
        device_type = model.device.type

        def embed(batch: Batch) -> list[Tensor]:
            energy, frames = batch.augmented()
            with torch.autocast(device_type, torch.bfloat16, enabled=precision == torch.bfloat16):
                return model.branches(energy, frames)

        self.embed = torch.compile(embed, dynamic=False) if compiled else embed

    def forward(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        branches = [whole_batch(share) for share in self.embed(batch)]
        return self.objective(branches, batch.labels), [features.detach() for features in branches]


def _in_training_mode(model: NetworkMatcher, train: TrainSettings) -> NetworkMatcher:
    on_several_gpus = model.device.type == "cuda" and process_count() > 1
    if on_several_gpus and train.sync_batch_norm and not train.freeze_batch_norm:
        nn.SyncBatchNorm.convert_sync_batchnorm(model)
    for module in model.train().modules():
        if train.freeze_batch_norm and isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()
    return model


@contextmanager
def _tuned_convolutions() -> Iterator[None]:
    """cuDNN times its kernels for each new shape. That pays for batches, not for walks of any length."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def _give_up(state: State, run: Run) -> NoReturn:
    cause = (
        f"the loss or the weights turned NaN or infinite by step {state.progress.step}, so training stopped."
    )
    remedy = "Lower train.learning_rate, or check the losses' options"
    if not run.checkpoint.exists():
        raise GaitError(f"{cause} {remedy}.")
    state.restore(run.checkpoint)
    save(state.model, run.last_good)
    raise GaitError(
        f"{cause} Step {state.progress.step} is kept as {run.last_good}, which model.start_from takes. "
        f"{remedy}, and train into another folder with --out."
    )


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or `kill` into a request, so that the step ends and is saved.

    A second Ctrl-C stops at once. A second `kill` does not: a scheduler sends one, and torchrun another.
    """
    stop = threading.Event()

    def request(number: int, frame: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
