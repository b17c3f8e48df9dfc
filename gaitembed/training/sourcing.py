"""From a recipe's [data] to a prepared store."""

import hashlib
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from gaitembed.console import track
from gaitembed.data.sources import open_source
from gaitembed.data.store import Store, is_store, prepare, store_of, write_store
from gaitembed.errors import GaitError
from gaitembed.simulation import Population, population_clips
from gaitembed.simulation.population import person_clips
from gaitembed.training.recipe import Recipe
from gaitembed.training.settings import DataSettings
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Table


def find_data(recipe: Recipe) -> Store | Table | Population:
    data = recipe.settings.data
    if data.simulate:
        return data.simulate
    if data.source is None:
        raise GaitError(f"{recipe.name} names no data. Give it yours with --data.")
    source = Path(data.source).expanduser()
    if not source.exists():
        raise GaitError(f"no data at {source}. {_how_to_get(data)}")
    store = (
        Store.open(source) if is_store(source) else None
    )  # kept, since a large table is slow to read again
    table = store.table if store else open_source(source)
    if not table.subjects:
        raise GaitError(
            f"{source} does not say whose walks it holds. Arrange it as <person>/<walk>/<frames>, "
            "or list it in a manifest with a subject column."
        )
    return store or table


def prepared(data: Store | Table | Population, preprocessing: Preprocessing, stores: Path) -> Store:
    if isinstance(data, Table):
        data = store_of(data) or data
    if isinstance(data, Store):
        data.require(preprocessing)
        return data
    if isinstance(data, Table):
        return prepare(
            data, stores / name_by_content(data.layout, data.root.resolve(), preprocessing), preprocessing
        )
    # One person stands for the simulator's version, so that a changed simulator gets a new store.
    sample = [clip.energy.tobytes() for clip in person_clips(data, preprocessing, 0)]
    path = stores / name_by_content("simulated", data, preprocessing, sample)
    with FileLock(stores / f".{path.name}.lock"):  # a second run waits for these people, and reuses them
        with suppress(GaitError):  # absent or unfinished
            return Store.open(path)
        clips = track(population_clips(data, preprocessing), "Simulating", data.people * data.walks)
        return write_store(clips, path, preprocessing, "simulated")


def name_by_content(kind: str, *content: object) -> str:
    """Of a store or a file of templates, so that runs share one and never clash."""
    return f"{kind}-{hashlib.sha256(ascii(content).encode()).hexdigest()[:8]}"


def _how_to_get(data: DataSettings) -> str:
    advice = "Say where yours is with --data."
    if data.apply_at:
        advice += f" To get the data set, apply at {data.apply_at}"
    if data.synth_layout:
        advice += (
            "\nTo try the recipe on simulated people, run\n"
            f"  gaitembed synth --out data/simulated --people 80 --layout {data.synth_layout}\n"
            "and train with --data data/simulated --out runs/trial --set train.steps=2"
        )
    return advice
