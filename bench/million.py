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
    """(people, each, dimensions) with the covariances that `vectors` have between people and within them."""
    random, (_, walks, dimensions) = np.random.default_rng(0), vectors.shape
    means = vectors.mean(1)
    within = np.cov(np.concatenate(vectors - means[:, None]).T) * walks / (walks - 1)

    def drawn(covariance: np.ndarray, *shape: int) -> np.ndarray:
        variances, axes = np.linalg.eigh(covariance)
        scaled = (axes * np.sqrt(variances.clip(0))).astype(np.float32)
        return random.standard_normal((*shape, dimensions), np.float32) @ scaled.T

    centres = means.mean(0) + drawn(np.cov(means.T) - within / walks, people)
    return unit(centres[:, None] + drawn(within, people * each).reshape(people, each, -1))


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
