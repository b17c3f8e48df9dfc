"""Dresses a body: garments that follow the skin or hang from it, and hair."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gaitembed.simulation import skeleton as sk
from gaitembed.simulation.asset import load_asset
from gaitembed.simulation.bodies import Body
from gaitembed.simulation.meshes import Mesh, ellipsoid, tube

RINGS = 7


class Material(IntEnum):
    """What a face is made of. Each has its own colour, and so is lost or found on its own. 0 is no one."""

    SKIN = 1
    HAIR = 2
    TOP = 3
    YOKE = 4
    BOTTOM = 5
    SHOES = 6
    BAG = 7


@dataclass(frozen=True)
class Fashion:
    """The kinds of thing worn. Their cut and colour are each wearer's own."""

    top: Literal["shirt", "jacket", "coat"]
    hood: bool
    skirt: bool


def sample_fashion(female: bool, random: np.random.Generator) -> Fashion:
    warmth = random.random()
    return Fashion(
        top="coat" if warmth > 0.93 else "jacket" if warmth > 0.4 else "shirt",
        hood=warmth > 0.4 and random.random() < 0.15,
        skirt=female and random.random() < 0.18,
    )


@dataclass(frozen=True)
class Outfit:
    mesh: Mesh
    greys: np.ndarray
    colourfulness: np.ndarray
    """By material: the grey level, and how far the colour stands out whatever the background's grey."""


def dress(body: Body, hair_seed: int, fashion: Fashion, random: np.random.Generator) -> Outfit:
    """The same `hair_seed` gives the same hair under any clothes."""
    asset = load_asset()
    hip, knee = body.joints[[sk.HIPS[0], sk.KNEES[0]], 2]
    coat, jacket = fashion.top == "coat", fashion.top != "shirt"
    ease = random.uniform(0.008, 0.024) + 0.007 * coat if jacket else random.uniform(0.002, 0.012)
    hem = random.uniform(knee, hip - 0.1) if coat else hip + random.normal(-0.025 if jacket else 0.005, 0.033)

    cloth = _fitted(body, ease, hem, bare_legs=fashion.skirt, random=random)
    hair_depth, hair = _hair(body, np.random.default_rng(hair_seed))
    cloth += asset.normals * hair_depth[:, None]
    materials = _materials(body, hem, hair_depth, long_sleeves=jacket or random.random() < 0.5, random=random)
    parts = [Mesh(cloth, asset.faces, asset.skin, materials[asset.faces[:, 0]]), *hair]

    if fashion.skirt:
        end = random.uniform(knee - 0.17, knee + 0.08)
        parts.append(
            hanging(body, hip + 0.07, end, np.full(3, 0.005), random.uniform(0, 0.2), Material.BOTTOM)
        )
    if jacket or random.random() < 0.7:
        flare = random.normal(0.04, 0.04) if coat else random.normal(-0.03, 0.06)
        slack = ease * (random.lognormal(0, 0.25, 3) + random.normal(0, 0.15, (RINGS, 3)))
        parts.append(hanging(body, body.joints[sk.SHOULDERS[0], 2] - 0.05, hem, slack, flare, Material.TOP))
    parts += _neckwear(body, fashion, random)
    return Outfit(Mesh.join(parts), *sample_colours(random))


