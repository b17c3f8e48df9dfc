"""Times reading and embedding a data set's walks, for bench/speed.py. Embedding's times are for one frame.

What needs torch is imported where it is used, so that it is in no other work's peak memory.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import cv2
from costs import Cost, cost_of
from joblib import cpu_count

import gaitembed
from gaitembed.data.reader import clips_of
from gaitembed.data.sources import open_source
from gaitembed.data.store import prepare
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip

DECODING = """
import concurrent.futures, pathlib, sys, cv2
files = [str(file) for file in pathlib.Path(sys.argv[1]).rglob("*.png")]
cores = int(sys.argv[2])
with concurrent.futures.ThreadPoolExecutor(cores) as pool:
    list(pool.map(lambda core: [cv2.imread(file, 0).shape for file in files[core::cores]], range(cores)))
"""
GAITBASE_TAKES_EVERY = 30  # of the walks, since it needs about a second for each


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
        return cost_of(lambda: prepare(open_source(source), next(paths), Preprocessing()))


def embedded(source: Path) -> Cost:
    model, clips = gaitembed.load(device="cpu"), list(clips_of(source, Preprocessing()))
    return cost_of(lambda: model.embed_clips(clips), items=_frames(clips))


def embedded_by_gaitbase(source: Path) -> Cost:
    """One whole sequence at a time, as OpenGait tests. The weights are random."""
    from gaitembed.models import Model
    from gaitembed.models.config import Branch, ModelConfig

    model = Model(ModelConfig((Branch("gaitbase"),)))
    clips = list(clips_of(source, model.preprocessing))[::GAITBASE_TAKES_EVERY]
    return cost_of(lambda: model.describe(clips), items=_frames(clips))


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


def _frames(clips: list[Clip]) -> int:
    return sum(len(clip.frames) for clip in clips)
