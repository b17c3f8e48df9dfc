"""How much a gallery's scores give away, by the template reconstruction of Mohanty, Sarkar and Kasturi.

The distances among some walks of one's own lay them out in a space, by classical multidimensional scaling.
A person's distances from those walks place that person in it, as a weighted sum of the walks. The same sum
of their vectors is the rebuilt template.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gaitembed.baselines.method import unit
from gaitembed.errors import GaitError
from gaitembed.gallery.results import FALSE_MATCH_RATE, Audit, Query
from gaitembed.gallery.searcher import Searcher
from gaitembed.models import Embedder
from gaitembed.simulation import Population, population_clips
from gaitembed.walks.table import Walk

_LEVELS = {"exact": np.inf, "1000": 1000, "100": 100, "10": 10}
_MOST_PEOPLE = 200
_POPULATION = Population(people=64, walks=4, frames=20, seed=2**31)  # whom no recipe trains on


def simulated_probes(model: Embedder, gei_only: bool) -> dict[str, Any]:
    """Walks from all directions, as a source of vectors."""
    if "joints" in model.extras:
        raise GaitError(
            f"{model.name} reads joints, which simulated walks lack. In Python, give `Gallery.audit` videos "
            "of people who are not enrolled."
        )
    clips = population_clips(_POPULATION, model.preprocessing)
    described = model.describe_clips(replace(clip, frames=None) if gei_only else clip for clip in clips)
    return {"embeddings": described.vectors, "partial": described.partial}


def audit(searcher: Searcher, model: Embedder, probes: Sequence[Query]) -> Audit:
    """The target is one walk of each person, since `where` lets a search ask for the distance to one."""
    index, random = searcher.ranker.index, np.random.default_rng(0)
    positions = random.permutation(np.unique(index.rows.people, return_index=True)[1])[:_MOST_PEOPLE]
    targets = [walk.subject for walk in searcher.walks_at(positions).values()]
    vectors = np.array([probe.vector for probe in probes], np.float32)
    scores = model.distance(vectors, index.vectors(positions)).T.astype(float)
    among = model.distance(vectors, vectors).astype(float)

    def named(submitted: np.ndarray) -> list[str | None]:
        queries = [Query(Walk(""), vector, gei_only=probes[0].gei_only) for vector in submitted]
        return [result.identity for result in searcher.search(queries, 1, FALSE_MATCH_RATE, {})]

    accepted = {}
    for name, levels in _LEVELS.items():
        step = max(scores.max(), among.max()) / (levels - 1)
        shown = (scores / step).round() * step if step else scores
        names = named(rebuilt(vectors, among, shown, step))
        accepted[name] = _percent([given == target for given, target in zip(names, targets, strict=True)])
    hit = set(named(vectors))
    from_names = _percent([target in hit for target in targets])
    return Audit(accepted, from_names, len(targets), len(probes), searcher.why_uncalibrated)


def rebuilt(vectors: np.ndarray, among: np.ndarray, scores: np.ndarray, step: float) -> np.ndarray:
    """A unit vector for each target.

    Args:
        vectors: (probes, dimensions)
        among: (probes, probes) distances.
        scores: (targets, probes) distances, rounded to multiples of `step`.
    """
    centring = np.eye(len(among)) - 1 / len(among)
    spreads, axes = np.linalg.eigh(-centring @ among**2 @ centring / 2)
    products = -(scores**2 - (among**2).mean(0)) @ centring / 2
    # An axis counts for little if the probes spread less along it than the scores err. They err by rounding,
    # and by as much as the distances are not Euclidean, which shows as a negative spread.
    errors = len(among) * (scores.mean() * step) ** 2 / 12 + spreads.min() ** 2 + 1e-9
    gains = spreads.clip(0) / (spreads**2 + errors)
    return unit(vectors.mean(0) + (products @ axes * gains) @ axes.T @ (centring @ vectors))


def _percent(outcomes: Sequence[bool]) -> float:
    return round(100 * float(np.mean(outcomes)), 1)
