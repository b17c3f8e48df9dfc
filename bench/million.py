"""Large galleries of simulated people, for bench/search.py and bench/unknown.py. Made once for each model.

The million is drawn to match the model's vectors of 3,600 simulated walks: 100,000 distinct vectors, and
nine perturbed copies of each. All of it stays under runs/bench/.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gaitembed
from gaitembed.baselines.method import unit
from gaitembed.console import note, track
from gaitembed.files import atomic_write
from gaitembed.models import Matcher
from gaitembed.simulation import Population, population_clips, walk_masks

FOLDER = Path(__file__).parents[1] / "runs" / "bench"
POPULATION = Population(people=600, walks=6, frames=32)
PEOPLE, WALKS_EACH, ROUNDS, QUERIES = 12_500, 8, 10, 1000
GAUSSIANS = 8
PERTURBATION = 0.1  # the length of the noise on a copy


@dataclass(frozen=True)
class Million:
    path: Path
    members: np.ndarray
    """Further walks of enrolled people."""
    strangers: np.ndarray
    model: str
    """Its identity."""


def million() -> Million:
    model = gaitembed.load()
    path = FOLDER / model.identity / "million.gallery"
    walks = kept(
        path.with_name("population.npy"),
        lambda: model.embed(population_clips(POPULATION, model.preprocessing)),
    )
    drawn = like(walks.reshape(POPULATION.people, POPULATION.walks, -1), PEOPLE + QUERIES, WALKS_EACH + 1)
    kept(path.with_name("distinct.npy"), lambda: np.concatenate(drawn[:PEOPLE, 1:]))
    if not path.exists():
        note("Enrolling a million walks")
        vectors, draft = np.concatenate(list(rounds(path))), path.with_name("draft.gallery")
        rows = np.arange(len(vectors))
        with gaitembed.Gallery(draft, model) as gallery:
            gallery.add({"embeddings": vectors, "subject": rows // WALKS_EACH, "path": rows})
        draft.replace(path)
    return Million(path, drawn[:QUERIES, 0], drawn[PEOPLE:, 0], model.identity)


def like(vectors: np.ndarray, people: int, each: int) -> np.ndarray:
    """(people, each, dimensions) from a mixture of Gaussians that is fitted to `vectors`, of the same shape.

    With this many, an inverted index misses about as often as it does among the vectors themselves.
    """
    import faiss

    random, walks = np.random.default_rng(0), np.concatenate(vectors)
    within = vectors.var(1, ddof=1).mean(0).sum() / walks.var(0).sum()
    clusters = faiss.Kmeans(walks.shape[1], GAUSSIANS)
    clusters.train(walks)
    labels = clusters.assign(walks)[1]
    chosen, drawn = random.choice(labels, people), np.empty((people, each, walks.shape[1]), np.float32)
    for label in range(GAUSSIANS):
        own, count = walks[labels == label], np.sum(chosen == label)
        weights = random.normal(0, (1 - within) ** 0.5, (count, 1, len(own)))
        weights = weights + random.normal(0, within**0.5, (count, each, len(own)))
        drawn[chosen == label] = (
            own.mean(0) + weights.astype(np.float32) @ (own - own.mean(0)) / len(own) ** 0.5
        )
    return unit(drawn)


def rounds(gallery: Path) -> Iterator[np.ndarray]:
    """The million's vectors, a tenth at a time. Each round of copies counts as new people."""
    random, distinct = np.random.default_rng(0), np.load(gallery.with_name("distinct.npy"))
    yield distinct
    for _ in range(ROUNDS - 1):
        yield unit(distinct + PERTURBATION * unit(random.standard_normal(distinct.shape, np.float32)))


def side_views(model: Matcher, people: int, take: int) -> np.ndarray:
    """One walk each of people whom no model is trained on."""

    def embedded() -> np.ndarray:
        hundreds = np.array_split(range(people), people // 100)
        masks = ([walk_masks(0, int(person), take, 90, 30) for person in some] for some in hundreds)
        return np.concatenate([model.embed(each) for each in track(masks, "Simulating", len(hundreds))])

    return kept(FOLDER / model.identity / f"side-{people}-{take}.npy", embedded)


def kept(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    if not path.exists():
        with atomic_write(path) as file:
            np.save(file, make())
    return np.load(path)
