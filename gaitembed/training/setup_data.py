"""From a recipe's [data] to a prepared store, and which of its people train and validate."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from gaitembed.console import note, track
from gaitembed.data.sources import open_source
from gaitembed.data.store import Store, is_store, prepare, require_usable, store_of, write_store
from gaitembed.database.names import check_spellings
from gaitembed.datasets import Protocol
from gaitembed.errors import GaitError
from gaitembed.files import atomic_write
from gaitembed.simulation import Population, population_clips
from gaitembed.simulation.pictures import pictured_clips
from gaitembed.simulation.population import person_clips
from gaitembed.training.recipe import Recipe
from gaitembed.training.settings import DataSettings, ValidationSettings
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Table


@dataclass(frozen=True)
class Roles:
    """Each person's rows of the store, in the order of their names."""

    training: dict[str, np.ndarray]
    validation: dict[str, np.ndarray]


def assign_roles(
    store: Store, protocol: Protocol, validation: ValidationSettings, learns: bool = True
) -> Roles:
    """Validation people come out of the protocol's training half, and never from its test people."""
    split = protocol.split(store.table)
    if learns and split.origin and not split.train:
        raise GaitError(
            f"{split.origin} marks none of these people as train. Mark those who may be trained on."
        )
    rows: dict[str, list[int]] = {name: [] for name in sorted(split.train)}
    for row, walk in enumerate(store.table.walks):
        if walk.subject in rows:
            rows[walk.subject].append(row)
    aside = validation_people(split.train, validation)
    roles = Roles(
        training={name: np.array(own) for name, own in rows.items() if learns and name not in aside},
        validation={name: np.array(own) for name, own in rows.items() if name in aside},
    )
    listed = f", split by {split.origin}" if split.origin else ""
    note(
        f"Protocol {protocol.name}{listed}: {len(roles.training):,} people train, {len(aside):,} validate "
        f"and {len(split.test):,} are left to test. {protocol.caveat}".strip()
    )
    return roles


def validation_people(training_half: Collection[str], settings: ValidationSettings) -> set[str]:
    """The seed has no say, so that the runs which are later fused have all left out the same people."""
    if not settings.share:
        return set()
    count = min(max(round(settings.share * len(training_half)), 2), settings.most_people)
    return set(sorted(training_half, key=lambda name: hashlib.sha256(ascii(name).encode()).digest())[:count])


def find_data(recipe: Recipe, given: Table | None = None) -> Table | Population:
    """`given` are walks from Python, which have no path that opens them again."""
    data = recipe.settings.data
    if data.simulate:
        return data.simulate
    if data.source is None:
        raise GaitError(f"{recipe.name} names no data. Give it yours with --data.")
    if not given and not Path(data.source).expanduser().exists():
        raise GaitError(f"no data at {data.source}. {_how_to_get(data)}")
    table = given or open_source(data.source)
    if not table.subjects:
        raise GaitError(
            f"{'the data' if given else data.source} does not say whose walks it holds. Arrange it as "
            "<person>/<walk>/<frames> or <person>/<video>, or list it in a manifest with a subject column."
        )
    check_spellings(table.subjects, "person")
    return table


def prepared(
    table: Table, is_given: bool, preprocessing: Preprocessing, settings: DataSettings, private: Path | None
) -> Store:
    """Its store under `data.store`, where runs share it. If it is not there yet, `private` takes it."""
    require_usable(table, preprocessing, settings.segmenter)
    if (store := store_of(table)) and table == store.table:
        return store
    # Walks from Python may be any part of what lies under their root.
    chosen = [(row.path, row.subject, row.view, row.sequence) for row in table.rows] if is_given else None
    details = filter(None, [settings.segmenter, chosen])
    name = name_by_content(table.layout, table.root.resolve(), preprocessing, *details)
    shared = Path(settings.store).expanduser() / name
    folder = private / name if private and not is_store(shared) else shared
    return prepare(table, folder, preprocessing, segmenter=settings.segmenter, promptly=True)


def simulated(
    population: Population, preprocessing: Preprocessing, stores: Path, pictures: bool = False
) -> Store:
    """Rendered once, and then found again in `stores`. With `pictures`, it holds their true masks."""
    of_person = pictured_clips if pictures else person_clips
    # One person stands for the simulator's version, so that a changed simulator gets a new store.
    first = of_person(population, preprocessing, 0)
    sample = [(clip.energy if clip.pictures is None else clip.pictures).tobytes() for clip in first]
    path = stores / name_by_content("simulated", population, preprocessing, sample)
    with FileLock(stores / f".{path.name}.lock"):  # a second run waits for these people, and reuses them
        with suppress(GaitError):  # absent or unfinished
            store = Store.open(path)
            if not pictures or _has_pictures(store):
                return store
        walks = population.people * population.walks
        clips = track(population_clips(population, preprocessing, of_person), "Simulating", walks)
        return write_store(
            _saving_pictures(clips, path) if pictures else clips, path, preprocessing, "simulated"
        )


def pictures_of(store: Path) -> Path:
    """The file beside a simulated store that holds a picture for each of its frames."""
    return store.with_name(f"{store.name}-pictures.u8")


def _has_pictures(store: Store) -> bool:
    path = pictures_of(store.path)
    return path.is_file() and path.stat().st_size == store.lengths.sum() * store.energy[0].size


def _saving_pictures(clips: Iterable[Clip], store: Path) -> Iterator[Clip]:
    with atomic_write(pictures_of(store)) as file:
        for clip in clips:
            file.write(np.asarray(clip.pictures).data)
            yield clip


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
