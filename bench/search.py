"""Times the search of a large gallery, and of the same vectors in FAISS's flat index, for bench/speed.py."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from costs import Cost, cost_of
from million import ROUNDS, rounds

from gaitembed import Gallery

K = 5  # the default of `search`
SINGLE_FLAT_QUERIES = 20  # each costs the same


@dataclass(frozen=True)
class Searches:
    one: Cost
    batch: Cost
    top: list[np.ndarray]
    """For each set of queries, the rows of their nearest walks."""


def through_gallery(path: Path, *sets: np.ndarray) -> Searches:
    """With all that a user gets: distinct people, their labels and a verdict. The first set is timed."""
    with Gallery(path, device="cpu") as gallery:
        queries = [gallery.embed(vectors) for vectors in sets]
        found = [gallery.search_embedded(each, K) for each in queries]
        return Searches(
            cost_of(lambda: [gallery.search_embedded([one], K) for one in queries[0]], items=len(sets[0])),
            cost_of(lambda: gallery.search_embedded(queries[0], K)),
            [np.array([int(result.matches[0].path) for result in results]) for results in found],
        )


def through_flat(path: Path, *sets: np.ndarray) -> Searches:
    import faiss

    flat = faiss.IndexFlatL2(sets[0].shape[1])
    for vectors in rounds(path):
        if not flat.ntotal:  # reserved, so that growing does not double its peak
            flat.codes.resize(ROUNDS * len(vectors) * flat.code_size)
        flat.add(vectors)
    top = [flat.search(vectors, K)[1][:, 0] for vectors in sets]
    singles = sets[0][:SINGLE_FLAT_QUERIES, None]
    return Searches(
        cost_of(lambda: [flat.search(one, K) for one in singles], items=len(singles)),
        cost_of(lambda: flat.search(sets[0], K)),
        top,
    )
