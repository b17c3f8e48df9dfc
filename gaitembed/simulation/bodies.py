"""A person's bare body: a sample of the baked shapes, with proportions and posture of their own."""

from dataclasses import dataclass

import numpy as np

from gaitembed.simulation import skeleton as sk
from gaitembed.simulation.asset import load_asset


@dataclass(frozen=True)
class Body:
    vertices: np.ndarray
    joints: np.ndarray
    """At rest, in units of the height."""
    stretch: np.ndarray
    """(segments, 3): each segment's scale sideways, depthwise and along itself, applied when posed."""
    height: float
    """In metres."""
    female: bool
    frailty: float
    """0 until middle age, 1 for the very old."""


def sample_body(build: int, random: np.random.Generator) -> Body:
    """Someone of the sex, age and rough shape of the baked body numbered `build`."""
    asset = load_asset()
    one, other = asset.codes[random.integers(len(asset.codes), size=2)]
    code = 0.9 * asset.codes[build] + 0.3 * (one - other)
    points = asset.mean + (code @ asset.basis).reshape(-1, 3)
    frailty = float(sk.ramp(asset.ages[build], 0.82, 1.0))
    _set_posture(points, frailty, random)
    return Body(
        vertices=points[: -sk.JOINTS],
        joints=points[-sk.JOINTS :],
        stretch=_stretch(points[-sk.JOINTS :], random),
        height=float(asset.heights[build]) * random.normal(1, 0.025),
        female=bool(asset.sexes[build] > 0.5),
        frailty=frailty,
    )


def _set_posture(points: np.ndarray, frailty: float, random: np.random.Generator) -> None:
    """Bends the spine, and sets the length of the neck and the slope of the shoulders."""
    joints = points[-sk.JOINTS :].copy()
    arm_joints = np.isin(np.arange(sk.JOINTS), sk.SHOULDERS + sk.ELBOWS + sk.WRISTS)
    on_arm = np.concatenate([load_asset().skin[:, sk.ARMS + sk.FOREARMS].sum(1), arm_joints])
    # An arm hangs from the shoulder, so all of it moves as the shoulder does.
    level = points[:, 2] + on_arm * (joints[sk.SHOULDERS[0], 2] - points[:, 2])
    hip, waist, neck, skull = joints[[sk.HIPS[0], sk.WAIST, sk.NECK, sk.SKULL], 2]
    shoulder = np.maximum(
        on_arm, sk.ramp(np.abs(points[:, 0]), 0.03, 0.11) * sk.ramp(level, waist, neck - 0.06)
    )

    points[:, 1] -= random.normal(0.004 + 0.025 * frailty, 0.013) * sk.ramp(level, neck - 0.12, skull + 0.02)
    points[:, 1] += random.normal(0.003, 0.007) * np.exp(-(((level - neck + 0.1) / 0.07) ** 2))
    points[:, 1] -= random.normal(0, 0.007) * np.exp(-(((level - hip - 0.07) / 0.08) ** 2))
    points[:, 2] += random.normal(-0.004, 0.007) * sk.ramp(level, neck - 0.02, skull)
    points[:, 2] += shoulder * (
        random.normal(-0.004, 0.007) + random.normal(0, 0.003) * np.sign(points[:, 0])
    )


def _stretch(joints: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Fitted to real adults, with bench/proportions.py. A network leans on any trait that varies too much."""
    stretch = np.ones((sk.SEGMENTS, 3))
    stretch[:, :2] *= random.normal(1, 0.04)
    stretch[[sk.PELVIS, sk.TORSO], :2] *= random.normal([0.99, 1.02], 0.025) * random.normal(1, 0.02, (2, 2))
    stretch[sk.TORSO, 2] *= random.normal(1, 0.025)
    stretch[sk.HEAD] = random.normal(1.02, 0.025) * random.normal([1.02, 0.96, 0.99], 0.025)
    legs, arms = random.normal(0.95, 0.015), random.normal(0.95, 0.025)
    for pair, length in ((sk.THIGHS, legs), (sk.SHINS, legs), (sk.ARMS, arms), (sk.FOREARMS, arms)):
        stretch[pair] *= random.normal(1, [0.04, 0.04, 0.012]) * [1, 1, length]
    stretch[sk.FEET] = random.normal(1.04, 0.02)
    # The body model's legs and feet vary more than real ones, and its knees sit too high.
    usual, own = (
        np.linalg.norm(each[sk.ENDS] - each[sk.STARTS], axis=1)
        for each in (load_asset().mean[-sk.JOINTS :], joints)
    )
    for pair, length in ((sk.THIGHS, 1.05), (sk.SHINS, 0.96)):
        stretch[pair, 2] *= length * (usual / own)[pair] ** 0.5
    stretch[sk.FEET] *= (usual / own)[sk.FEET, None] ** 0.7
    return stretch
