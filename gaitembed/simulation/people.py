"""Simulated people, and filming one of their walks."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from gaitembed.simulation.asset import load_asset
from gaitembed.simulation.bodies import Body, sample_body
from gaitembed.simulation.camera import Camera, projection, sample_camera
from gaitembed.simulation.clothes import Fashion, Outfit, dress, sample_fashion
from gaitembed.simulation.gait import Gait, Manner, repeat, sample_gait
from gaitembed.simulation.likeness import Akin
from gaitembed.simulation.motion import move
from gaitembed.simulation.outerwear import add_bag, add_overcoat, sample_bag
from gaitembed.simulation.raster import Tiles, render
from gaitembed.simulation.segmentation import Scene, sample_scene, segment
from gaitembed.simulation.skeleton import PELVIS

type Wearing = Literal["usual", "bag", "coat"]

# Separate random streams. People made for training are never among those that `synth` writes.
_WRITTEN, TRAINING, _WALK, _RIG, GROUP = range(5)
_AS_USUAL = Manner()


@dataclass(frozen=True)
class Kind:
    """What would be said of someone at a glance. People of one kind are hard to tell apart."""

    build: int
    fashion: Fashion
    bag: str | None
    seed: int
    """Of the proportions, habits and cut of clothes that they partly share."""


@dataclass(frozen=True)
class Person:
    body: Body
    gait: Gait
    hair_seed: int
    outfit: Outfit


def sample_kind(random: np.random.Generator) -> Kind:
    sexes = load_asset().sexes
    build = int(random.integers(len(sexes)))
    fashion = sample_fashion(sexes[build] > 0.5, random)
    bag = sample_bag(random) if random.random() < 0.07 else None
    return Kind(build, fashion, bag, int(random.integers(2**32)))


def sample_person(random: np.random.Generator, kind: Kind | None = None) -> Person:
    kind = kind or sample_kind(random)
    shape, walk, cut = (Akin(random, [kind.seed, part]) for part in range(3))
    body, hair_seed = sample_body(kind.build, shape), int(random.integers(2**32))
    outfit = dress(body, hair_seed, kind.fashion, cut)
    outfit = add_bag(outfit, body, kind.bag, cut) if kind.bag else outfit
    return Person(body, sample_gait(body, walk), hair_seed, outfit)


def film(
    person: Person,
    outfit: Outfit,
    camera: Camera,
    scene: Scene,
    times: np.ndarray,
    random: np.random.Generator,
    manner: Manner = _AS_USUAL,
) -> np.ndarray:
    """One walk as (times, 240, 320) uint8 masks."""
    return segment(draw(person, outfit, camera, times, random, manner), outfit, scene, random)


def draw(
    person: Person,
    outfit: Outfit,
    camera: Camera,
    times: np.ndarray,
    random: np.random.Generator,
    manner: Manner = _AS_USUAL,
) -> Tiles:
    """One walk as it truly looks, before any segmentation."""
    # Clothes never hang quite the same way twice.
    stretch = person.body.stretch * random.normal(1, [0.02, 0.02, 0.005], person.body.stretch.shape)
    placed = move(replace(person.body, stretch=stretch), repeat(person.gait, manner, random), times, random)
    to_pixels = projection(camera, placed[:, PELVIS, :, 3])
    to_screen = to_pixels[:, :3] @ placed
    to_screen[..., 3] += to_pixels[:, 3]
    return render(outfit.mesh, to_screen)


def walk_masks(
    seed: int, person: int, take: int, view: float, frames: int = 36, wearing: Wearing = "usual"
) -> np.ndarray:
    """One walk of a simulated data set, at 25 frames a second.

    Args:
        seed: Fixes the people, and one camera for each view.
        person: Which person walks.
        take: Which of their walks it is.
        view: The camera's angle in degrees: 0 sees them coming, and 90 from the side.
        frames: How long the walk is.
        wearing: "usual", "bag" or "coat".

    Returns:
        The masks, (frames, 240, 320) uint8.

    Example:
        >>> vectors = gaitembed.load().embed([walk_masks(0, person=3, take=0, view=90)])
    """
    walker = _written_person(seed, person)
    view_key = round(view % 360 * 100)
    random = np.random.default_rng([_WALK, seed, person, take, view_key, *wearing.encode()])
    wardrobe = np.random.default_rng([_WALK, seed, person])
    outfit = walker.outfit
    if wearing == "coat":
        outfit = add_overcoat(outfit, walker.body, wardrobe)
    elif wearing == "bag":
        outfit = add_bag(outfit, walker.body, sample_bag(wardrobe), wardrobe)
    return film(walker, outfit, *_rig(seed, view_key), np.arange(frames) / 25, random)


@lru_cache(maxsize=8)
def _written_person(seed: int, person: int) -> Person:
    return sample_person(np.random.default_rng([_WRITTEN, seed, person]))


@lru_cache(maxsize=32)
def _rig(seed: int, view_key: int) -> tuple[Camera, Scene]:
    """As in a laboratory: the cameras are alike but for their direction, and the segmentation is good."""
    camera = sample_camera(view_key / 100, np.random.default_rng([_RIG, seed]))
    scene = sample_scene(128, False, np.random.default_rng([_RIG, seed, view_key]))
    return Camera(camera.view, 7.0, 1.7, 0.0, 0.0, camera.roll, 125), scene
