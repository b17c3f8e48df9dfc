"""What the accuracy benchmarks share: their people, training for a stated time, and results that are kept."""

import argparse
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import gaitembed
from gaitembed.console import track
from gaitembed.data.sources import open_source
from gaitembed.data.store import Store, write_store
from gaitembed.datasets import data_set_of, protocol_for
from gaitembed.evaluation import score
from gaitembed.files import write_file
from gaitembed.parallel import parallel_map
from gaitembed.simulation import walk_masks
from gaitembed.training.recipe import read_recipe
from gaitembed.training.runs import RUNS, Run
from gaitembed.training.settings import ValidationSettings
from gaitembed.training.setup_data import validation_people
from gaitembed.walks.alignment import align
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Table, Walk

ON_GPU = torch.cuda.is_available()
HARDWARE = torch.cuda.get_device_name() if ON_GPU else "one CPU thread"
# On a CPU, the process's own seconds: they hardly change with what else the machine is doing.
clock = time.perf_counter if ON_GPU else time.process_time
Result = dict[str, Any]

PEOPLE = {"oumvlp": (400, 100), "oulp": (600, 300)}
"""Simulated people in each view setting: the training half, validation included, and those who are tested."""
BACKBONES = {"gei_net": "gei_cnn", "3d_net": "3d_cnn"}
_FRAMES = 30  # a little over a gait cycle


@dataclass(frozen=True)
class Entrant:
    recipe: str
    overrides: tuple[str, ...] = ()

    def but(self, *overrides: str) -> "Entrant":
        return Entrant(self.recipe, (*self.overrides, *overrides))


def ours(network: str, setting: str) -> Entrant:
    """The benchmark recipe of one of `BACKBONES`. On a CPU it is narrower, and has a smaller batch."""
    entrant = Entrant(f"{setting}_{'gei' if network == 'gei_net' else '3dcnn'}_attn")
    if ON_GPU:
        return entrant
    # Like the peers, it then has no augmentation, which pays only in a long run.
    plain = [
        f"augment.{key}=0" for key in ("flip", "rotate", "shear", "shift", "scale", "erase", "thickness")
    ]
    entrant = entrant.but(*plain, "augment.aspect_per_person=0", "augment.aspect_per_walk=0")
    entrant = entrant.but("train.optimizer=muon", "train.learning_rate=6e-3")
    entrant = entrant.but("train.weight_decay=0.2", "batch.walks=4")
    if network == "gei_net":
        return entrant.but("model.networks.gei_cnn.width=16", "batch.people=32")
    entrant = entrant.but("augment.short_stretch=0", "augment.half_rate=0")
    return entrant.but("model.networks.3d_cnn.width=16", "batch.people=8", "model.window=16")


def steps_in(entrant: Entrant, data: Path, budget: float) -> int:
    """How many fit, by a trial of a twentieth of the budget. Its first steps only warm up."""

    def enough(ends: list[float]) -> bool:
        return len(ends) > 6 and ends[-1] - ends[2] > min(budget / 20, 30)

    with tempfile.TemporaryDirectory() as scratch, _timed_steps(enough) as ends:
        gaitembed.train(entrant.recipe, data, scratch, _lasting(entrant, 10**6))
    return max(round(budget * (len(ends) - 3) / (ends[-1] - ends[2])), 2)


def train_for(entrant: Entrant, data: Path, out: Path, budget: float) -> Result:
    """As many steps as fit in `budget` seconds. The schedule is in shares of the steps, and so scales."""
    return train_steps(entrant, data, out, steps_in(entrant, data, budget))


def train_steps(entrant: Entrant, data: Path, out: Path, steps: int) -> Result:
    """Trains afresh into `out`. The seconds are those of the steps, without start-up or validation."""
    shutil.rmtree(out, ignore_errors=True)
    overrides = _lasting(entrant, steps)
    with _timed_steps() as ends:
        gaitembed.train(entrant.recipe, data, out, overrides)
    batch = read_recipe(entrant.recipe, overrides, data).settings.batch
    seconds = (ends[-1] - ends[0]) * steps / (steps - 1)
    return {"steps": steps, "clips": steps * batch.people * batch.walks, "seconds": seconds}


def _lasting(entrant: Entrant, steps: int) -> list[str]:
    """Only the last step is validated, so that everyone is judged where their schedule ends."""
    validates = read_recipe(entrant.recipe, entrant.overrides).settings.validation.share
    return [*entrant.overrides, f"train.steps={steps}", *([f"validation.every={steps}"] if validates else [])]


class _Enough(Exception):
    pass


@contextmanager
def _timed_steps(enough: Callable[[list[float]], bool] = lambda _: False) -> Iterator[list[float]]:
    """When each optimiser step ended."""
    ends: list[float] = []

    def record(*_: object) -> None:
        ends.append(clock())
        if enough(ends):
            raise _Enough

    with register_optimizer_step_post_hook(record), suppress(_Enough):
        yield ends


