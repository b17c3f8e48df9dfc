"""Turns a perfect rendering into the mask that real segmentation would give.

The faults are not painted on: they come from subtracting a background. A garment as grey as the wall
behind it is lost, blur and a low threshold grow the outline, and shadows are taken for the walker.
"""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from gaitembed.simulation.camera import CANVAS
from gaitembed.simulation.clothes import Outfit
from gaitembed.simulation.raster import Tiles

_FULL_CONTRAST = 80


@dataclass(frozen=True)
class Scene:
    """What one camera sees behind the walker, and how its pictures are segmented."""

    background: np.ndarray
    visibility: np.ndarray
    clutter: np.ndarray
    """On the canvas: grey levels, the most contrast a walker can have, and that of things that stir."""
    skill: float
    """Contrast that the method finds whatever the colours. At 80 nothing is ever lost."""
    blur: float
    noise: float
    threshold: float
    morphology: tuple[tuple[int, np.ndarray], ...]
    """OpenCV operations, each with its kernel."""
    shadow: float
    """The contrast of the shadow at the feet."""
    ghost: float
    """The contrast of a shadow or reflection that travels beside the walker."""
    rounding: int = 1
    """The side of a median filter over the finished mask, in pixels."""


def sample_scene(grey: float, faulty: bool, random: np.random.Generator) -> Scene:
    """`grey` is the place's overall brightness. A scene that is not `faulty` has only ragged edges."""
    background = np.full(CANVAS, np.clip(grey + random.normal(0, 15), 0, 255), np.uint8)
    visibility, clutter = np.full(CANVAS, _FULL_CONTRAST, np.uint8), np.zeros(CANVAS, np.uint8)
    if faulty:
        for _ in range(random.integers(15, 60)):  # walls, windows, kerbs and cars
            wide = 400 if random.random() < 0.3 else 50
            _rectangle(background, (wide, 35), grey + random.normal(0, 45), random)
        # Some patches hide whoever passes, whatever they wear: glare, deep shade, a railing.
        for _ in range(random.integers(5, 40) if random.random() < 0.55 else 0):
            _rectangle(
                visibility, (200, 10) if random.random() < 0.15 else (22, 22), random.uniform(15, 45), random
            )
        for _ in range(random.integers(5, 30) if random.random() < 0.15 else 0):
            _rectangle(clutter, (14, 25), random.uniform(10, 35), random)
    morphology = [
        (cv2.MORPH_OPEN, np.full(2, random.choice([1, 2, 3]))),
        (cv2.MORPH_CLOSE, np.full(2, random.choice([1, 2, 3, 3, 4, 5]))),
    ]
    random.shuffle(morphology)
    # Interlacing and compression smear the two axes unequally.
    morphology.append(
        (cv2.MORPH_DILATE if random.random() < 0.55 else cv2.MORPH_ERODE, random.choice([1, 1, 2], 2))
    )
    return Scene(
        background,
        visibility,
        clutter,
        skill=random.uniform(2, 28) if faulty else _FULL_CONTRAST,
        blur=random.uniform(0.6, 1.4),
        noise=random.uniform(3, 9),
        threshold=random.uniform(24, 40),
        morphology=tuple(
            (operation, np.ones(size, np.uint8)) for operation, size in morphology if max(size) > 1
        ),
        shadow=random.uniform(15, 60) if faulty and random.random() < 0.35 else 0,
        ghost=random.uniform(15, 35) if faulty and random.random() < 0.12 else 0,
    )


def sample_neural_scene(random: np.random.Generator) -> Scene:
    """A network's masks: whole and free of shadows, but rounded, with narrow gaps filled and hands lost."""
    closing = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(random.choice([3, 3, 5])),) * 2)
    return replace(
        sample_scene(128, False, random),
        blur=random.uniform(1.2, 2.4),
        noise=random.uniform(5, 13),
        threshold=random.uniform(30, 46),
        morphology=((cv2.MORPH_CLOSE, closing),),
        rounding=int(random.choice([3, 5, 5])),
    )


