"""Times the search of a large gallery, and of the same vectors in FAISS's flat index, for bench/speed.py."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from costs import Cost, cost_of

from gaitembed.database.connection import Database
from gaitembed.database.rows import Store
from gaitembed.gallery import Gallery, Query
from gaitembed.walks.table import Walk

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
    queries = [[Query(Walk(""), vector) for vector in vectors] for vectors in sets]
    with Gallery(path, device="cpu") as gallery:
        found = [gallery.search_embedded(each, K) for each in queries]
        return Searches(
            cost_of(lambda: [gallery.search_embedded([one], K) for one in queries[0]], items=len(sets[0])),
            cost_of(lambda: gallery.search_embedded(queries[0], K)),
            [np.array([int(result.matches[0].path) for result in results]) for results in found],
        )


def through_flat(path: Path, *sets: np.ndarray) -> Searches:
    import faiss

    flat = faiss.IndexFlatL2(sets[0].shape[1])
    with closing(Database(path)) as database, database.reading() as connection:
        store = Store(connection)
        ids = store.rows().ids
        flat.codes.resize(len(ids) * flat.code_size)  # reserved, so that growing does not double its peak
        for chunk in np.array_split(ids, 100):
            flat.add(store.vectors(chunk))
    top = [flat.search(vectors, K)[1][:, 0] for vectors in sets]
    singles = sets[0][:SINGLE_FLAT_QUERIES, None]
    return Searches(
        cost_of(lambda: [flat.search(one, K) for one in singles], items=len(singles)),
        cost_of(lambda: flat.search(sets[0], K)),
        top,
    )
