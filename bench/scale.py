"""Reading batches from disk, training at OU-MVLP's size, and `prepare`, `index` and `eval` on ten times more.

python bench/scale.py               # Linux; needs 3 GB in the temporary folder, which must be on a disk
python bench/scale.py --rehearse    # a tenth of the size, and writes no results

Each measurement is a process of its own, whose private memory an rlimit holds to 4 GB.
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
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
from common import Row, show, write
from joblib import cpu_count

import gaitembed
from gaitembed.cli import main as command_line
from gaitembed.data.journal import Journal, checksum
from gaitembed.data.store import HEADER, Store, write_store
from gaitembed.datasets import protocol_for
from gaitembed.simulation.datasets import synthesize
from gaitembed.training.batches import Batches
from gaitembed.training.recipe import read_recipe
from gaitembed.training.setup_model import starting_model
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Table, Walk

MEMORY_ALLOWED = 4 * 10**9
RECIPE = "oumvlp_3dcnn_attn"
# The recipe's own batch, with a network so narrow that a slower reader would show in the step.
OVERRIDES = ["model.networks.3d_cnn.width=2", "train.steps=12", "train.log_every=1", "validation.share=0"]
PREPROCESSING = Preprocessing("standard")
ROUNDS, BATCHES_IN_A_ROUND = 5, 16
USUAL_PEOPLE = 10  # in OU-MVLP's 14 views, about as many walks as CASIA-A has


def oumvlp_walks(sequences: int) -> tuple[list[Walk], np.ndarray]:
    """OU-MVLP's labels, and lengths of 70 frames on average."""
    random, views = np.random.default_rng(0), protocol_for(Table("oumvlp", Path(), ())).views
    places = list(product(range(1, round(10_307 * sequences / 270_000) + 1), views, ("00", "01")))
    recorded = (places[index] for index in np.sort(random.choice(len(places), sequences, replace=False)))
    walks = [
        Walk(f"/data/OU-MVLP/Silhouette_{view}-{sequence}/{person:05d}", f"{person:05d}", view, sequence)
        for person, view, sequence in recorded
    ]
    return walks, random.integers(40, 101, sequences)


def written_store(path: Path, sequences: int) -> Store:
    """Every frame is on the disk. They are noise, so that nothing can be compressed."""
    noise = np.random.default_rng(0).integers(0, 256, (100, *PREPROCESSING.shape), np.uint8)
    clips = (Clip(walk, noise[0], noise[:n]) for walk, n in zip(*oumvlp_walks(sequences), strict=True))
    return write_store(clips, path, PREPROCESSING, "oumvlp")


def sparse_store(path: Path, sequences: int) -> Store:
    """Its table and GEIs are real. Its frames are a sparse file, which takes no room on the disk."""
    (walks, lengths), blank = oumvlp_walks(sequences), np.zeros(PREPROCESSING.shape, np.uint8)
    write_store((Clip(walk, blank) for walk in walks), path, PREPROCESSING, "oumvlp")
    files = Journal(path, 1, PREPROCESSING.shape)
    sums = {length: [checksum(blank), checksum(np.stack([blank] * length))] for length in set(lengths)}
    table = {"lengths": lengths.tolist(), "checksums": [sums[length] for length in lengths]}
    for file, change in {files.table: table, path / HEADER: {"checksum": ""}}.items():
        file.write_text(json.dumps(json.loads(file.read_bytes()) | change))
    os.truncate(files.frames, int(lengths.sum()) * blank.size)
    return Store.open(path)


def time_reading(path: str, cores: str) -> dict[str, float]:
    """With no network to wait for, and a reader on each core, while walks are checked and once all are."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    store, recipe = Store.open(path), read_recipe(RECIPE, OVERRIDES)
    _, firsts = np.unique([walk.subject for walk in store.table.walks], return_index=True)
    people = np.split(np.arange(len(store.lengths)), firsts[1:])
    batches = Batches(store, people, starting_model(recipe, []), recipe.settings)

    def read(number: int) -> float:
        """Milliseconds a batch, after the store is dropped from the system's cache."""
        with Path(store.frames.filename).open("rb") as frames:
            os.posix_fadvise(frames.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        start = perf_counter()
        for _ in batches.stream(range(number * BATCHES_IN_A_ROUND, (number + 1) * BATCHES_IN_A_ROUND)):
            pass
        return 1000 * (perf_counter() - start) / BATCHES_IN_A_ROUND

    unchecked = read(ROUNDS)
    store.verify()
    before, checked = process_figure("io", "read_bytes"), statistics.median(map(read, range(ROUNDS)))
    from_disk = (process_figure("io", "read_bytes") - before) / (ROUNDS * BATCHES_IN_A_ROUND)
    return {"first_read_ms": unchecked, "read_ms": checked, "disk_mb": from_disk / 1e6}


def time_training(path: str) -> dict[str, float]:
    lines, start = [], perf_counter()
    gaitembed.train(
        RECIPE, path, f"{path}-run", OVERRIDES, "cpu", callback=lambda m: lines.append((perf_counter(), m))
    )
    return {
        "first_loss_ms": 1000 * (lines[0][0] - start),
        "step_ms": 1000 * statistics.median(metrics["step_seconds"] for _, metrics in lines),
    }


def process_figure(file: str, name: str) -> int:
    figures = dict(line.split(":", 1) for line in Path("/proc/self", file).read_text().splitlines())
    return int(figures[name].split()[0])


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
    times = {"read": time_reading, "train": time_training}.get(what, partial(time_command, what))(*arguments)
    # Unlike getrusage's, this peak does not start from the parent's. It counts mapped pages too.
    print(json.dumps(times | {"peak_mb": round(process_figure("status", "VmHWM") * 1024 / 1e6)}))


def reading_rows(folder: Path, sequences: int) -> Iterator[Row]:
    store = written_store(folder / "written", sequences)
    for cores in (count for count in (1, 2, 4, 8) if count <= cpu_count()):
        size = {"store_gb": store.frames.nbytes / 1e9, "cores": cores}
        yield size | measured(folder, "read", store.path, cores)
    shutil.rmtree(store.path)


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
    parser.add_argument("--only", choices=["reading", "training", "commands"])
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--measure", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "reading": reading_rows(Path(folder), 1_200 if options.rehearse else 12_000),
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
