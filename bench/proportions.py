"""The simulator's bare adults beside real ones, in percent of their height.

python bench/proportions.py ANSUR2_CSV
"""

import argparse
import csv
import gzip
from pathlib import Path

import numpy as np
from common import write

from gaitembed.simulation import skeleton as sk
from gaitembed.simulation.asset import load_asset
from gaitembed.simulation.bodies import Body, sample_body
from gaitembed.simulation.motion import pose

BODIES = 1500
PAIRS = [("waistbreadth", "waistdepth"), ("hipbreadth", "buttockdepth")]


def measure(body: Body) -> dict[str, float]:
    """By ANSUR's names. Joints stand in for the bony landmarks, which lie within two centimetres of them."""
    skin, along = load_asset().skin, body.joints[sk.ENDS] - body.joints[sk.STARTS]
    standing = pose(body, along[None], np.array([[[1.0, 0, 0]] * sk.SEGMENTS]))[0]
    points = np.einsum(
        "vs,sij,vj->vi", skin, standing, np.pad(body.vertices, ((0, 0), (0, 1)), constant_values=1)
    )
    joints = np.einsum("sij,sj->si", standing[..., :3], body.joints[sk.STARTS]) + standing[..., 3]
    floor, stature = points[:, 2].min(), np.ptp(points[:, 2])
    trunk = skin[:, [sk.PELVIS, sk.TORSO, *sk.THIGHS]].sum(1) > 0.7

    def girth(level: float) -> np.ndarray:
        return np.ptp(points[trunk & (np.abs(body.vertices[:, 2] - level) < 0.02)], axis=0)

    hip, shoulder = body.joints[[sk.HIPS[0], sk.SHOULDERS[0]], 2]
    waist, hips = girth(hip + 0.085), girth(hip - 0.01)
    head = np.ptp(points[(skin[:, sk.HEAD] > 0.7) & (points[:, 2] > points[:, 2].max() - 0.05)], axis=0)
    lengths = {
        "trochanterionheight": joints[sk.THIGHS[0], 2] - floor,
        "lateralfemoralepicondyleheight": joints[sk.SHINS[0], 2] - floor,
        "chestdepth": girth(shoulder - 0.075)[1],
        "waistbreadth": waist[0],
        "waistdepth": waist[1],
        "hipbreadth": hips[0],
        "buttockdepth": hips[1],
        "headbreadth": head[0],
        "headlength": head[1],
        "footlength": np.ptp(points[skin[:, sk.FEET[0]] > 0.5, 1]),
    }
    return {name: 100 * length / stature for name, length in lengths.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ansur", type=Path)
    with gzip.open(parser.parse_args().ansur, "rt") as file:
        adults = list(csv.DictReader(file))
    random, ages = np.random.default_rng(0), load_asset().ages
    builds = random.choice(np.flatnonzero((ages > 0.66) & (ages < 0.85)), BODIES)
    bodies = [measure(sample_body(build, random)) for build in builds]
    simulated = {name: np.array([body[name] for body in bodies]) for name in bodies[0]}
    real = {
        name: np.array([100 * float(a[name]) / float(a["stature"]) for a in adults]) for name in simulated
    }
    groups = {"real": real, "simulated": simulated}
    rows = [
        {"measure": name}
        | {group: f"{of[name].mean():.1f} ± {of[name].std():.1f}" for group, of in groups.items()}
        for name in real
    ]
    rows += [
        {"measure": f"correlation of {one} and {other}"}
        | {group: f"{np.corrcoef(of[one], of[other])[0, 1]:.2f}" for group, of in groups.items()}
        for one, other in PAIRS
    ]
    write("proportions", rows)


if __name__ == "__main__":
    main()
