"""A simulated population to train on: any camera, any fault, aligned in memory with no files between."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.parallel import parallel_map
from gaitembed.simulation.camera import sample_camera
from gaitembed.simulation.clothes import add_bag, dress, sample_bag, sample_fashion
from gaitembed.simulation.people import GROUP, TRAINING, film, sample_kind, sample_person
from gaitembed.simulation.segmentation import sample_scene
from gaitembed.walks.alignment import align
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk

# Those who are to be told apart mostly have much in common: an age, a climate, a place and a recorder.
# So people come in groups that share these, and `batch.alike` trains on the differences that remain.
_GROUP_SIZE = 16


@dataclass(frozen=True)
class Population:
    people: int
    walks: int = 8
    """Of each person, each from its own direction."""
    frames: int = 32
    seed: int = 0

    def __post_init__(self) -> None:
        if self.people < 2 or self.walks < 2 or not 10 <= self.frames <= 200 or self.seed < 0:
            raise GaitError(
                "a simulated population needs at least 2 people with 2 walks each, 10 to 200 frames "
                "in a walk, and a seed that is not negative."
            )


def population_clips(population: Population, preprocessing: Preprocessing) -> Iterator[Clip]:
    """Rendered on all cores. The result does not depend on how many there are."""
    for clips in parallel_map(partial(person_clips, population, preprocessing), range(population.people)):
        yield from clips


def person_clips(population: Population, preprocessing: Preprocessing, index: int) -> list[Clip]:
    group = index // _GROUP_SIZE
    shared = np.random.default_rng([GROUP, population.seed, group])
    grey, aspect = shared.normal(135, 35), shared.choice([1, shared.uniform(0.88, 1.16)], p=[0.4, 0.6])
    rate = preprocessing.frame_rate * shared.choice([1, 1.2, 0.8], p=[0.7, 0.22, 0.08])
    random = np.random.default_rng([TRAINING, population.seed, index])
    person, name = sample_person(random, sample_kind(shared)), f"sim{population.seed}-{index}"
    clips: list[Clip] = []
    while len(clips) < population.walks:
        outfit = person.outfit
        if random.random() < 0.08:
            outfit = dress(person.body, person.hair_seed, sample_fashion(person.body.female, random), random)
        if random.random() < 0.03:
            outfit = add_bag(outfit, person.body, sample_bag(random), random)
        camera = replace(sample_camera(random.uniform(0, 360), random), aspect=aspect)
        scene = sample_scene(grey, random.random() < 0.8, random)
        times = np.arange(population.frames) / (rate / 2 if random.random() < 0.12 else rate)
        # Some data arrives already aligned, in the standard way.
        aligning = replace(preprocessing, alignment="standard") if random.random() < 0.05 else preprocessing
        frames = align(film(person, outfit, camera, scene, times, random), aligning).frames
        if len(frames) >= 0.8 * population.frames:  # otherwise the walker was all but invisible
            walk = Walk(
                f"{name}/{len(clips)}",
                name,
                f"{int(camera.view):03d}",
                str(len(clips)),
                extra={"group": str(group)},
            )
            clips.append(Clip.from_frames(walk, frames))
    return clips
