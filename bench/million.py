"""The gallery of a million walks that bench/search.py times, and its queries. Made once, under runs/bench/.

100,000 vectors are the bundled model's embeddings of simulated walks. Nine perturbed copies of each follow.
"""

import hashlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gaitembed
from gaitembed.console import note, track
from gaitembed.database.connection import Database
from gaitembed.database.rows import Entry, Store
from gaitembed.files import atomic_write
from gaitembed.gallery import Gallery, cache
from gaitembed.models import Model, to_bytes
from gaitembed.simulation import Population, walk_masks
from gaitembed.training.sourcing import prepared
from gaitembed.walks.table import Clip, Walk

RUNS = Path(__file__).parents[1] / "runs"
POPULATION = Population(people=12_000, walks=6, frames=32)
EMBEDDED, DISTINCT, ROUNDS, QUERIES = 104_000, 100_000, 10, 1000
PERTURBATION = 0.1  # the length of the noise on a copy


@dataclass(frozen=True)
class Million:
    path: Path
    members: np.ndarray
    """Further walks of enrolled people. No stretch of these walks is enrolled."""
    strangers: np.ndarray
    model: str
    """How the SHA-256 of the model that embedded them all begins."""


def million() -> Million:
    """New weights with vectors of the same length reuse the files. Delete runs/bench/ to embed afresh."""
    model, walk = gaitembed.load(), walk_masks(0, 0, 0, 90, 30)
    folder = RUNS / "bench" / f"million-{model.embed(walk).size}"
    embeddings, path, draft = folder / "embeddings.npz", folder / "walks.gallery", folder / "draft.gallery"
    if not embeddings.exists():
        embed(model, embeddings)
    with np.load(embeddings) as saved:
        vectors, people, maker = saved["vectors"], saved["people"], str(saved["model"])
        enrolled, members, strangers = split(saved["walks"], people)
    if not path.exists():
        draft.unlink(missing_ok=True)
        with Gallery(draft, model) as gallery:
            gallery.add(walk, "first")  # only `add` creates a gallery
            gallery.remove("first")
        fill(draft, vectors[enrolled], people[enrolled])
        draft.replace(path)
    note("Building the index")  # afresh, so that it is never an earlier release's
    with closing(Database(path)) as database, database.writing() as connection:
        Store(connection).clear_cache()
        cache.refresh(Store(connection))
    return Million(path, vectors[members], vectors[strangers], maker)


def embed(model: Model, out: Path) -> None:
    """The first window of every walk, then the second half of as many walks as make up the number."""
    store = prepared(POPULATION, model.preprocessing, RUNS / "stores")
    walks = store.table.walks
    stretches = [(walk, slice(model.config.window)) for walk in walks]
    stretches += [(walk, slice(POPULATION.frames // 2, None)) for walk in walks[: EMBEDDED - len(walks)]]
    clips = (Clip.from_frames(walk, store.clip(walk).frames[stretch]) for walk, stretch in stretches)
    embedded = model.embed_clips(track(clips, "Embedding", EMBEDDED))
    with atomic_write(out) as file:
        np.savez(
            file,
            vectors=embedded.vectors,
            walks=[walk.row for walk in embedded.walks],
            people=[walk.subject for walk in embedded.walks],
            model=hashlib.sha256(to_bytes(model)).hexdigest()[:8],
        )


def split(walks: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows to enrol, the members' queries and the strangers'."""
    random = np.random.default_rng(0)
    once = np.flatnonzero(np.bincount(walks)[walks] == 1)
    shuffled = random.permutation(np.unique(people[once]))
    away = np.isin(people, shuffled[: QUERIES // 4])
    strangers = random.choice(np.flatnonzero(away), QUERIES, replace=False)
    members = random.choice(once[~away[once]], QUERIES, replace=False)
    return np.setdiff1d(np.flatnonzero(~away), members)[:DISTINCT], members, strangers


def fill(path: Path, vectors: np.ndarray, people: np.ndarray) -> None:
    """Each round of copies is a new set of people. A walk's path is its row, and its energy image a stub."""
    random = np.random.default_rng(0)
    with closing(Database(path)) as database, database.writing() as connection:
        store = Store(connection)
        for turn in track(range(ROUNDS), "Enrolling", ROUNDS):
            noise = PERTURBATION * unit(random.standard_normal(vectors.shape, np.float32))
            copies = unit(vectors + noise) if turn else vectors
            for row, (vector, person) in enumerate(zip(copies, people, strict=True), turn * len(vectors)):
                stub = np.array([[row]]).view(np.uint8)
                store.insert(Entry(Walk(str(row), f"{person}/{turn}"), "manifest", stub, vector))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
