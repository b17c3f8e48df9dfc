"""Times embedding and a GaitBase training step on a GPU, each beside the way that OpenGait does it.

python bench/gpu.py                 # about 12 GB of GPU memory
python bench/gpu.py --device cpu    # a tiny rehearsal, which writes no results
"""

import argparse
import statistics
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from common import Row, show, write
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

import gaitembed
from gaitembed.data.store import Store
from gaitembed.hardware import pick_device
from gaitembed.models import NetworkMatcher
from gaitembed.simulation import Population
from gaitembed.training.batches import Batches
from gaitembed.training.losses import Objective
from gaitembed.training.optimizers import build_optimizer
from gaitembed.training.recipe import Recipe, read_recipe
from gaitembed.training.setup_data import simulated
from gaitembed.training.setup_model import branch_outputs, starting_model

RECIPE = "peers/gaitbase"


@dataclass(frozen=True)
class Size:
    population: Population
    overrides: tuple[str, ...]
    warm: int
    """Steps before the clock starts, in which kernels are chosen or compiled."""
    timed: int


# The published batch of 32 x 8 is spread over 8 GPUs. This is two of those shares.
FULL = Size(Population(people=64, walks=8, frames=70), ("batch.people=8",), warm=20, timed=200)
TINY = Size(
    Population(people=2, walks=2, frames=16),
    ("batch.people=2", "batch.walks=2", "model.window=8", "model.networks.gaitbase.width=2"),
    warm=1,
    timed=2,
)


class Stopwatch:
    """Times the `timed` rounds that follow `warm` ones. `tick` is called at the same place in each."""

    def __init__(self, device: torch.device, warm: int, timed: int) -> None:
        self.device, self.warm, self.timed, self.ticks = device, warm, timed, 0
        self.rounds = warm + timed + 1
        self.start = self.seconds = 0.0
        self.busy: list[int] = []
        self.done = threading.Event()

    def tick(self) -> None:
        self.ticks += 1
        if self.ticks == self.warm + 1:
            if self.device.type == "cuda":
                torch.cuda.reset_peak_memory_stats()
                threading.Thread(target=self._watch, daemon=True).start()
            self.start = self._now()
        elif self.ticks == self.rounds:
            self.seconds = (self._now() - self.start) / self.timed
            self.done.set()

    def repeat(self, work: Callable[[], object]) -> "Stopwatch":
        self.tick()
        while not self.done.is_set():
            work()
            self.tick()
        return self

    def row(self, work: str, baseline: "Stopwatch") -> Row:
        on_gpu = self.device.type == "cuda"
        return {
            "work": work,
            "ms": 1000 * self.seconds,
            "times_quicker": f"{baseline.seconds / self.seconds:.2f}",
            "busy_percent": round(statistics.mean(self.busy)) if self.busy else "",
            "peak_gpu_mb": round(torch.cuda.max_memory_allocated() / 1e6) if on_gpu else "",
            "device": torch.cuda.get_device_name() if on_gpu else "cpu",
        }

    def _now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return perf_counter()

    def _watch(self) -> None:
        """The driver's own figure: the share of the time in which a kernel was running."""
        gpu = f"--id=GPU-{torch.cuda.get_device_properties(self.device).uuid}"
        query = ["nvidia-smi", gpu, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
        while not self.done.wait(1):
            self.busy.append(int(subprocess.check_output(query)))


def as_in_opengait(recipe: Recipe, device: torch.device) -> NetworkMatcher:
    """The same network with its weights and feature maps channels-first."""

    def channels_first(tensor: Tensor) -> Tensor:
        return tensor.flatten().view(tensor.shape)  # `contiguous` leaves one channel's strides as they are

    model = starting_model(recipe, []).to(device)
    for parameter in model.parameters():
        parameter.data = channels_first(parameter.data)
    trunk = model.networks[0].trunk
    trunk[0].register_forward_pre_hook(lambda _, inputs: channels_first(*inputs))
    assert trunk(torch.zeros(2, 1, *model.preprocessing.shape, device=device)).is_contiguous()
    return model


def half_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


def embedding_rows(store: Store, recipe: Recipe, device: torch.device) -> Iterator[Row]:
    clips = [store.clip(walk) for walk in store.table.walks]
    gaitbase = as_in_opengait(recipe, device).eval()
    sequences = [torch.from_numpy(clip.frames / np.float32(255))[None] for clip in clips]

    def one_at_a_time() -> None:
        with torch.no_grad(), half_precision(device):
            for frames in sequences:
                gaitbase.branches(None, frames.to(device))[0].cpu()

    baseline = Stopwatch(device, warm=1, timed=3).repeat(one_at_a_time)
    yield baseline.row(f"Embed {len(clips)} walks: GaitBase, one at a time, fp16", baseline)
    bundled = gaitembed.load(device=device)
    ours = Stopwatch(device, warm=1, timed=3).repeat(lambda: bundled.describe_clips(clips))
    yield ours.row("The same: the bundled model", baseline)


def eager_step(store: Store, recipe: Recipe, device: torch.device) -> Callable[[], None]:
    """Its batches are ready in the host's memory as floats, so it never waits for a loader."""
    model, settings = as_in_opengait(recipe, device), recipe.settings
    people = np.split(np.arange(len(store.lengths)), len(store.table.subjects))
    batches = Batches(store, people, model, settings)
    objective = Objective(settings.losses, branch_outputs(model), len(people), batches.people, batches.walks)
    optimizer = build_optimizer(model.train(), objective.to(device), settings.train)
    scaler = torch.GradScaler(device.type, enabled=device.type == "cuda")
    ready = cycle([(batch.frames.cpu() / 255, batch.labels.cpu()) for batch in batches.stream(range(8))])

    def step() -> None:
        frames, labels = (part.to(device) for part in next(ready))
        with half_precision(device):
            branches = model.branches(None, frames)
        optimizer.zero_grad()
        scaler.scale(objective(branches, labels).sum()).backward()
        scaler.step(optimizer)
        scaler.update()

    return step


def training_rows(store: Store, recipe: Recipe, size: Size, device: torch.device) -> Iterator[Row]:
    torch.backends.cudnn.benchmark = True
    baseline = Stopwatch(device, size.warm, size.timed).repeat(eager_step(store, recipe, device))
    batch = f"{recipe.settings.batch.people} x {recipe.settings.batch.walks}"
    yield baseline.row(f"GaitBase step of {batch} walks: eager, channels-first, fp16", baseline)
    ways = {"`gaitembed train`": "false", "with `train.compile`": "true"}
    for way, compiled in islice(ways.items(), 2 if device.type == "cuda" else 1):
        ours = Stopwatch(device, size.warm, size.timed)
        overrides = [*size.overrides, "data.protocol=all", "validation.share=0"]
        overrides += [f"train.steps={ours.rounds}", f"train.compile={compiled}"]
        with register_optimizer_step_post_hook(lambda *_, ours=ours: ours.tick()):
            gaitembed.train(RECIPE, store.path, f"run-{compiled}", overrides, device)
        yield ours.row(f"The same: {way}", baseline)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    try:
        device = pick_device(parser.parse_args().device)
    except gaitembed.GaitError as error:
        parser.error(str(error))
    size = FULL if device.type == "cuda" else TINY
    recipe = read_recipe(RECIPE, size.overrides)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        store = simulated(size.population, recipe.settings.preprocessing, Path(folder))
        rows = [*embedding_rows(store, recipe, device), *training_rows(store, recipe, size, device)]
    if device.type == "cuda":
        write("gpu", rows)
    else:
        show(rows)


if __name__ == "__main__":
    main()
