"""Simulated people as grey pictures with their true masks, for a network that segments them itself."""

import cv2
import numpy as np

from gaitembed.simulation.camera import CANVAS, sample_camera
from gaitembed.simulation.clothes import sample_colours
from gaitembed.simulation.people import TRAINING, draw, sample_person
from gaitembed.simulation.population import Population, outfit_of_the_day
from gaitembed.simulation.raster import Tiles
from gaitembed.simulation.segmentation import look_up, sample_scene, with_noise
from gaitembed.walks.alignment import Window, align, picture_in
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk, energy_of


def pictured_clips(population: Population, preprocessing: Preprocessing, index: int) -> list[Clip]:
    """One person's walks. Each clip's frames are the true masks of its pictures."""
    random = np.random.default_rng([TRAINING, population.seed, index])
    person, name, clips = sample_person(random), f"sim{population.seed}-{index}", []
    times = np.arange(population.frames) / preprocessing.frame_rate
    for take in range(population.walks):
        camera = sample_camera(random.uniform(0, 360), random)
        tiles = draw(person, outfit_of_the_day(person, random)[0], camera, times, random)
        frames, pictures = _aligned(tiles, photograph(tiles, random), preprocessing)
        walk = Walk(f"{name}/{take}", name, f"{int(camera.view):03d}", str(take))
        clips.append(Clip(walk, energy_of(frames), frames, pictures))
    return clips


def photograph(tiles: Tiles, random: np.random.Generator) -> np.ndarray:
    """The tiles in grey. Every walk has new colours, so that they say nothing about who walks."""
    scene = sample_scene(random.normal(135, 35), random.random() < 0.7, random)
    materials = tiles.materials.reshape(-1, tiles.materials.shape[2])
    walker = with_noise(look_up(materials, sample_colours(random)[0]), random.uniform(2, 11), tiles, random)
    behind = with_noise(tiles.cut(scene.background), random.uniform(0, 12), tiles, random)
    picture = cv2.GaussianBlur(cv2.copyTo(walker, materials, behind), (5, 5), scene.blur)
    return with_noise(picture, scene.noise / 2, tiles, random).reshape(tiles.materials.shape)


def _aligned(tiles: Tiles, greys: np.ndarray, preprocessing: Preprocessing) -> tuple[np.ndarray, np.ndarray]:
    """The true masks and the pictures, as a recording's are: cut to the walker's box, and aligned alike."""
    masks = np.zeros((len(greys), *CANVAS), np.uint8)
    for mask, place, materials in zip(masks, tiles.windows(), tiles.materials, strict=True):
        mask[place] = (materials > 0) * np.uint8(255)
    aligned, pictures = align(masks, preprocessing), []
    for time, window in aligned.windows.items():
        x, y, width, height = cv2.boundingRect(tiles.materials[time])
        left, top = tiles.corners[time] + (x, y)
        box = Window(left, top, width, height)
        pictures.append(
            picture_in(window, greys[time, y : y + height, x : x + width], box, preprocessing.shape)
        )
    return aligned.frames, np.array(pictures)
