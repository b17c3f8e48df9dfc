"""Times reading and embedding a data set's walks, for bench/speed.py. Embedding's times are for one frame.

What needs torch is imported where it is used, so that it is in no other work's peak memory.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import cv2
from costs import Cost, cost_of
from joblib import cpu_count

import gaitembed
from gaitembed.data.reader import read_clips
from gaitembed.data.store import prepare
from gaitembed.walks.preprocessing import Preprocessing

DECODING = """
import concurrent.futures, pathlib, sys, cv2
files = [str(file) for file in pathlib.Path(sys.argv[1]).rglob("*.png")]
cores = int(sys.argv[2])
with concurrent.futures.ThreadPoolExecutor(cores) as pool:
    list(pool.map(lambda core: [cv2.imread(file, 0).shape for file in files[core::cores]], range(cores)))
"""
# Each one's backbone, and of how many walks it takes one, since it is that much slower.
PEERS = {"GaitSet": ("gaitset", 6), "GaitBase": ("gaitbase", 30)}


def decoded(source: Path) -> Cost:
    """`DECODING`, less its start and the search for the files."""
    files, cores = [str(file) for file in source.rglob("*.png")], cpu_count()

    def decode(core: int) -> list[tuple[int, ...]]:
        return [cv2.imread(file, cv2.IMREAD_GRAYSCALE).shape for file in files[core::cores]]

    with ThreadPoolExecutor(cores) as pool:
        return cost_of(lambda: list(pool.map(decode, range(cores))))


def prepared(source: Path) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, str(number)) for number in count())
        return cost_of(lambda: prepare(gaitembed.open(source), next(paths), Preprocessing()))


def precisions() -> list[str]:
    import torch

    from gaitembed.hardware import training_dtype

    return ["float32", "bfloat16"] if training_dtype(torch.device("cpu")) == torch.bfloat16 else ["float32"]


def embedded(source: Path, name: str = "bundled", precision: str = "auto") -> Cost:
    """Of walks that are aligned already. A peer has random weights, and its batch norm is folded too."""
    from gaitembed.models import build
    from gaitembed.models.config import Branch, ModelConfig

    os.environ["GAITEMBED_PRECISION"] = precision
    backbone, every = PEERS.get(name, (None, 1))
    model = build(ModelConfig((Branch(backbone),))).eval() if backbone else gaitembed.load(name, "cpu")
    table = gaitembed.open(source)
    clips = list(read_clips(table.with_rows(table.rows[::every]), model.preprocessing))
    return cost_of(lambda: model.embed(clips), items=sum(len(clip.frames) for clip in clips))


def embedded_from_files(source: Path) -> Cost:
    model = gaitembed.load(device="cpu")
    return cost_of(lambda: model.embed(source), items=len(list(source.rglob("*.png"))))


def indexed(source: Path) -> Cost:
    model = gaitembed.load(device="cpu")

    def index() -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            gaitembed.Gallery(Path(folder, "new"), model) as gallery,
        ):
            gallery.add(source)

    return cost_of(index, items=len(list(source.rglob("*.png"))))


def simulated(source: Path) -> Cost:
    """Its peak memory leaves out the workers'."""
    from gaitembed.simulation import Population, population_clips

    people = Population(people=128)
    frames = people.people * people.walks * people.frames
    return cost_of(lambda: sum(1 for _ in population_clips(people, Preprocessing())), items=frames)
