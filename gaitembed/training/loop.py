"""The training loop, the same for every model."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from gaitembed.console import note
from gaitembed.errors import GaitError
from gaitembed.models import Model, save
from gaitembed.training.batches import Batches
from gaitembed.training.losses import Objective
from gaitembed.training.monitor import monitored
from gaitembed.training.optimizers import build_optimizer
from gaitembed.training.processes import from_first, in_any
from gaitembed.training.runs import Run
from gaitembed.training.settings import Settings, TrainSettings
from gaitembed.training.state import State
from gaitembed.training.step import learning_rate, precision, stepper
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
    state = _starting_state(model, objective, train, run)
    if state.progress.step:
        note(f"Resuming after step {state.progress.step}.")
    note(f"Precision: {str(precision(train, model.device)).removeprefix('torch.')}")
    take_step = stepper(state, train)
    progress, saved_at = state.progress, time.monotonic()

    with monitored(run.metrics, objective.names, progress, train.steps) as monitor, _stop_requests() as stop:
        for batch in batches.stream(range(progress.step, train.steps)):
            losses, branches = take_step(batch)
            monitor.add(losses)

            last, stopping = progress.step == train.steps, in_any(stop.is_set())
            validating = last or progress.step % settings.validation.every == 0
            saving = stopping or time.monotonic() - saved_at >= train.checkpoint_seconds
            if not (validating or saving or progress.step % train.log_every == 0):
                continue
            metrics = monitor.read(branches) | {"learning_rate": learning_rate(train, progress.step - 1)}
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


def assist(model: Model, objective: Objective, batches: Batches, train: TrainSettings, run: Run) -> None:
    """What each further process does while the first is in `fit`."""
    state = _starting_state(model, objective, train, run)
    take_step = stepper(state, train)
    with _stop_requests() as stop:
        for batch in batches.stream(range(state.progress.step, train.steps)):
            take_step(batch)
            if in_any(stop.is_set()):
                return


def _starting_state(model: Model, objective: Objective, train: TrainSettings, run: Run) -> State:
    state = State(model, objective, build_optimizer(model, objective, train))
    if from_first(run.checkpoint.exists()):
        state.restore(run.checkpoint)
    return state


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
