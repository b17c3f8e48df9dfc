"""What is put on over an outfit: an overcoat, a scarf or a bag, as large and loose as real ones."""

from dataclasses import replace

import numpy as np

from gaitembed.simulation import skeleton as sk
from gaitembed.simulation.asset import load_asset
from gaitembed.simulation.bodies import Body
from gaitembed.simulation.clothes import RINGS, Material, Outfit, hanging
from gaitembed.simulation.meshes import Mesh, ellipsoid


def add_overcoat(outfit: Outfit, body: Body, random: np.random.Generator) -> Outfit:
    """From a padded jacket to a coat that reaches the calf. An open one trails behind the legs."""
    hip, knee, shoulder = body.joints[[sk.HIPS[0], sk.KNEES[0], sk.SHOULDERS[0]], 2]
    ease, is_open = random.uniform(0.015, 0.035), random.random() < 0.5
    flare = random.uniform(0, [0.12, 0.1, 0.22]) if is_open else random.normal(0.03, 0.03, 3)
    slack = ease * (random.lognormal(0, 0.25, 3) + random.normal(0, 0.12, (RINGS, 3)))
    hem, swing = random.uniform(knee - 0.08, hip - 0.03), random.uniform(0.35, 0.85)
    coat = hanging(body, shoulder - 0.04, hem, slack, flare, Material.TOP, swing)

    # An outfit's mesh begins with the body's own vertices.
    asset, vertices = load_asset(), outfit.mesh.vertices.copy()
    padded = asset.skin[:, [sk.TORSO, *sk.ARMS]].sum(1) + 0.6 * asset.skin[:, sk.FOREARMS].sum(1)
    vertices[: len(padded)] += asset.normals * (0.35 * ease * padded)[:, None]
    return replace(outfit, mesh=Mesh.join([replace(outfit.mesh, vertices=vertices), coat]))


def add_scarf(outfit: Outfit, body: Body, random: np.random.Generator) -> Outfit:
    """It hides the neck, and an end hangs in front or behind."""
    neck, length = body.joints[sk.NECK], random.uniform(0.06, 0.16)
    wound = random.uniform([0.055, 0.06, 0.03], [0.075, 0.08, 0.045])
    end = neck + [random.normal(0, 0.03), random.choice([-0.085, 0.075], p=[0.7, 0.3]), -length]
    parts = [(neck + [0, -0.008, 0.005], wound), (end, np.array([0.04, 0.025, length]))]
    return _with(outfit, *(ellipsoid(*part, sk.TORSO, Material.YOKE, 0.7) for part in parts))


def sample_bag(random: np.random.Generator) -> str:
    return str(random.choice(["back", "shoulder", "hand"], p=[0.45, 0.35, 0.2]))


def add_bag(outfit: Outfit, body: Body, kind: str, random: np.random.Generator) -> Outfit:
    """From a handbag or a day pack to a holdall or a rucksack."""
    side = random.integers(2)
    size = random.uniform(0.8, 1.4) * random.uniform(0.85, 1.15, 3)
    if kind == "back":
        radii, segment = size * [0.08, 0.05, 0.11], sk.TORSO
        back = body.vertices[load_asset().skin[:, sk.TORSO] > 0.7, 1].max()
        centre = np.array([0, back + 0.5 * radii[1], body.joints[sk.WAIST, 2] + random.uniform(0.02, 0.1)])
    elif kind == "shoulder":
        offset = [0.135 * sk.LEFTWARDS[side], random.normal(0.03, 0.05), random.normal(0.02, 0.05)]
        centre, segment, radii = body.joints[sk.SACRUM] + offset, sk.PELVIS, size * [0.035, 0.095, 0.075]
    else:
        elbow, wrist = body.joints[[sk.ELBOWS[side], sk.WRISTS[side]]]
        radii, segment = size * [0.06, 0.09, 0.06], sk.FOREARMS[side]
        centre = wrist + (0.08 + radii[2]) * sk.unit(wrist - elbow)
    return _with(outfit, ellipsoid(centre, radii, segment, Material.BAG, squareness=0.6))


def _with(outfit: Outfit, *parts: Mesh) -> Outfit:
    return replace(outfit, mesh=Mesh.join([outfit.mesh, *parts]))
