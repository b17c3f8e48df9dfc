"""Watches training: the progress bar, the metrics log, and the signs of collapse."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO

import torch
from rich.progress import Progress as Bar
from torch import Tensor

from gaitembed.console import note, progress_bar
from gaitembed.training.state import Progress

_SECONDS_BETWEEN_LINES = 30
# The root mean square distance of unit vectors from their centre. Healthy ones are near 1.
_COLLAPSED_SPREAD = 0.02


class Monitor:
    def __init__(
        self, log: IO[bytes], bar: Bar, names: Sequence[str], progress: Progress, steps: int
    ) -> None:
        self.log, self.bar, self.names, self.progress, self.steps = log, bar, names, progress, steps
        self.task = bar.add_task("Training", total=steps, completed=progress.step)
        self.losses: list[Tensor] = []
        self.last_line, self.last_line_step = time.monotonic(), progress.step
        self.collapsed = False

    def add(self, losses: Tensor) -> None:
        """Leaves them on the device, so that the host does not wait."""
        self.losses.append(losses.detach())
        self.bar.advance(self.task)

    def read(self, branches: Sequence[Tensor]) -> dict[str, float]:
        """The mean losses since the last reading, and the spread of the tightest branch's last batch."""
        losses, self.losses = torch.stack(self.losses).mean(0).tolist(), []
        spread = min(vectors.detach().var(0, correction=0).sum().sqrt().item() for vectors in branches)
        if spread < _COLLAPSED_SPREAD and not self.collapsed:
            self.collapsed = True
            note(
                f"Warning: by step {self.progress.step} the embeddings have collapsed: all walks get nearly "
                "the same vector. Unless `spread` in the log recovers, lower train.learning_rate, drop any "
                "hard miner, and check that the silhouettes differ."
            )
        return {"loss": sum(losses), **dict(zip(self.names, losses, strict=True)), "spread": spread}

    def write(self, metrics: dict[str, float]) -> None:
        step, now = self.progress.step, time.monotonic()
        self.log.write(json.dumps({"step": step} | metrics).encode() + b"\n")
        self.log.flush()
        self.progress.log_size = self.log.tell()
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


@contextmanager
def monitored(path: Path, names: Sequence[str], progress: Progress, steps: int) -> Iterator[Monitor]:
    with path.open("ab") as log, progress_bar() as bar:
        log.truncate(min(progress.log_size, log.tell()))
        yield Monitor(log, bar, names, progress, steps)