def _fitted(body: Body, ease: float, hem: float, bare_legs: bool, random: np.random.Generator) -> np.ndarray:
    """The skin pushed outwards by whatever covers it."""
    asset = load_asset()
    skin, level = asset.skin, body.vertices[:, 2]
    legs, forearms = skin[:, sk.THIGHS + sk.SHINS].sum(1), skin[:, sk.FOREARMS].sum(1)
    to_wrist = np.linalg.norm(body.vertices[:, None] - body.joints[sk.ELBOWS], axis=-1).min(1)
    hands = forearms * (to_wrist > np.linalg.norm(np.subtract(*body.joints[[sk.WRISTS[0], sk.ELBOWS[0]]])))
    sleeves = skin[:, sk.ARMS].sum(1) + forearms - hands
    shoulders = sk.ramp(level, *body.joints[[sk.SHOULDERS[0], sk.NECK], 2] - 0.03)

    depth = skin[:, sk.TORSO] * ease * (0.8 - random.uniform(0, 0.6) * shoulders)
    depth += sleeves * ease * random.uniform(0.5, 1.1)
    depth += (skin[:, sk.PELVIS] + legs) * (random.uniform(0.002, 0.008) + 0.4 * ease * (level > hem))
    depth += skin[:, sk.FEET].sum(1) * random.uniform(0.004, 0.014)
    mirrored = np.column_stack([np.abs(body.vertices[:, 0]), body.vertices[:, 1:]])
    depth += np.sin(mirrored @ random.normal(0, 20, (3, 6)) + random.uniform(0, 7, 6)) @ random.normal(
        0, 0.0015, 6
    )
    cloth = body.vertices + asset.normals * depth[:, None]
    if not bare_legs and random.random() < 0.85:
        _widen_trousers(cloth, body, legs, random)
    return cloth


def _widen_trousers(cloth: np.ndarray, body: Body, legs: np.ndarray, random: np.random.Generator) -> None:
    """A trouser leg is a tube around the bone, however thin the knee and the ankle."""
    leg = body.joints[[sk.ANKLES[0], sk.KNEES[0], sk.HIPS[0]]]
    level = cloth[:, 2]
    bone_x = np.sign(cloth[:, 0]) * np.interp(level, leg[:, 2], leg[:, 0])
    outward = cloth[:, :2] - np.column_stack([bone_x, np.interp(level, leg[:, 2], leg[:, 1])])
    at_knee = random.normal(0.043, 0.005)
    least = np.interp(level, leg[:, 2], [at_knee * random.uniform(0.75, 1.15), at_knee, at_knee + 0.008])
    deeper = random.normal(1.08, 0.07)  # a pressed crease points forwards
    radius = np.linalg.norm(outward * [deeper, 1 / deeper], axis=1)
    cloth[:, :2] += outward * (legs * np.clip(least / (radius + 1e-6) - 1, 0, 2))[:, None]


def hanging(
    body: Body,
    top: float,
    hem: float,
    ease: np.ndarray,
    flare: ArrayLike,
    material: Material,
    swing: float = 0.85,
) -> Mesh:
    """Cloth that falls from the widest place above it, instead of following the waist.

    `ease` and `flare` are to the side, the front and the back. `swing` is how far it follows the thighs.
    """
    hip, waist = body.joints[[sk.HIPS[0], sk.WAIST], 2]
    trunk = body.vertices[load_asset().skin[:, [sk.PELVIS, sk.TORSO, *sk.THIGHS]].sum(1) > 0.7]
    levels = np.linspace(top, hem, RINGS)
    near = np.abs(trunk[:, 2] - np.maximum(levels, hip - 0.03)[:, None]) < 0.025
    # To the side, the front and the back.
    reach = np.where(near[..., None], trunk[:, [0, 1, 1]] * [1, -1, 1], 0).max(1) + ease
    drop = np.multiply(flare, (top - levels)[:, None])
    reach = np.maximum.accumulate(reach - drop) + drop

    def skin_of(points: np.ndarray) -> np.ndarray:
        skin = np.zeros((len(points), sk.SEGMENTS))
        on_legs, on_left = swing * sk.ramp(points[:, 2], hip, hip - 0.16), sk.ramp(points[:, 0], -0.04, 0.04)
        skin[:, sk.TORSO] = sk.ramp(points[:, 2], hip + 0.02, waist + 0.04)
        skin[:, sk.THIGHS] = on_legs[:, None] * np.column_stack([on_left, 1 - on_left])
        skin[:, sk.PELVIS] = 1 - skin.sum(1)
        return skin

    reach[:, 0] += 0.11 * np.maximum(hip - levels, 0)  # the legs stand apart at rest, and close to walk
    return tube(levels, reach, skin_of, material)