@dataclass(frozen=True)
class Contest:
    """One data set and protocol, on which everyone trains and is tested."""

    setting: str
    table: Table
    protocol: str

    @property
    def name(self) -> str:
        """Of its results. The protocol's alone for simulated people on a CPU, which the docs show."""
        protocol = re.sub(r"\W+", "-", self.protocol)
        # People that `gaitembed synth` wrote are simulated too, but they are not the benchmark's own.
        data = "" if self.table.layout == "simulated" else "_synth" if self.table.simulated else "_real"
        return protocol + data + ("_gpu" if ON_GPU else "")

    def folder(self, name: str, budget: float) -> Path:
        return RUNS / "bench" / self.name / f"{name}-{budget:g}s"

    def enter(self, entrant: Entrant) -> Entrant:
        return entrant.but(f"data.protocol={self.protocol}")

    def kept(self, name: str, budget: float) -> Result | None:
        file = self.folder(name, budget) / "result.json"
        return json.loads(file.read_text()) if file.is_file() else None

    def judge(self, name: str, budget: float, cost: Result) -> Result:
        """Scores a finished run, or else the method of that name, and keeps the result."""
        run = Run(self.folder(name, budget))
        model = gaitembed.load(run.model if run.started else name)
        table = Store.open(run.source).table if run.started else self.table  # decoded already
        protocol = protocol_for(table, self.protocol)
        test = gaitembed.evaluate(model, table, protocol).to_dict()
        training_half = protocol.split(table).train
        validating = validation_people(training_half, ValidationSettings())
        if run.metrics.is_file():
            validation = json.loads(run.metrics.read_text().splitlines()[-1])["validation_rank1"]
        else:
            walks, features = model.describe(table.select(lambda walk: walk.subject in validating))
            validation = score(walks, features, protocol, distance=model.distance).cross_view_rank1
        result = cost | {
            "people": [len(training_half) - len(validating), len(validating), test["people"]],
            "validation_rank1": validation,
            "rank1": test["rank1"],
            "eer": test["eer"],
        }
        write_file(run.folder / "result.json", json.dumps(result, indent=2).encode())
        return result

    def labels(self, budget: float, result: Result) -> Result:
        """The first columns of a result's rows."""
        people = dict(
            zip(("train_people", "validation_people", "test_people"), result["people"], strict=True)
        )
        return {
            "data": "simulated" if self.table.simulated else "real",
            "hardware": HARDWARE,
            **people,
            "budget": f"{budget:g}",
        }


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--setting", choices=PEOPLE, help="Whose views to simulate. Default: both.")
    parser.add_argument("--data", type=Path, help="The real OU-MVLP or OULP, in place of simulated people.")
    parser.add_argument("--protocol", help="As for `gaitembed eval`. Default: the data set's own.")
    parser.add_argument("--budget", type=float, help="Seconds of training for each run.")
    parser.add_argument("--again", action="store_true", help="Train even what has a kept result.")


def contests(options: argparse.Namespace) -> Iterator[Contest]:
    if not ON_GPU:
        torch.set_num_threads(1)
    if options.data:
        table = open_source(options.data)
        setting = data_set.name if (data_set := data_set_of(table)) else ""
        if setting not in PEOPLE:
            raise SystemExit(f"{options.data} is neither OU-MVLP nor OULP. Give --data one of those.")
        yield Contest(setting, table, options.protocol or setting)
        return
    for setting in [options.setting] if options.setting else PEOPLE:
        yield Contest(setting, simulated(setting).table, options.protocol or setting)


def simulated(setting: str) -> Store:
    views = protocol_for(Table(setting, Path(), ())).views
    walks = [(view, f"{take:02d}", int(view)) for take, view in product(range(2), views)]
    name = "bench-{}-{}-{}".format(setting, *PEOPLE[setting])
    return Cast(*PEOPLE[setting], walks, _FRAMES, Preprocessing("standard")).store(name)


@dataclass(frozen=True)
class Cast:
    """Simulated people who each take the same walks."""

    training_people: int
    test_people: int
    walks: list[tuple[str, str, int]]
    """Each walk's view and sequence, and the simulator's angle."""
    frames: int
    preprocessing: Preprocessing

    def store(self, name: str) -> Store:
        """Made once, so that contenders who train on different days meet the same people."""
        path, people = RUNS / "stores" / name, self.training_people + self.test_people
        with suppress(gaitembed.GaitError):  # absent or unfinished
            return Store.open(path)
        clips = track(parallel_map(self.clips_of, range(people)), "Simulating", people)
        return write_store(chain.from_iterable(clips), path, self.preprocessing, "simulated")

    def clips_of(self, person: int) -> list[Clip]:
        name, split = f"{person + 1:05d}", "train" if person < self.training_people else "test"
        return [
            Clip.from_frames(
                Walk(f"{name}/{sequence}/{view}", name, view, sequence, extra={"split": split}),
                align(walk_masks(0, person, int(sequence), angle, self.frames), self.preprocessing).frames,
            )
            for view, sequence, angle in self.walks
        ]
