"""Reduces motion capture (ASF/AMC) to statistics: each trial's pose as a Fourier series over one cycle."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from gaitembed.simulation import skeleton

LIMBS = [
    ("hipjoint", "femur"),
    ("femur", "tibia"),
    ("tibia", "foot"),
    ("clavicle", "humerus"),
    ("humerus", "wrist"),
]
POSE = [
    ("root", "lowerback"),
    ("root", "thorax"),
    ("thorax", "head"),
    *((side + start, side + end) for side in "lr" for start, end in LIMBS),
    ("rhipjoint", "lhipjoint"),
    ("rclavicle", "lclavicle"),
]
PERIODS = np.arange(100, 190, 0.5)  # in samples at 120 Hz


def bake_walks(root: Path) -> dict[str, np.ndarray]:
    walkers, cycles = [], []
    for walker, definition in enumerate(sorted(root.glob("*/*.asf"))):
        for trial in sorted(definition.parent.glob("*.amc")):
            cycle = fit_cycle(poses(bone_ends(definition.read_text(), trial.read_text())))
            if cycle is not None:
                walkers.append(walker)
                cycles.append(cycle)
    print(f"{len(cycles)} steady walks of {len(set(walkers))} people")
    return {"walkers": np.array(walkers), "cycles": np.array(cycles, np.float32)}


def bone_ends(definition: str, trial: str) -> dict[str, np.ndarray]:
    """Where each bone ends, (samples, 3), in the capture room's axes."""
    samples = defaultdict(list)
    for name, values in re.findall(r"^([a-z]+) (.+)$", trial, re.MULTILINE):
        samples[name].append(values.split())
    bone_text, hierarchy = definition.split(":hierarchy")
    blocks = [
        {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}
        for block in re.findall(r"begin(.*?)end", bone_text, re.DOTALL)
    ]
    bones = {block["name"][0]: block for block in blocks}

    root = np.array(samples["root"], float)
    ends, turns = {"root": root[:, :3]}, {"root": euler(root[:, 3:])}
    for parent, *children in map(str.split, hierarchy.strip().splitlines()[1:-1]):
        for name in children:
            bone = bones[name]
            angles = np.zeros((len(root), 3))
            if "dof" in bone:
                angles[:, ["xyz".index(dof[1]) for dof in bone["dof"]]] = np.array(samples[name], float)
            axis = euler(np.array(bone["axis"][:3], float))
            turns[name] = turns[parent] * axis * euler(angles) * axis.inv()
            offset = np.array(bone["direction"], float) * float(bone["length"][0])
            ends[name] = ends[parent] + turns[name].apply(offset)
    return ends


def euler(degrees: np.ndarray) -> Rotation:
    return Rotation.from_euler("xyz", degrees, degrees=True)


def poses(ends: dict[str, np.ndarray]) -> np.ndarray:
    """(samples, 15, 3), in the walker's axes."""
    up = np.array([0.0, 1.0, 0.0])
    forwards = skeleton.unit((ends["root"][-1] - ends["root"][0]) * (1 - up))
    to_walker = np.stack([np.cross(up, forwards), -forwards, up], 1)
    return skeleton.unit(np.stack([ends[end] - ends[start] for start, end in POSE], 1) @ to_walker)


def fit_cycle(pose: np.ndarray) -> np.ndarray | None:
    """(9, 15, 3), with phase 0 where the left thigh is furthest back. None for a walk that is not steady."""
    scissor = pose[:, skeleton.THIGHS[0], 1] - pose[:, skeleton.THIGHS[1], 1]
    fits = []
    for period in PERIODS:
        phases = 2 * np.pi * np.arange(len(pose)) / period
        terms, error = np.linalg.lstsq(skeleton.fourier_basis(phases), scissor)[:2]
        if np.hypot(*terms[1:3]) > 2 * np.hypot(*terms[3:5]):  # not twice the true period
            fits.append((error[0] / len(pose), phases - np.arctan2(terms[2], terms[1])))
    error, phases = min(fits, key=lambda fit: fit[0], default=(np.inf, None))
    if error > 0.012:
        return None
    return np.linalg.lstsq(skeleton.fourier_basis(phases), pose.reshape(len(pose), -1))[0].reshape(-1, 15, 3)
