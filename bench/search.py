"""Times a large gallery's search beside FAISS's flat index, and a one-off search beside importing torch.

python bench/search.py --embeddings F.npz    # from `gaitembed embed`; perturbed copies make up the million
python bench/search.py --walks 100000        # made-up vectors

A million walks of 512 floats take about 3 GB of temporary disk and 6 GB of memory.
"""

import argparse
import resource
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import faiss
import numpy as np

from gaitembed.data.table import Walk
from gaitembed.gallery import Gallery, Query, cache
from gaitembed.gallery.database import Database
from gaitembed.gallery.store import Entry, Store
from gaitembed.simulation.datasets import synthesize

QUERIES, SINGLE_QUERIES = 1000, 50
DISTINCT, WALKS_A_PERSON = 100_000, 8
PERTURBATION = 0.1  # the length of the noise on a copy

random = np.random.default_rng(0)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def made_up(count: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Vectors and their people. As in trained embeddings, a few directions hold most of the variance."""
    people = np.arange(count) // WALKS_A_PERSON
    centres = random.standard_normal((people[-1] + 1, dimensions), np.float32)
    vectors = centres[people] + 0.6 * random.standard_normal((count, dimensions), np.float32)
    return unit(vectors / (1 + np.arange(dimensions, dtype=np.float32) / 16)), people.astype(str)


def fill(path: Path, vectors: np.ndarray, people: np.ndarray, walks: int) -> faiss.IndexFlatL2:
    """Each round of copies is a new set of people. The energy images are stubs, which no search reads."""
    flat = faiss.IndexFlatL2(vectors.shape[1])
    with closing(Database(path)) as database, database.writing() as connection:
        store = Store(connection)
        store.delete(store.subjects())
        for start in range(0, walks, len(vectors)):
            copies = vectors[: walks - start]
            if start:
                copies = unit(copies + PERTURBATION * unit(random.standard_normal(copies.shape, np.float32)))
            flat.add(copies)
            for row, (vector, person) in enumerate(zip(copies, people, strict=False), start):
                stub = np.array([[row]]).view(np.uint8)
                store.insert(Entry(Walk(str(row), f"{person}/{start}"), "manifest", stub, vector))
        report("Building the index and calibrating", timed(cache.refresh, store))
    return flat


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def report(work: str, seconds: float, flat_seconds: float | None = None) -> None:
    beside = (
        f"; flat {1000 * flat_seconds:,.2f} ms, {flat_seconds / seconds:.1f} times" if flat_seconds else ""
    )
    print(f"{work}: {1000 * seconds:,.2f} ms{beside}", flush=True)


def compare(gallery: Gallery, flat: faiss.IndexFlatL2, vectors: np.ndarray) -> None:
    queries = [Query(Walk(""), vector) for vector in vectors]
    report("Opening the index", timed(gallery.search_embedded, queries[:1]))
    ours = median(timed(gallery.search_embedded, [query]) for query in queries[:SINGLE_QUERIES])
    report("One query", ours, median(timed(flat.search, one[None], 5) for one in vectors[:SINGLE_QUERIES]))
    report(f"{QUERIES:,} queries", timed(gallery.search_embedded, queries), timed(flat.search, vectors, 5))
    found = [int(result.matches[0].path) for result in gallery.search_embedded(queries)]
    print(f"The same top match: {100 * np.mean(found == flat.search(vectors, 1)[1][:, 0]):.1f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--walks", type=int, default=1_000_000)
    parser.add_argument("--embeddings", type=Path, help="the model's; default: made-up vectors")
    parser.add_argument("--model", help="default: the bundled model")
    options = parser.parse_args()

    with TemporaryDirectory() as folder, Gallery(Path(folder, "bench.gallery"), options.model) as gallery:
        synthesize(Path(folder, "people"), 2, views=[90])
        walk = min(Path(folder, "people").glob("*/*"))
        gallery.add(walk, subject="first")
        if options.embeddings:
            vectors, people = (np.load(options.embeddings)[name] for name in ("embeddings", "subject"))
        else:
            vectors, people = made_up(min(options.walks, DISTINCT) + QUERIES, gallery.model.embed(walk).size)
        held_out, enrolled = np.split(random.permutation(len(vectors)), [QUERIES])
        print(f"{options.walks:,} walks of {vectors.shape[1]} floats, {faiss.omp_get_max_threads()} threads")
        compare(
            gallery, fill(gallery.path, vectors[enrolled], people[enrolled], options.walks), vectors[held_out]
        )
        for work, command in (
            ("Importing torch", ("-c", "import torch")),
            ("A one-off search", ("-m", "gaitembed", "search", gallery.path, walk)),
        ):
            report(work, median(timed(python, *command) for _ in range(3)))
    print(f"Peak memory, flat included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


if __name__ == "__main__":
    main()
