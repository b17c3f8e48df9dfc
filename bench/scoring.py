"""Times OU-MVLP's 14-view protocol on made-up vectors, beside its bare matrix products.

python bench/scoring.py                 # full size: about 133,780 walks
python bench/scoring.py --people 500
"""

import argparse
import resource
import sys
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np

from gaitembed.data.table import Table, Walk
from gaitembed.evaluation import Protocol, protocol_for, score

SHARE_RECORDED = 0.927  # of OU-MVLP's 28 walks a person


def made_up(protocol: Protocol, people: int, dimensions: int, noise: float) -> tuple[list[Walk], np.ndarray]:
    random = np.random.default_rng(0)
    places = product(range(people), protocol.views, ("00", "01"))
    walks = [Walk("", str(person), *place) for person, *place in places if random.random() < SHARE_RECORDED]
    centres = random.standard_normal((people, dimensions), np.float32)
    vectors = noise * random.standard_normal((len(walks), dimensions), np.float32)
    vectors += centres[[int(walk.subject) for walk in walks]]
    return walks, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def time_products(walks: list[Walk], vectors: np.ndarray, protocol: Protocol) -> float:
    views = np.array([walk.view for walk in walks])
    galleries, probes = (
        [vectors[role & (views == view)] for view in protocol.views] for role in protocol.roles(walks)
    )
    start = perf_counter()
    for probe, gallery in product(probes, galleries):
        np.matmul(probe, gallery.T)
    return perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--people", type=int, default=5154)
    parser.add_argument("--dimensions", type=int, default=256)
    parser.add_argument("--noise", type=float, default=1.5, help="more gives a weaker model")
    options = parser.parse_args()

    protocol = protocol_for(Table("oumvlp", Path(), ()))
    walks, vectors = made_up(protocol, options.people, options.dimensions, options.noise)
    products = time_products(walks, vectors, protocol)
    start = perf_counter()
    evaluation = score(walks, vectors, protocol)
    scoring = perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print("walks,rank1,products_s,scoring_s,ratio,peak_gb")
    print(
        f"{len(walks)},{evaluation.cross_view_rank1},{products:.2f},{scoring:.2f},"
        f"{scoring / products:.2f},{peak:.2f}"
    )


if __name__ == "__main__":
    main()
