"""View rectification on KTH: the diagonal walks (d2) against the side views (d1 and d4), by rank-1.

python bench/rectification.py DATA

DATA holds kth-walking/.
"""

from itertools import permutations

import kth
import numpy as np
from common import Row, write
from real import Walks, distances, rank1

import gaitembed

PARTS = {
    "diagonal": [pair for side in ("d1", "d4") for pair in permutations(["d2", side])],
    "side": list(permutations(["d1", "d4"])),
}


def scored(name: str, walks: Walks) -> Row:
    model = gaitembed.load(name)
    if model.extras:  # the angles are the same whichever way someone walks, so they need no mirror image
        vectors = model.embed(walks.clips)
        apart = model.distance(vectors, vectors)
    else:
        apart = distances(model, walks.clips)
    return {"model": name, "people": len(set(walks.people))} | {
        part: float(np.mean([rank1(apart, walks, *pair) for pair in pairs])) for part, pairs in PARTS.items()
    }


if __name__ == "__main__":
    options = kth.parser(__doc__).parse_args()
    walks = kth.read(options.data, options.cache)
    write("rectification", [scored(name, walks) for name in ("gei", "leg_angles", "rectified")])
