"""What `train finetune` gains on real people whom it has not met.

python bench/finetune.py [--casia-a PATH] [--casia-c PATH] [--kth PATH] [--model M] [--set KEY=VALUE]...

Each PATH is the data set's folder or its store. Half of the people are tuned on and the other half scored,
and then the halves change places. A probe is always matched against walks of another condition.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from itertools import permutations
from pathlib import Path
from statistics import fmean

import numpy as np
import real
from common import Row, show, write

import gaitembed
from gaitembed.data.reader import read_clips
from gaitembed.data.store import prepare, store_of
from gaitembed.evaluation.error_rate import equal_error_rate
from gaitembed.models import Matcher
from gaitembed.walks.table import Table, Walk

CONDITIONS: dict[str, Callable[[Walk], str]] = {
    "casia-a": lambda walk: walk.view,
    "casia-c": lambda walk: walk.sequence[:2],  # normal, slow, fast, or with a bag
    "kth": lambda walk: Path(walk.path).stem,  # outdoors, diagonal, other clothes, or indoors
}


def accuracy(model: Matcher, table: Table, condition: Callable[[Walk], str]) -> tuple[float, float]:
    """Rank-1, as the mean over pairs of conditions, and the equal error rate of all such pairs of walks."""
    clips = list(read_clips(table, model.preprocessing))
    people, conditions = np.array([(clip.walk.subject, condition(clip.walk)) for clip in clips]).T
    walks, apart = real.Walks(clips, people, conditions), real.distances(model, clips)
    rank1 = fmean(real.rank1(apart, walks, *pair) for pair in permutations(set(conditions), 2))
    across, same = conditions[:, None] != conditions, people[:, None] == people
    genuine, impostors = apart[across & same], apart[across & ~same]
    return rank1, 100 * equal_error_rate(genuine, lambda: [impostors], len(impostors), impostors)


def rotations(name: str, source: Path, start: str, overrides: list[str]) -> Iterator[Row]:
    model, table = gaitembed.load(start), gaitembed.open(source)
    if not store_of(table):
        table = prepare(table, Path(name), model.preprocessing).table
    people = table.subjects
    halves = [
        table.select(lambda walk, half=half: walk.subject in half) for half in (people[::2], people[1::2])
    ]
    for rotation, (own, others) in enumerate(permutations(halves), 1):
        run = gaitembed.train(
            "finetune", own, f"{name}-{rotation}", [f"model.start_from={start}", *overrides]
        )
        before, after = (
            accuracy(each, others, CONDITIONS[name]) for each in (model, gaitembed.load(run.model))
        )
        yield {
            "data": name,
            "rotation": rotation,
            "tuned_on": len(own.subjects),
            "scored": len(others.subjects),
            "rank1_before": before[0],
            "rank1_after": after[0],
            "eer_before": before[1],
            "eer_after": after[1],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in CONDITIONS:
        parser.add_argument(f"--{name}", dest=name, type=lambda text: Path(text).resolve(), metavar="PATH")
    parser.add_argument("--model", type=lambda text: str(Path(text).resolve()), help="Default: bundled.")
    parser.add_argument("--set", action="append", default=[], help="As for train. No results are written.")
    options = parser.parse_args()
    sources = {name: vars(options)[name] for name in CONDITIONS if vars(options)[name]}
    if not sources:
        parser.error("give at least one data set.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        start = options.model or "bundled"
        rows = [row for name in sources for row in rotations(name, sources[name], start, options.set)]
    if options.set or options.model:
        show(rows)
    else:
        write("finetune", rows)


if __name__ == "__main__":
    main()
