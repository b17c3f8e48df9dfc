"""Moves a body along the ground: from a gait to each segment's place in each frame."""

import numpy as np

from gaitembed.simulation import skeleton as sk
from gaitembed.simulation.bodies import Body
from gaitembed.simulation.gait import Gait

_CYCLE = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_FIT_CYCLE = np.linalg.pinv(sk.fourier_basis(_CYCLE))
_TURNS_WITH = [
    sk.SHOULDER_LINE if s in (sk.TORSO, sk.HEAD, *sk.ARMS, *sk.FOREARMS) else sk.HIP_LINE
    for s in range(sk.SEGMENTS)
]
_SIDEWAYS = np.array([1.0, 0.0, 0.0])


def move(body: Body, gait: Gait, times: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(times, segments, 3, 4): from the body at rest to metres, walking along -y past the origin."""
    clock = 2 * np.pi * times / gait.period
    drift = np.sin(times[:, None] * random.uniform(0.8, 3, 4) + random.uniform(0, 7, 4))
    phases = random.uniform(0, 2 * np.pi) + clock + 0.07 * drift[:, 0]
    # One cycle is posed along with the frames: it tells how the feet carry the body.
    directions = np.tensordot(sk.fourier_basis(np.concatenate([_CYCLE, phases])), gait.series, 1)
    sideways = directions[:, _TURNS_WITH]
    # No two steps are alike, and people glance about.
    frames = slice(len(_CYCLE), None)
    directions[frames, sk.HEAD, 1] += 0.04 * drift[:, 1]
    directions[frames, sk.ARMS + sk.FOREARMS, 1] *= 1 + 0.1 * drift[:, 2:3]
    sideways[:, sk.HEAD] = _SIDEWAYS
    sideways[frames, sk.HEAD, 1] = random.normal(0, 0.12) + 0.12 * drift[:, 3]

    placed = pose(body, directions[:, : sk.SEGMENTS], sideways)
    wobble, travel = _carry(body, placed[: len(_CYCLE)])
    placed = placed[frames]
    placed[..., 3] += (sk.fourier_basis(phases) @ wobble + np.outer(phases - phases.mean(), travel))[:, None]
    return placed * body.height


def pose(body: Body, along: np.ndarray, sideways: np.ndarray) -> np.ndarray:
    """Forward kinematics, with the pelvis held at the origin."""
    starts = body.joints[sk.STARTS]
    at_rest = sk.axes(body.joints[sk.ENDS] - starts, _SIDEWAYS)
    linear = sk.axes(along, sideways) @ (at_rest * body.stretch[:, None]).transpose(0, 2, 1)
    places = np.zeros_like(along)
    for segment, parent in list(enumerate(sk.PARENTS))[1:]:
        places[:, segment] = places[:, parent] + linear[:, parent] @ (starts[segment] - starts[parent])
    return np.concatenate([linear, places[..., None] - linear @ starts[..., None]], -1)


def _carry(body: Body, cycle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pelvis's path that keeps the standing foot still on the ground.

    Bob, sway and speed then follow from the legs, as they do in life. Returns a Fourier series (9, 3)
    and the travel (3,) for each radian of phase.
    """
    heels = body.joints[sk.ANKLES] * [1, 1, 0] + [0, 0.02, 0]
    toes = body.joints[sk.TOES] * [1, 1, 0] - [0, 0.01, 0]
    soles = np.concatenate([np.stack([heels, toes], -1), np.ones((2, 1, 2))], 1)
    soles = cycle[:, sk.FEET] @ soles  # (phases, foot, axis, heel or toe)
    centres = soles.mean(-1)
    slide = (np.roll(centres, -1, 0) - np.roll(centres, 1, 0)) / 2
    standing = np.exp(slide[..., 1:2] / 0.008)  # the foot that moves backwards under the body
    steps = -(slide * standing).sum(1) / standing.sum(1)
    path = np.cumsum(steps - steps.mean(0), 0) * [0.7, 0.3, 0]  # ankles and hips soak up the rest
    path -= path.mean(0)
    path[:, 2] = -soles[:, :, 2].min((1, 2))
    wobble = _FIT_CYCLE @ path
    wobble[5:] *= 0.3  # the knees smooth the jolt of each heel strike
    return wobble, np.array([0, steps[:, 1].sum() / (2 * np.pi), 0])
