"""The training loop, the same for every model."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import torch
from torch import Tensor, nn

from gaitembed.console import note
from gaitembed.errors import GaitError
from gaitembed.hardware import training_dtype
from gaitembed.models import Model, save
from gaitembed.training.batches import Batch, Batches
from gaitembed.training.losses import Objective
from gaitembed.training.monitor import monitored
from gaitembed.training.optimizers import build_optimizer
from gaitembed.training.runs import Run
from gaitembed.training.settings import Settings, TrainSettings
from gaitembed.training.state import State
from gaitembed.training.validation import Validation


def fit(
    model: Model,
    objective: Objective,
    batches: Batches,
    validation: Validation | None,
    settings: Settings,
    run: Run,
) -> None:
    """Trains from the run's checkpoint, if it has one, and leaves the best weights in `model`."""
    train = settings.train
    state = State(model, objective, build_optimizer(model, objective, train))
    if run.checkpoint.exists():
        state.restore(run.checkpoint)
        note(f"Resuming after step {state.progress.step}.")
    embed, generator = _training_forward(model, train), _default_generator(model.device)
    _enter_training_mode(model, train)
    progress, saved_at = state.progress, time.monotonic()

    with monitored(run.metrics, objective.names, progress, train.steps) as monitor, _stop_requests() as stop:
        for batch in batches.stream(range(progress.step, train.steps)):
            generator.manual_seed(hash((train.seed, progress.step)))  # for dropout and random miners
            for group in state.optimizer.param_groups:
                group["lr"] = rate = learning_rate(train, progress.step)
            branches = embed(batch)
            losses = objective(branches, batch.labels)
            state.optimizer.zero_grad()
            losses.sum().backward()
            state.optimizer.step()
            progress.step += 1
            monitor.add(losses)

            last, stopping = progress.step == train.steps, stop.is_set()
            validating = last or progress.step % settings.validation.every == 0
            saving = stopping or time.monotonic() - saved_at >= train.checkpoint_seconds
            if not (validating or saving or progress.step % train.log_every == 0):
                continue
            metrics = monitor.read(branches) | {"learning_rate": rate}
            if not math.isfinite(metrics["loss"] + metrics["spread"]) or not state.is_finite():
                _give_up(state, run)
            if validation and validating:
                metrics["validation_rank1"] = validation.rank1(model)
                state.keep_if_best(metrics["validation_rank1"])
            monitor.write(metrics)
            if saving:
                state.save(run.checkpoint)
                saved_at = time.monotonic()
            if stopping:
                note(f"Stopped after step {progress.step}. The same command resumes.")
                raise KeyboardInterrupt

    if state.best:
        model.load_state_dict(state.best)
        note(f"Keeping step {progress.best_step}, with validation rank-1 {progress.best_rank1:.1f}.")


def learning_rate(train: TrainSettings, step: int) -> float:
    """For the step counted from 0: up in a line to the peak, then down in a line or in drops. Never 0."""
    rising = round(train.warmup * train.steps)
    if step < rising:
        share = (step + 1) / rising
    elif train.drops:
        share = 0.1 ** sum(step >= round(drop * train.steps) for drop in train.drops)
    else:
        share = (train.steps - step) / (train.steps - rising)
    return train.learning_rate * share


def _training_forward(model: Model, train: TrainSettings) -> Callable[[Batch], list[Tensor]]:
    dtype = training_dtype(model.device) if train.precision == "auto" else getattr(torch, train.precision)
    note(f"Precision: {str(dtype).removeprefix('torch.')}")
    torch.backends.cudnn.benchmark = True
    device_type = model.device.type

    def embed(batch: Batch) -> list[Tensor]:
        energy, frames = batch.augmented()
        with torch.autocast(device_type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return model.branches(energy, frames)

    return torch.compile(embed, dynamic=False) if train.compile else embed


def _enter_training_mode(model: Model, train: TrainSettings) -> None:
    model.train()
    for module in model.modules():
        if train.freeze_batch_norm and isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()


def _default_generator(device: torch.device) -> torch.Generator:
    return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator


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
    """Turns the first Ctrl-C or `kill` into a request, so that the step ends and is saved."""
    stop = threading.Event()

    def request(number: int, frame: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
