"""How a person walks: each segment's direction as a Fourier series (9, 15, 3) over one cycle."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gaitembed.simulation import skeleton as sk
from gaitembed.simulation.asset import load_asset
from gaitembed.simulation.bodies import Body

X, Y = 0, 1
_SPINE = [sk.PELVIS, sk.TORSO, sk.HEAD]
_LEGS = sk.THIGHS + sk.SHINS + sk.FEET
_ARMS = sk.ARMS + sk.FOREARMS


@dataclass(frozen=True)
class Gait:
    series: np.ndarray
    period: float
    """Seconds from one heel strike to the same foot's next."""


@dataclass(frozen=True)
class Manner:
    """How one walk differs on purpose from the person's usual one."""

    hurry: float = 0.0
    """How much longer the stride is: about 0.1 for someone told to walk fast, and -0.1 for slowly."""
    hands_full: bool = False


@cache
def _recorded() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean walk, how each recorded person differs from it, and how each trial differs from its person."""
    asset = load_asset()
    trials = [asset.cycles[asset.walkers == walker] for walker in np.unique(asset.walkers)]
    people = np.stack([own.mean(0) for own in trials])
    # A mirror image, half a cycle later, is as likely a walk: odd harmonics change sign.
    half_cycle = np.repeat((-1.0) ** np.arange(sk.HARMONICS + 1), 2)[1:, None, None]
    mirrored = people[:, :, sk.MIRRORED] * half_cycle * [-1, 1, 1]
    mirrored[:, :, [sk.HIP_LINE, sk.SHOULDER_LINE]] *= -1
    people = np.concatenate([people, mirrored])
    repeats = np.concatenate([own - own.mean(0) for own in trials if len(own) > 1])
    return people.mean(0), people - people.mean(0), repeats


def sample_gait(body: Body, random: np.random.Generator) -> Gait:
    mean, styles, _ = _recorded()
    series = mean + np.tensordot(random.normal(0, 0.75 / len(styles) ** 0.5, len(styles)), styles, 1)
    stance, swing = series[0], series[1:]

    # Markers do not sit where the body model's joints do, so the spine keeps only its differences.
    upright = sk.unit(body.joints[sk.ENDS[:3]] - body.joints[sk.STARTS[:3]])
    stance[_SPINE] = upright + 0.6 * (stance[_SPINE] - mean[0, _SPINE])
    stance[_SPINE, Y] += random.normal([0, -0.005 - 0.08 * body.frailty, 0], [0.025, 0.03, 0.09])

    stance[sk.THIGHS, X] += sk.LEFTWARDS * random.normal(-0.01 + 0.03 * body.frailty, 0.018)
    stance[sk.SHINS, X] += sk.LEFTWARDS * random.normal(-0.01, 0.025)
    stance[sk.FEET, X] += sk.LEFTWARDS * random.normal(0.09, 0.08)
    # The recorded knees never quite straighten, and the legs trail; real outlines show neither.
    crouch, trail = random.normal([0.05 * body.frailty - 0.055, -0.035], [0.024, 0.016])
    stance[sk.THIGHS, Y] += trail - crouch
    stance[sk.SHINS, Y] += trail + crouch
    swing[:, _LEGS] *= random.normal(1.04 - 0.2 * body.frailty, 0.07)
    for pair in (sk.THIGHS, sk.SHINS, sk.FEET):
        swing[:, pair] *= random.normal(1, 0.035)

    stance[sk.ARMS, X] = sk.LEFTWARDS * (random.normal(0.17, 0.045) + random.normal(0, 0.015, 2))
    stance[sk.FOREARMS, X] = sk.LEFTWARDS * (random.normal(0.04, 0.08) + random.normal(0, 0.03, 2))
    stance[sk.ARMS, Y] += random.normal(-0.03, 0.04)
    stance[sk.FOREARMS, Y] += random.normal(0.05, 0.08)
    vigour = np.exp(random.normal(0.05 - 0.5 * body.frailty, 0.42) + random.normal(0, 0.17, 2))
    swing[:, sk.ARMS] *= vigour[:, None] * random.lognormal(0, 0.15)
    swing[:, sk.FOREARMS] *= vigour[:, None]
    swing[:, sk.FOREARMS, X] *= random.lognormal(0.1, 0.4)

    for part in (sk.TORSO, sk.HEAD, sk.HIP_LINE, sk.SHOULDER_LINE):
        swing[:, part] *= random.lognormal(0, 0.3)
    # A leg swings as a pendulum does: the shorter, the quicker.
    period = random.normal(1.07, 0.055) * (body.height / 1.7) ** 0.45
    if random.random() < 0.06:
        _still_arms(series, random)
    return Gait(series, period)


def repeat(gait: Gait, manner: Manner, random: np.random.Generator) -> Gait:
    """The same person on another walk."""
    repeats = _recorded()[2]
    series = gait.series + 0.8 * random.choice([-1, 1]) * repeats[random.integers(len(repeats))]
    hurry = random.normal(manner.hurry, 0.025)
    series[1:, _LEGS] *= 1 + hurry + random.normal(0, 0.015)
    series[1:, _ARMS] *= np.exp(3.5 * hurry + random.normal(0, 0.12))
    lean = -0.12 * manner.hurry
    series[0, [sk.TORSO, sk.HEAD], Y] += random.normal(lean, [0.012, 0.06])
    series[0, _ARMS, X] += random.normal(0, 0.015, 4)
    series[0, sk.THIGHS + sk.SHINS, X] += np.tile(sk.LEFTWARDS, 2) * random.normal(0, 0.008)
    if random.random() < 0.02 or manner.hands_full:
        _still_arms(series, random)
    return Gait(series, gait.period * np.exp(random.normal(-1.2 * hurry, 0.025)))


def _still_arms(series: np.ndarray, random: np.random.Generator) -> None:
    """One hand or both in a pocket, or holding something."""
    lift = random.uniform(0.5, 1.6)
    for side in ([0], [1], [0, 1])[random.integers(3)]:
        series[1:, [sk.ARMS[side], sk.FOREARMS[side]]] *= 0.15
        series[0, sk.FOREARMS[side]] = -0.3 * sk.LEFTWARDS[side], -np.sin(lift), -np.cos(lift)