def _hair(body: Body, random: np.random.Generator) -> tuple[np.ndarray, list[Mesh]]:
    """How deep the hair lies on each vertex, and any that hangs."""
    skull = body.joints[sk.SKULL]
    _, back, up = (body.vertices - skull).T
    scalp = load_asset().skin[:, sk.HEAD] * sk.ramp(up + 0.75 * back, -0.025, 0.01)
    depth = scalp * (random.uniform(0.002, 0.01) + random.uniform(0, 0.005) * sk.ramp(up, 0.03, 0.08))
    style, extras = random.random(), []
    if style < (0.55 if body.female else 0.06):  # a bob, or down the back
        length = random.uniform(0.05, 0.11)
        radii = [random.uniform(0.052, 0.066), random.uniform(0.045, 0.06), length]
        extras.append((skull + [0, 0.015, 0.065 - length], radii))
    elif style < (0.8 if body.female else 0.08):  # a bun or a ponytail
        length = random.uniform(0.02, 0.07)
        extras.append((skull + [0, random.uniform(0.06, 0.08), 0.045 - length], [0.022, 0.022, length]))
    elif style > 0.96:  # a cap
        extras.append((skull + [0, -0.04, 0.05], [0.05, 0.075, 0.015]))
    return depth, [ellipsoid(centre, radii, sk.HEAD, Material.HAIR, 0.8) for centre, radii in extras]


def _neckwear(body: Body, fashion: Fashion, random: np.random.Generator) -> list[Mesh]:
    neck, parts = body.joints[sk.NECK], []
    if random.random() < 0.6:  # cloth runs straight from the neck to the shoulder
        radii = random.uniform([0.085, 0.04, 0.035], [0.115, 0.055, 0.055])
        parts.append(ellipsoid(neck + [0, 0.005, -0.04], radii, sk.TORSO, Material.YOKE, 1.3))
    if random.random() < (0.3 if fashion.top == "shirt" else 0.75):
        radii = random.uniform([0.04, 0.042, 0.018], [0.06, 0.06, 0.036])
        parts.append(
            ellipsoid(neck + [0, random.normal(0, 0.005), -0.003], radii, sk.TORSO, Material.YOKE, 0.7)
        )
    if fashion.hood:
        radii = random.uniform([0.05, 0.03, 0.035], [0.08, 0.05, 0.055])
        parts.append(ellipsoid(neck + [0, 0.05, -0.02], radii, sk.TORSO, Material.YOKE))
    return parts


def _materials(
    body: Body, hem: float, hair_depth: np.ndarray, long_sleeves: bool, random: np.random.Generator
) -> np.ndarray:
    owner, level = load_asset().skin.argmax(1), body.vertices[:, 2]
    materials = np.where(level > hem, Material.TOP, Material.BOTTOM)
    materials[level > body.joints[sk.NECK, 2] - random.uniform(0.05, 0.18)] = Material.YOKE
    materials[np.isin(owner, sk.FEET)] = Material.SHOES
    sleeve_end = body.joints[(sk.WRISTS if long_sleeves else sk.ELBOWS)[0], 0]
    materials[(owner == sk.HEAD) | (np.abs(body.vertices[:, 0]) > sleeve_end)] = Material.SKIN
    materials[hair_depth > 0.0015] = Material.HAIR
    return materials.astype(np.uint8)


def sample_colours(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An `Outfit`'s greys and colourfulness."""
    greys = 10 + 220 * random.random(len(Material) + 1)
    greys[Material.SKIN] = random.uniform(70, 180)
    for dark in (Material.HAIR, Material.BOTTOM, Material.SHOES):
        if random.random() < 0.75:
            greys[dark] = random.uniform(10, 60)
    colourfulness = random.exponential(14, len(greys))
    colourfulness[[Material.BOTTOM, Material.SHOES]] += 8
    colourfulness[Material.SKIN] += 15
    if random.random() < 0.8:  # a top of one colour
        greys[Material.YOKE], colourfulness[Material.YOKE] = greys[Material.TOP], colourfulness[Material.TOP]
    return greys, colourfulness