def segment(tiles: Tiles, outfit: Outfit, scene: Scene, random: np.random.Generator) -> np.ndarray:
    """(time, 240, 320) uint8 masks of 0 and 255."""
    # The tiles are worked on as one tall image, which takes one call for each step.
    materials = tiles.materials.reshape(-1, tiles.materials.shape[2])
    walker = cv2.compare(materials, 0, cv2.CMP_GT)  # type: ignore[call-overload]
    contrast = cv2.absdiff(look_up(materials, outfit.greys), tiles.cut(scene.background))
    contrast = cv2.add(contrast, look_up(materials, outfit.colourfulness + scene.skill))
    contrast = cv2.min(contrast, tiles.cut(scene.visibility))
    contrast = with_noise(contrast, 11, tiles, random)  # folds and shading

    picture = tiles.cut(scene.clutter)
    _cast_shadows(
        picture.reshape(tiles.materials.shape), walker.reshape(tiles.materials.shape), scene, random
    )
    side = 5 if scene.blur <= 1.4 else 9
    picture = cv2.GaussianBlur(cv2.copyTo(contrast, walker, picture), (side, side), scene.blur)
    picture = with_noise(picture, scene.noise, tiles, random)
    found = cv2.threshold(picture, scene.threshold, 255, cv2.THRESH_BINARY)[1]
    for operation, kernel in scene.morphology:
        found = cv2.morphologyEx(found, operation, kernel)
    found = cv2.medianBlur(found, scene.rounding)

    masks = np.zeros((len(tiles.corners), *CANVAS), np.uint8)
    for mask, window, tile in zip(masks, tiles.windows(), found.reshape(tiles.materials.shape), strict=True):
        mask[window] = tile
    return masks


def _rectangle(image: np.ndarray, largest: tuple[int, int], grey: float, random: np.random.Generator) -> None:
    size = (random.uniform(0.15, 1, 2) * largest).astype(int)
    corner = (random.random(2) * CANVAS[::-1] - size / 2).astype(int)
    cv2.rectangle(image, corner.tolist(), (corner + size).tolist(), float(grey), cv2.FILLED)


def look_up(materials: np.ndarray, values: np.ndarray) -> np.ndarray:
    return cv2.LUT(materials, np.resize(values.clip(0, 255), 256).astype(np.uint8))


def _cast_shadows(
    pictures: np.ndarray, walkers: np.ndarray, scene: Scene, random: np.random.Generator
) -> None:
    if not scene.shadow and not scene.ghost:
        return
    lean, spread, thickness = random.normal(0, 0.06), random.uniform(0.02, 0.14), random.uniform(0.01, 0.035)
    ghost_place, ghost_size = random.uniform([-0.15, 0.1], [0.15, 0.8]), random.uniform(0.03, [0.08, 0.14])
    for picture, walker in zip(pictures, walkers, strict=True):
        left, top, width, height = cv2.boundingRect(walker)
        feet_left, _, feet_width, _ = cv2.boundingRect(walker[top + height * 9 // 10 :])
        if scene.ghost:
            centre = (left + width / 2, top) + height * ghost_place
            cv2.ellipse(
                picture, (centre.tolist(), (2 * height * ghost_size).tolist(), 0), scene.ghost, cv2.FILLED
            )
        if scene.shadow:
            feet = feet_left + feet_width / 2 + lean * height, top + 0.98 * height
            size = feet_width + spread * height, 2 * thickness * height
            cv2.ellipse(picture, (feet, size, 0), scene.shadow, cv2.FILLED)


@cache
def _noise_field() -> np.ndarray:
    """Blotches a few pixels wide, as video compression leaves them: mean 128, deviation 32."""
    field = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((1024, 1024), np.float32), (0, 0), 1.4)
    return (128 + 32 * field / field.std()).clip(0, 255).astype(np.uint8)


def with_noise(image: np.ndarray, deviation: float, tiles: Tiles, random: np.random.Generator) -> np.ndarray:
    field = _noise_field()
    count, height, width = tiles.materials.shape
    places = random.integers(0, len(field) - max(CANVAS), (count, 2)).tolist()
    noise = np.concatenate([field[y : y + height, x : x + width] for y, x in places])
    return cv2.addWeighted(image, 1, noise, deviation / 32, -128 * deviation / 32)
