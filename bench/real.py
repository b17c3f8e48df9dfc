"""The real-people score: the mean of four rank-1s, each of single walks, on CASIA-A, CASIA-C and KTH.

python bench/real.py DATA [--model M]... [--gaitset CHECKPOINT] [--segmenter S]

DATA holds casia-a/, casia-c/ and kth-walking/. Without --model, the figures of the docs are written.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path

import numpy as np
from common import Row, show, write

import gaitembed
from gaitembed.data.reader import read_clips
from gaitembed.data.store import prepare
from gaitembed.models import Matcher
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip

GAITSET_FRAMES = 60  # twice what it was trained on
SCENES = ("d1", "d2", "d4")
PACES = [("fs", "fq"), ("fq", "fs"), ("fb", "fq"), ("fs", "fb")]  # slow, quick, with a bag
HALVES = [("first", "second"), ("second", "first")]
VIEWS = ("00", "45", "90")
# Each part is its data set, and pairs of the gallery's condition and the probes'.
PARTS = {
    "views": ("casia-a", [(f"{a} {g}", f"{b} {p}") for a, b in permutations(VIEWS, 2) for g, p in HALVES]),
    "pace_and_bag": ("casia-c", PACES),
    "scenes": ("kth-walking", list(permutations(SCENES, 2))),
    "clothes": ("kth-walking", [pair for scene in SCENES for pair in permutations([scene, "d3"])]),
}


@dataclass(frozen=True)
class Walks:
    clips: list[Clip]
    people: np.ndarray
    conditions: np.ndarray


def labels(name: str, clip: Clip) -> tuple[str, str]:
    """The person and the condition. Each KTH video shows one person, however many tracks were found."""
    walk, path = clip.walk, Path(clip.walk.path)
    if name == "casia-a":
        return walk.subject, f"{walk.view} {'first' if walk.sequence in ('1', '2') else 'second'}"
    return path.parent.name, path.name[:2]


def read(source: Path, stores: Path, segmenter: str) -> Walks:
    """Through a store, so that the videos are segmented once."""
    store = prepare(
        gaitembed.open(source), stores / f"{source.name}-{segmenter}", Preprocessing(), segmenter=segmenter
    )
    clips = list(read_clips(store, Preprocessing()))
    return Walks(clips, *np.array([labels(source.name, clip) for clip in clips]).T)


def read_all(data: Path, stores: Path, segmenter: str = "neural") -> dict[str, Walks]:
    return {name: read(data / name, stores, segmenter) for name in dict(PARTS.values())}


def mirrored(clips: Iterable[Clip]) -> Iterator[Clip]:
    return (Clip.from_frames(clip.walk, clip.frames[..., ::-1].copy()) for clip in clips)


def distances(model: Matcher, clips: list[Clip]) -> np.ndarray:
    """People walk both ways. A model that is not the same for a mirror image gets the nearest pairing."""
    features = model.describe(clips).features
    sides = [features] if model.config.mirror else [features, model.describe(mirrored(clips)).features]
    return np.min([model.distance(*pair) for pair in product(sides, sides)], 0)


def rank1(apart: np.ndarray, walks: Walks, gallery_condition: str, probe_condition: str) -> float:
    """Among the probes whose person is in the gallery."""
    gallery = walks.conditions == gallery_condition
    probes = (walks.conditions == probe_condition) & np.isin(walks.people, walks.people[gallery])
    nearest = apart[np.ix_(probes, gallery)].argmin(1)
    return 100 * float(np.mean(walks.people[gallery][nearest] == walks.people[probes]))


def scored(model: Matcher, data: dict[str, Walks], frames: int | None = None) -> Row:
    apart = {
        name: distances(model, [Clip.from_frames(clip.walk, clip.frames[:frames]) for clip in walks.clips])
        for name, walks in data.items()
    }
    parts = {
        part: float(np.mean([rank1(apart[name], data[name], *pair) for pair in pairs]))
        for part, (name, pairs) in PARTS.items()
    }
    people = sum(len(set(walks.people)) for walks in data.values())
    return {"people": people, "score": float(np.mean(list(parts.values())))} | parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", help="default: gei and bundled")
    parser.add_argument("--gaitset", help="GaitSet's published weights, after `gaitembed import`")
    parser.add_argument("--segmenter", default="neural")
    parser.add_argument("--stores", type=Path, default=Path("runs/real"))
    options = parser.parse_args()
    data = read_all(options.data, options.stores, options.segmenter)
    rows = [
        {"model": name} | scored(gaitembed.load(name), data) for name in options.model or ["gei", "bundled"]
    ]
    if options.gaitset:
        rows.append({"model": "gaitset"} | scored(gaitembed.load(options.gaitset), data, GAITSET_FRAMES))
    if options.model:
        show(rows)
    else:
        write(f"real_{options.segmenter}", rows)


if __name__ == "__main__":
    main()
