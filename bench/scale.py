"""Training on stores of up to OU-MVLP's size, and `prepare`, `index` and `eval` at ten times the usual size.

python bench/scale.py               # Linux; needs 1 GB of disk in the temporary folder
python bench/scale.py --rehearse    # a tenth of the size, and writes no results

Each measurement is a process of its own, whose private memory an rlimit holds to 4 GB. A store's table and
energy images are real. Its frames are a sparse file, so they are blank and no disk is read for them.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from common import Row, show, write
from joblib import cpu_count

import gaitembed
from gaitembed.cli import main as command_line
from gaitembed.data.journal import Journal
from gaitembed.data.store import Store, write_store
from gaitembed.evaluation import protocol_for
from gaitembed.simulation.datasets import synthesize
from gaitembed.training.api import train
from gaitembed.training.batches import Batches
from gaitembed.training.recipe import read_recipe
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Table, Walk

MEMORY_ALLOWED = 4 * 10**9
RECIPE = "oumvlp_3dcnn_attn"
# The recipe's own batch, with a network so narrow that a slower reader would show in the step.
OVERRIDES = ["model.networks.3d_cnn.width=2", "train.steps=12", "validation.most_people=2"]
BATCHES_READ = 300
USUAL_PEOPLE = 10  # in OU-MVLP's 14 views, about as many walks as CASIA-A has


def sparse_store(path: Path, sequences: int) -> Store:
    """OU-MVLP's labels, with walks of 70 frames on average."""
    random, preprocessing = np.random.default_rng(0), Preprocessing("standard")
    views = protocol_for(Table("oumvlp", path, ())).views
    places = list(product(range(1, round(10_307 * sequences / 270_000) + 1), views, ("00", "01")))
    recorded = (places[index] for index in np.sort(random.choice(len(places), sequences, replace=False)))
    walks = (
        Walk(f"/data/OU-MVLP/Silhouette_{view}-{sequence}/{person:05d}", f"{person:05d}", view, sequence)
        for person, view, sequence in recorded
    )
    blank = np.zeros(preprocessing.shape, np.uint8)
    write_store((Clip(walk, blank) for walk in walks), path, preprocessing, "oumvlp")
    files, lengths = Journal(path, 1, preprocessing.shape), random.integers(40, 101, sequences)
    files.table.write_text(json.dumps(json.loads(files.table.read_bytes()) | {"lengths": lengths.tolist()}))
    os.truncate(files.frames, int(lengths.sum()) * blank.size)
    return Store.open(path)


def at_each_step(action: Callable[[], object]) -> str:
    """An override that makes training call `action` in each step, from a loss that is always 0."""

    @gaitembed.register_loss("Clock")
    class Clock(torch.nn.Module):
        def forward(self, vectors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
            if vectors.requires_grad:
                action()
            return vectors.new_zeros(())

    return "losses.Clock={}"


def time_training(path: str) -> dict[str, float]:
    """Trains through the public call, and then reads many more batches with no network to wait for."""
    moments = []
    clock = at_each_step(lambda: moments.append(perf_counter()))
    start = perf_counter()
    run = train(RECIPE, path, f"{path}-run", [*OVERRIDES, clock], "cpu")
    store, model = Store.open(path), gaitembed.load(run.model, "cpu")
    _, firsts = np.unique([walk.subject for walk in store.table.walks], return_index=True)
    people = np.split(np.arange(len(store.lengths)), firsts[1:])
    batches = Batches(store, people, model, read_recipe(RECIPE).settings)
    reading = perf_counter()
    for _ in batches.stream(range(BATCHES_READ)):
        pass
    return {
        "first_loss_ms": 1000 * (moments[0] - start),
        "step_ms": 1000 * statistics.median(after - before for before, after in pairwise(moments)),
        "read_ms": 1000 * (perf_counter() - reading) / BATCHES_READ,
    }


def time_command(*arguments: str) -> dict[str, float]:
    start = perf_counter()
    command_line(arguments, standalone_mode=False)
    return {"ms": 1000 * (perf_counter() - start)}


def measured(folder: Path, *arguments: object) -> dict[str, float]:
    command = [sys.executable, Path(__file__).resolve(), "--measure", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def measure(what: str, *arguments: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_ALLOWED, MEMORY_ALLOWED))
    times = time_training(*arguments) if what == "train" else time_command(what, *arguments)
    # Unlike getrusage's, this peak does not start from the parent's. It counts mapped pages too.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(json.dumps(times | {"peak_mb": round(int(status["VmHWM"].split()[0]) * 1024 / 1e6)}))


def training_rows(folder: Path, sizes: list[int]) -> Iterator[Row]:
    for sequences in sizes:
        store = sparse_store(folder / f"store-{sequences}", sequences)
        assert store.frames is not None
        size = {"sequences": sequences, "store_gb": store.frames.nbytes / 1e9}
        yield size | {"cores": cpu_count()} | measured(folder, "train", store.path)
        shutil.rmtree(store.path)


def copied(source: Path, out: Path, people: int, copies: int) -> Path:
    """The same people under further numbers. Each copy lacks another frame, so no walk is there twice."""
    for walk, copy in product(list(source.glob("Silhouette_*/*")), range(copies)):
        folder = out / walk.parent.name / f"{int(walk.name) + copy * people:05d}"
        folder.mkdir(parents=True)
        frames = sorted(walk.iterdir())
        del frames[copy + 1]
        for frame in frames:
            os.link(frame, folder / frame.name)
    return out


def command_rows(folder: Path, people: int) -> Iterator[Row]:
    synthesize(folder / "people", people, "oumvlp", frames=25)
    usual, larger = (copied(folder / "people", folder / f"times-{n}", people, n) for n in (1, 10))
    measured(folder, "prepare", usual, "--out", "warm")  # compiles what is compiled once
    for work, source in product(("prepare", "prepare again", "index", "eval"), (usual, larger)):
        command = work.split()[0]
        out = [] if command == "eval" else ["--out", f"{source.name}-{command}"]
        size = {"work": work, "walks": len(list(source.glob("Silhouette_*/*")))}
        yield size | {"cores": cpu_count()} | measured(folder, command, source, *out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=["training", "commands"])
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--measure", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "training": training_rows(Path(folder), [2_700, 27_000 if options.rehearse else 270_000]),
            "commands": command_rows(Path(folder), 2 if options.rehearse else USUAL_PEOPLE),
        }
        for name, rows in parts.items():
            if options.only not in (None, name):
                continue
            if options.rehearse:
                show(list(rows))
            else:
                write(f"scale_{name}", list(rows))


if __name__ == "__main__":
    main()
