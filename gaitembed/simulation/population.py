"""A simulated population to train on: any camera, any fault, aligned in memory with no files between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from gaitembed.errors import GaitError
from gaitembed.parallel import parallel_map
from gaitembed.simulation.camera import sample_camera
from gaitembed.simulation.clothes import Outfit, dress, sample_fashion
from gaitembed.simulation.gait import Manner
from gaitembed.simulation.outerwear import add_bag, add_overcoat, add_scarf, sample_bag
from gaitembed.simulation.people import GROUP, TRAINING, Person, film, sample_kind, sample_person
from gaitembed.simulation.segmentation import sample_neural_scene, sample_scene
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


type PersonClips = Callable[[Population, Preprocessing, int], list[Clip]]
"""Renders the walks of the person with that number."""


def population_clips(
    population: Population, preprocessing: Preprocessing, of_person: PersonClips | None = None
) -> Iterator[Clip]:
    """Rendered on all cores. The result does not depend on how many there are."""
    render = partial(of_person or person_clips, population, preprocessing)
    for clips in parallel_map(render, range(population.people)):
        yield from clips


def person_clips(population: Population, preprocessing: Preprocessing, index: int) -> list[Clip]:
    group = index // _GROUP_SIZE
    shared = np.random.default_rng([GROUP, population.seed, group])
    grey, aspect = shared.normal(135, 35), float(shared.choice([1, shared.uniform(0.88, 1.16)], p=[0.4, 0.6]))
    rate = preprocessing.frame_rate * shared.choice([1, 1.2, 0.8], p=[0.7, 0.22, 0.08])
    random = np.random.default_rng([TRAINING, population.seed, index])
    person, name = sample_person(random, sample_kind(shared)), f"sim{population.seed}-{index}"
    clips: list[Clip] = []
    while len(clips) < population.walks:
        outfit, laden = outfit_of_the_day(person, random)
        hurry = np.clip(random.normal(0, 0.09), -0.22, 0.2) if random.random() < 0.6 else 0.0
        manner = Manner(hurry, hands_full=laden and random.random() < 0.3)
        camera = replace(sample_camera(random.uniform(0, 360), random), aspect=aspect)
        neural = random.random() < 0.3
        scene = sample_neural_scene(random) if neural else sample_scene(grey, random.random() < 0.8, random)
        times = np.arange(population.frames) / (rate / 2 if random.random() < 0.12 else rate)
        frames = _as_delivered(
            film(person, outfit, camera, scene, times, random, manner), preprocessing, random
        )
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


def outfit_of_the_day(person: Person, random: np.random.Generator) -> tuple[Outfit, bool]:
    """Mostly the usual one. The flag says that a coat or a bag was added, which can occupy a hand."""
    body, outfit = person.body, person.outfit
    changed, coat, scarf, bag = random.random(4) < [0.06, 0.08, 0.04, 0.1]
    if changed:
        outfit = dress(body, person.hair_seed, sample_fashion(body.female, random), random)
    if coat:
        outfit = add_overcoat(outfit, body, random)
    if scarf:
        outfit = add_scarf(outfit, body, random)
    if bag:
        outfit = add_bag(outfit, body, sample_bag(random), random)
    return outfit, coat or bag


def _as_delivered(masks: np.ndarray, preprocessing: Preprocessing, random: np.random.Generator) -> np.ndarray:
    """Other tools scale every frame to one height, which takes the head's bob away. Some walks arrive so."""
    chance = random.random()
    if chance < 0.06:
        return align(masks, replace(preprocessing, alignment="standard")).frames
    if chance < 0.18:
        boxes = map(cv2.boundingRect, masks)
        crops = (
            np.pad(mask[y : y + h, x : x + w], 2) for mask, (x, y, w, h) in zip(masks, boxes, strict=True)
        )
        return align(crops, preprocessing).frames
    return align(masks, preprocessing).frames
