"""GaitNet's two nets trained apart and together, on unseen simulated people and on KTH, by rank-1.

python bench/gaitnet.py DATA [--out DIR]

DATA holds kth-walking/. The two models share their first two stages, and take equal steps in the last.
"""

from dataclasses import replace
from itertools import permutations
from pathlib import Path

import kth
import numpy as np
from common import Row, write
from real import PARTS, Walks, distances, rank1

import gaitembed
from gaitembed.models import Matcher
from gaitembed.models.peers.gaitnet import GaitNetEmbedder
from gaitembed.simulation import Population, population_clips
from gaitembed.simulation.pictures import pictured_clips
from gaitembed.walks.preprocessing import Preprocessing

UNSEEN = Population(people=200, walks=4, frames=28, seed=1)
PAIRS = {
    "simulated": list(permutations(map(str, range(UNSEEN.walks)), 2)),
    "scenes": PARTS["scenes"][1],
    "clothes": PARTS["clothes"][1],
}


def unseen() -> Walks:
    clips = list(population_clips(UNSEEN, Preprocessing(), pictured_clips))
    return Walks(clips, *np.array([(clip.walk.subject, clip.walk.sequence) for clip in clips]).T)


def overlap(model: GaitNetEmbedder, walks: Walks) -> float:
    """Of its masks and the true ones, over their union, for the first walk of each person."""
    clips = walks.clips[:: UNSEEN.walks]
    with model.inference() as frozen:
        found = np.concatenate([frozen.segmented(clip).frames > 127 for clip in clips])
    true = np.concatenate([clip.frames > 127 for clip in clips])
    return 100 * float((found & true).sum() / (found | true).sum())


def scored(model: Matcher, pictures: bool, simulated: Walks, real: Walks) -> Row:
    row: Row = {"simulated_people": UNSEEN.people, "real_people": len(set(real.people))}
    for walks, parts in ((simulated, ["simulated"]), (real, ["scenes", "clothes"])):
        apart = distances(model, [clip if pictures else replace(clip, pictures=None) for clip in walks.clips])
        row |= {part: float(np.mean([rank1(apart, walks, *pair) for pair in PAIRS[part]])) for part in parts}
    return row | {"overlap": overlap(model, simulated) if pictures else ""}


def main() -> None:
    parser = kth.parser(__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gaitnet-bench"))
    options = parser.parse_args()
    together = gaitembed.train("peers/gaitnet", out=options.out)
    last_stage = ["model.stage=apart", f"model.start_from={options.out / 'gaitnet_recognition'}"]
    apart = gaitembed.train("peers/gaitnet", out=options.out / "apart", overrides=last_stage)
    data = unseen(), kth.read(options.data, options.cache)
    rows = [
        ("apart", apart.model, True),
        ("together", together.model, True),
        ("masks", together.model, False),
        ("gei", "gei", False),
    ]
    write(
        "gaitnet",
        [{"model": name} | scored(gaitembed.load(model), pictures, *data) for name, model, pictures in rows],
    )


if __name__ == "__main__":
    main()
