"""Samples the anny body model, and reduces it to a coarse skinned mesh with principal components."""

import re

import anny
import numpy as np
import torch

from gaitembed.simulation import skeleton

BODIES = 3000
COMPONENTS = 64
CELL = 0.024  # of the height: vertices this close merge into one

SPINE_BONES = ["spine05", "spine03", "neck01", "head"]
LIMB_BONES = ["upperleg01", "lowerleg01", "foot", "toe3-1", "upperarm01", "lowerarm01", "wrist"]
LIMB_SEGMENTS = {
    "upperleg": skeleton.THIGHS,
    "lowerleg": skeleton.SHINS,
    "foot|toe": skeleton.FEET,
    "upperarm": skeleton.ARMS,
    "lowerarm|wrist|finger|metacarpal": skeleton.FOREARMS,
}
SEEN_IN_OUTLINE = re.compile(
    "torso|hip|leg|arm|neck|head-(scale|back)|stomach-tone|buttock|measure|foot-scale"
)


def bake_bodies() -> dict[str, np.ndarray]:
    model = anny.Anny(local_changes="default")
    random = np.random.default_rng(0)
    batches = [sample(model, random, 50) for _ in range(BODIES // 50)]
    vertices, joints, heights, ages, sexes = (np.concatenate(part) for part in zip(*batches, strict=True))

    skin = np.zeros((vertices.shape[1], skeleton.SEGMENTS))
    segments = np.array([segment_of(bone) for bone in model.bone_labels])[model.vertex_bone_indices.numpy()]
    np.add.at(skin, (np.arange(len(skin))[:, None], segments), model.vertex_bone_weights.numpy())

    merge, faces = coarsen(vertices.mean(0), skin, model.faces.numpy())
    points = np.concatenate([merge @ vertices, joints], 1)
    mean = points.mean(0)
    scores, spreads, basis = np.linalg.svd((points - mean).reshape(BODIES, -1), full_matrices=False)
    return {
        "mean": mean.astype(np.float32),
        "basis": basis[:COMPONENTS].astype(np.float16),
        "codes": (scores * spreads)[:, :COMPONENTS].astype(np.float16),
        "heights": heights.astype(np.float32),
        "ages": ages.astype(np.float32),
        "sexes": sexes.astype(np.float32),
        "faces": faces.astype(np.int32),
        "normals": vertex_normals(mean[: len(merge)], faces).astype(np.float32),
        "skin": (merge @ skin).astype(np.float32),
    }


def sample(model: anny.Anny, random: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
    """Bodies scaled to a height of 1 and standing on z = 0. In anny, age 1/3 is a child and 1 is old."""
    child = random.random(count) < 0.08
    phenotype = {
        "age": np.where(child, random.uniform(0.2, 0.45, count), random.triangular(0.45, 0.65, 1.05, count)),
        "gender": np.abs(np.abs(random.normal(0, 0.2, count)) - random.integers(0, 2, count)),
        "muscle": random.normal(0.45, 0.2, count),
        "weight": random.normal(0.55, 0.28, count),
        "height": random.normal(0.38, 0.09, count),
        "proportions": random.random(count),
    }
    draws: dict[str, np.ndarray] = {}
    changes = {
        # Left and right get the same draw.
        label: draws.setdefault(re.sub("^[lr]-", "", label), random.normal(0, 0.22, count))
        for label in model.local_change_labels
        if SEEN_IN_OUTLINE.search(label) and "trans-out" not in label
    }
    body = model(
        phenotype_kwargs={name: torch.tensor(value.clip(0, 1)) for name, value in phenotype.items()},
        local_changes_kwargs={name: torch.tensor(value.clip(-1, 1)) for name, value in changes.items()},
    )
    bones = SPINE_BONES + [f"{bone}.{side}" for side in "LR" for bone in LIMB_BONES]
    vertices = body["rest_vertices"].float().numpy()
    joints = body["rest_bone_heads"][:, [model.bone_labels.index(bone) for bone in bones]].float().numpy()
    floor = vertices[..., 2].min(1)
    heights = vertices[..., 2].max(1) - floor
    origin = np.stack([0 * floor, joints[:, skeleton.HIPS[0], 1], floor], 1)[:, None]
    scaled = [(points - origin) / heights[:, None, None] for points in (vertices, joints)]
    return *scaled, heights, phenotype["age"], phenotype["gender"]


def segment_of(bone: str) -> int:
    for pattern, sides in LIMB_SEGMENTS.items():
        if re.match(pattern, bone):
            return sides["LR".index(bone[-1])]
    if re.match("neck|head|eye", bone):
        return skeleton.HEAD
    return skeleton.PELVIS if re.match("root|pelvis|spine0[45]", bone) else skeleton.TORSO


def coarsen(vertices: np.ndarray, skin: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merges vertices on a grid: the averaging matrix, and the faces that still have three corners."""
    owner = skin.argmax(1)
    cell = np.where(np.isin(owner, [skeleton.HEAD, *skeleton.FEET, *skeleton.FOREARMS]), 0.7 * CELL, CELL)
    keys = np.column_stack([np.floor(vertices / cell[:, None]), owner])
    _, cluster, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    merge = np.zeros((len(sizes), len(vertices)), np.float32)
    merge[cluster, np.arange(len(vertices))] = 1 / sizes[cluster]
    faces = cluster[faces]
    return merge, faces[(faces != np.roll(faces, 1, 1)).all(1)]


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = vertices[faces].transpose(1, 0, 2)
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, np.cross(b - a, c - a)[:, None])
    return skeleton.unit(normals)
