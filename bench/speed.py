"""Times the simulator, `prepare` and embedding, through the command line and Python.

python bench/speed.py CASIA_A
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from time import perf_counter

import cv2
import torch
from common import write
from joblib import cpu_count
from torch import nn

import gaitembed
from gaitembed.data.reader import read_clips
from gaitembed.data.sources import open_source
from gaitembed.data.store import prepare
from gaitembed.data.table import Clip
from gaitembed.models.backbones import Residual, convolution
from gaitembed.simulation import Population, population_clips


def best_of_three(work: Callable[[], object]) -> float:
    def once() -> float:
        start = perf_counter()
        work()
        return perf_counter() - start

    return min(once() for _ in range(3))


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def decode_only(folders: list[list[str]]) -> None:
    with ThreadPoolExecutor(cpu_count()) as pool:
        list(
            pool.map(lambda files: [cv2.imread(file, cv2.IMREAD_GRAYSCALE).shape for file in files], folders)
        )


def gaitbase_trunk() -> nn.Module:
    """The per-frame part of GaitBase, with random weights. Its head would only add to the time."""
    stages = [Residual(*stage) for stage in ((64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 1))]
    trunk = nn.Sequential(convolution(1, 64), nn.ReLU(), *stages).eval()
    assert sum(parameter.numel() for parameter in trunk.parameters()) == 4_896_960  # as its layers add up
    return trunk


@torch.no_grad()
def one_at_a_time(trunk: nn.Module, clips: list[Clip]) -> None:
    """As OpenGait tests."""
    for clip in clips:
        trunk(torch.from_numpy(clip.frames)[:, None] / 255).amax(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("casia_a", type=Path)
    source = parser.parse_args().casia_a
    model, table, population = gaitembed.load(device="cpu"), open_source(source), Population(people=128)
    folders = [[str(file) for file in Path(walk.path).glob("*.png")] for walk in table.walks]
    clips, frames = list(read_clips(table, model.preprocessing)), sum(map(len, folders))
    trunk, few = gaitbase_trunk(), clips[::30]

    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, str(number)) for number in count())
        gallery, one_walk = next(paths), table.walks[0].path
        gaitembed.Gallery(gallery).add(table)
        jobs = {
            "simulate and align": (
                population.people * population.walks * population.frames,
                lambda: sum(1 for _ in population_clips(population, model.preprocessing)),
            ),
            "bare PNG decoding": (frames, lambda: decode_only(folders)),
            "prepare": (frames, lambda: prepare(table, next(paths), model.preprocessing)),
            "embed aligned walks": (frames, lambda: model.embed_clips(clips)),
            "GaitBase trunk": (sum(len(clip.frames) for clip in few), lambda: one_at_a_time(trunk, few)),
            "embed from PNG": (frames, lambda: model.embed(source)),
            "gaitembed prepare": (
                frames,
                lambda: python("-m", "gaitembed", "prepare", source, "--out", next(paths)),
            ),
            "gaitembed index": (
                frames,
                lambda: python("-m", "gaitembed", "index", source, "--out", next(paths)),
            ),
            "gaitembed search": (0, lambda: python("-m", "gaitembed", "search", gallery, one_walk)),
            "gaitembed --help": (0, lambda: python("-m", "gaitembed", "--help")),
            "import torch": (0, lambda: python("-c", "import torch")),
        }
        rows = []
        for name, (size, work) in jobs.items():
            seconds = best_of_three(work)
            rate = round(size / seconds) or ""
            rows.append(
                {"work": name, "cores": cpu_count(), "seconds": f"{seconds:.2f}", "frames_a_second": rate}
            )
    write("speed", rows)


if __name__ == "__main__":
    main()
