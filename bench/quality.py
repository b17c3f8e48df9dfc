"""What the quality check refuses and warns of, among real walks, simulated ones, and things that do not walk.

python bench/quality.py DATA

DATA holds the unpacked folders casia-a and casia-c.
"""

import runpy
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from common import Row, write

from gaitembed.data.reader import read_clips
from gaitembed.simulation import walk_masks
from gaitembed.walks.alignment import align
from gaitembed.walks.faults import LEAST_FRAMES, Unusable
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.quality import check

KINDS = runpy.run_path(str(Path(__file__).parents[1] / "tests/walks/not_walks.py"))["KINDS"]
SEED = 100  # the limits were chosen on other simulated people
PEOPLE, EACH_KIND = 120, 30


def judged(masks: str, walks: Iterable[np.ndarray]) -> Row:
    counts = Counter[str]()
    for frames in walks:
        try:
            counts["refused" if len(frames) < LEAST_FRAMES else "poor" if check(frames) else "fine"] += 1
        except Unusable:
            counts["refused"] += 1
    return {"masks": masks, **{verdict: counts[verdict] for verdict in ("fine", "poor", "refused")}}


def main(data: Path) -> None:
    settings, random = Preprocessing(), np.random.default_rng(SEED)
    rows = [
        judged(name, (clip.frames for clip in read_clips(data / name, settings, check=False)))
        for name in ("casia-a", "casia-c")
    ]
    walks = [
        walk_masks(SEED, person, 0, 45 * (person % 8), 40, ("usual", "coat", "bag")[person % 3])
        for person in range(PEOPLE)
    ]
    rows.append(judged("simulated", (align(walk, settings).frames for walk in walks)))
    for kind in KINDS:
        rows.append(
            judged(kind.__name__, (align(kind(walk, random), settings).frames for walk in walks[:EACH_KIND]))
        )
    write("quality", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
