"""Watches training: the progress bar, the metrics log, other trackers, and the signs of collapse."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from gaitembed.console import note, progress_bar
from gaitembed.errors import GaitError
from gaitembed.training.checkpoint import Progress
from gaitembed.training.runs import Run
from gaitembed.training.settings import TrainSettings

type Metrics = dict[str, float]
type Callback = Callable[[Metrics], object]
"""It is given each line of the metrics log."""

_SECONDS_BETWEEN_LINES = 30
# The root mean square distance of unit vectors from their centre. Healthy ones are near 1.
_COLLAPSED_SPREAD = 0.02


class Monitor:
    def __init__(
        self,
        stack: ExitStack,
        run: Run,
        names: Sequence[str],
        progress: Progress,
        train: TrainSettings,
        callback: Callback | None,
    ) -> None:
        """`names` are the losses'. The log, the bar and TensorBoard stay open until `stack` closes."""
        self.names, self.progress, self.steps = names, progress, train.steps
        self.log = stack.enter_context(run.metrics.open("ab"))
        self.bar = stack.enter_context(progress_bar())
        self.task = self.bar.add_task("Training", total=train.steps, completed=progress.step)
        self.trackers = [callback] if callback else []
        # What a killed run wrote after its last checkpoint is dropped, since those steps are taken again.
        self.log.truncate(min(progress.log_size, self.log.tell()))
        if train.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            writer = SummaryWriter(run.tensorboard, purge_step=progress.step + 1, flush_secs=10)
            self.trackers.append(partial(_add_scalars, stack.enter_context(writer)))
        self.losses: list[Tensor] = []
        self.waited = 0.0
        self.last_reading = self.last_line = time.monotonic()
        self.last_line_step = progress.step
        self.began = self.last_reading - progress.seconds
        self.collapsed = False

    def timed[T](self, batches: Iterable[T]) -> Iterator[T]:
        """Counts the time for which the loop waits for them."""
        asked = time.monotonic()
        for batch in batches:
            self.waited += time.monotonic() - asked
            yield batch
            asked = time.monotonic()

    def add(self, losses: Tensor) -> None:
        """Leaves them on the device, so that the host does not wait."""
        self.losses.append(losses.detach())
        self.bar.advance(self.task)

    def read(self, branches: Sequence[Tensor]) -> Metrics:
        """The means since the last reading, and the spread of the tightest branch's last batch."""
        count, losses = len(self.losses), torch.stack(self.losses).mean(0).tolist()
        spread = min(vectors.var(0, correction=0).sum().sqrt().item() for vectors in branches)
        if spread < _COLLAPSED_SPREAD and not self.collapsed:
            self.collapsed = True
            note(
                f"Warning: by step {self.progress.step} the embeddings have collapsed: all walks get nearly "
                "the same vector. Unless `spread` in the log recovers, lower train.learning_rate, drop any "
                "hard miner, and check that the silhouettes differ."
            )
        metrics = {"loss": sum(losses), **dict(zip(self.names, losses, strict=True)), "spread": spread}
        times = {"step_seconds": time.monotonic() - self.last_reading, "data_seconds": self.waited}
        self.losses, self.waited = [], 0.0
        return metrics | {name: round(seconds / count, 5) for name, seconds in times.items()}

    def write(self, metrics: Metrics) -> None:
        self.progress.seconds = round(time.monotonic() - self.began, 3)
        line = {"step": self.progress.step, **metrics, "seconds": self.progress.seconds}
        self.log.write(json.dumps(line).encode() + b"\n")
        self.log.flush()
        self.progress.log_size = self.log.tell()
        for tracker in self.trackers:
            tracker(dict(line))
        self._show(metrics)
        self.last_reading = time.monotonic()  # validation and trackers are no part of a step

    def _show(self, metrics: Metrics) -> None:
        step, now = self.progress.step, time.monotonic()
        status = f"loss {metrics['loss']:.3f}"
        self.bar.update(self.task, description=f"Training, {status}")
        if "validation_rank1" in metrics:
            status += f", validation rank-1 {metrics['validation_rank1']:.1f}"
        elif step < self.steps and (sys.stderr.isatty() or now - self.last_line < _SECONDS_BETWEEN_LINES):
            return
        pace = (now - self.last_line) / (step - self.last_line_step)
        left = timedelta(seconds=round(pace * (self.steps - step)))
        note(f"Step {step} of {self.steps}: {status}, {pace:.3g} s a step, {left} left")
        self.last_line, self.last_line_step = now, step


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise GaitError("train.tensorboard needs TensorBoard. Run `pip install tensorboard`.")


def _add_scalars(writer: Any, line: Metrics) -> None:
    step = line.pop("step")
    for name, value in line.items():
        writer.add_scalar(name, value, step)
