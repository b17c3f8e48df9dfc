"""Simulated people written to disk, in the exact layout of each data set that we read."""

import json
import os
import pickle
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product, zip_longest
from pathlib import Path
from string import ascii_letters, ascii_lowercase, digits

import cv2
import numpy as np

from gaitembed.console import track
from gaitembed.data.paths import SIMULATED_MARKER
from gaitembed.errors import GaitError
from gaitembed.files import MANIFEST
from gaitembed.parallel import parallel_map
from gaitembed.simulation.people import Wearing, walk_masks
from gaitembed.walks.alignment import align
from gaitembed.walks.faults import LEAST_FRAMES
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import energy_of

_OUMVLP_VIEWS = (*range(0, 91, 15), *range(180, 271, 15))
_OUMVLP_MISSING = 0.073  # the share of its test half's sequences that do not exist
_OULP = "OULP-C1V2_Pack/OULP-C1V2"
_CASIA_B_WALKS = (*(f"nm-0{n}" for n in range(1, 7)), "bg-01", "bg-02", "cl-01", "cl-02")
_CASIA_C_WALKS = ("fn00", "fn01", "fn02", "fn03", "fs00", "fs01", "fq00", "fq01", "fb00", "fb01")
_SUSTECH1K_WALKS = ("00-nm", "01-nm", "02-bg-oc", "03-cl-uf", "04-cr-ub-nt")
_CCPG_WALKS = ("U0_D0", "U0_D0_BG", "U0_D3", "U1_D0", "U1_D1", "U2_D2", "U3_D3")
_OWN_VIEWS = (0, 30, 60, 90)
_MOST_FRAMES = 240  # of one view; CASIA numbers its frames with three digits


@dataclass(frozen=True)
class _Request:
    out: Path
    people: int
    seed: int
    views: tuple[int, ...]
    frames: int


@dataclass(frozen=True)
class _Take:
    """One person's one walk, which all the cameras see."""

    request: _Request
    person: int
    number: int

    def masks(self, view: int, wearing: Wearing = "usual") -> np.ndarray:
        return walk_masks(self.request.seed, self.person, self.number, view, self.request.frames, wearing)

    def normalised(self, view: int) -> np.ndarray:
        """As Osaka University publishes them: 128 x 88."""
        return align(self.masks(view), Preprocessing("standard", 128)).frames


type _Place = Callable[[_Take, int], tuple[str, np.ndarray]]
"""A take and a view -> the walk's folder under the root, and its masks."""


@dataclass(frozen=True)
class _Layout:
    views: tuple[int, ...]
    """As the data set numbers them."""
    takes: int
    write: Callable[[_Take], None]
    lists: Callable[[_Request], None] | None = None
    most_people: int = 99_999


def synthesize(
    out: str | os.PathLike[str],
    people: int,
    layout: str = "folders",
    seed: int = 0,
    *,
    views: Sequence[int] | None = None,
    frames: int = 36,
) -> None:
    """The same arguments give the same files. `views` keeps only some of the layout's, for a quick trial."""
    if layout not in LAYOUTS:
        raise GaitError(f"there is no layout {layout!r}. Use one of {', '.join(LAYOUTS)}.")
    chosen = LAYOUTS[layout]
    offered = range(360) if chosen.views is _OWN_VIEWS else chosen.views
    if unknown := set(views or ()) - set(offered):
        choices = "0 to 359" if chosen.views is _OWN_VIEWS else ", ".join(map(str, offered))
        raise GaitError(f"{layout} has no view {min(unknown)}. Choose from {choices}.")
    if not 2 <= people <= chosen.most_people:
        raise GaitError(f"{layout} holds 2 to {chosen.most_people:,} people, not {people}.")
    if not LEAST_FRAMES <= frames <= _MOST_FRAMES:
        raise GaitError(f"a simulated walk has {LEAST_FRAMES} to {_MOST_FRAMES} frames, not {frames}.")
    if seed < 0:
        raise GaitError(f"the seed must be 0 or more, not {seed}.")
    request = _Request(Path(out).absolute(), people, seed, tuple(sorted(set(views or chosen.views))), frames)
    _claim(request, layout)
    takes = [_Take(request, *pair) for pair in product(range(people), range(chosen.takes))]
    for _ in track(parallel_map(chosen.write, takes), "Simulating", len(takes)):
        pass
    if chosen.lists:
        chosen.lists(request)


def _claim(request: _Request, layout: str) -> None:
    """Only the same command may write here again: another would give two people one name."""
    marker = request.out / SIMULATED_MARKER
    text = (
        f"These people are simulated, by: gaitembed synth --layout {layout} --people {request.people} "
        f"--seed {request.seed} --views {','.join(map(str, request.views))} --frames {request.frames}\n"
    ).encode()
    if marker.is_file() and marker.read_bytes() != text:
        raise GaitError(f"{request.out} holds other simulated people. Choose another folder, or delete it.")
    if (
        not marker.is_file()
        and request.out.exists()
        and (request.out.is_file() or any(request.out.iterdir()))
    ):
        raise GaitError(f"{request.out} is not an empty folder. Choose a new or empty one.")
    _save(marker, text)


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def _save_frames(folder: Path, name: str, frames: np.ndarray, first: int = 1) -> None:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, first):
        (folder / name.format(number)).write_bytes(_png(frame))


def _save_lines(path: Path, lines: Sequence[str]) -> None:
    _save(path, "".join(f"{line}\r\n" for line in lines).encode())


def _own_folder(person: int, view: int, take: int) -> str:
    return f"{person + 1:03d}/view{view:03d}-{take + 1:02d}"


def _write_folders(take: _Take) -> None:
    for view in take.request.views:
        folder = take.request.out / _own_folder(take.person, view, take.number)
        _save_frames(folder, "{:04d}.png", take.masks(view))


def _write_manifest(request: _Request) -> None:
    rows = [
        f"{_own_folder(person, view, take)},{person + 1:03d},{view:03d},{take + 1:02d}"
        for person, view, take in product(
            range(request.people), request.views, range(LAYOUTS["manifest"].takes)
        )
    ]
    _save_lines(request.out / MANIFEST, ["path,subject,view,sequence", *rows])


def _oumvlp_views(take: _Take) -> list[int]:
    """Those that were recorded."""
    draws = np.random.default_rng([take.request.seed, take.person, take.number]).random(len(_OUMVLP_VIEWS))
    return [view for view in take.request.views if draws[_OUMVLP_VIEWS.index(view)] >= _OUMVLP_MISSING]


def _write_oumvlp(take: _Take) -> None:
    for view in _oumvlp_views(take):
        folder = take.request.out / f"Silhouette_{view:03d}-{take.number:02d}/{take.person + 1:05d}"
        _save_frames(folder, "{:04d}.png", take.masks(view))


def _write_oumvlp_gei(take: _Take) -> None:
    for view in _oumvlp_views(take):
        energy = energy_of(take.normalised(view))
        _save(take.request.out / f"GEI/{view:03d}-{take.number:02d}/{take.person + 1:05d}.png", _png(energy))


def _write_id_list(request: _Request) -> None:
    """Odd IDs train and even IDs test, but a last odd one tests, as 10307 does."""
    train = range(1, request.people, 2)
    test = sorted({*range(2, request.people + 1, 2), request.people})
    head = ["Simulated people in the layout of OU-MVLP.", "Sequence 00 is the probe and 01 the gallery.", ""]
    rows = [f"{first},{second}" for first, second in zip_longest(train, test, fillvalue="")]
    _save_lines(request.out / "ID_list.csv", [*head, "Training subject ID,Testing subject ID", *rows])


def _write_oulp(take: _Take) -> None:
    """The views follow each other in one folder, as when a walker passes one camera."""
    request = take.request
    folder = request.out / f"{_OULP}_NormalizedSilhouette(88x128)/Seq{take.number:02d}/{take.person + 1:07d}"
    for place, view in enumerate(request.views):
        _save_frames(folder, "{:08d}.png", take.normalised(view), first=place * request.frames + 1)


def _write_oulp_lists(request: _Request) -> None:
    folder = request.out / f"{_OULP}_SubjectIDList(FormatVersion1.0)"
    for (place, view), (sequence, role) in product(enumerate(request.views), enumerate(("Gallery", "Probe"))):
        span = f"{place * request.frames + 1},{(place + 1) * request.frames}"
        rows = [f"{person + 1:07d},{sequence},{span}" for person in range(request.people)]
        _save_lines(folder / f"IDList_OULP-C1V2-A-{view}_{role}.csv", rows)


def _write_casia_a(take: _Take) -> None:
    """Its direction 00 is the side view, and its even walks go the other way."""
    name = "".join(ascii_lowercase[take.person // 26**place % 26] for place in (2, 1, 0))
    for direction in take.request.views:
        walk = f"{direction:02d}_{take.number + 1}"
        masks = np.pad(take.masks(90 - direction + 180 * (take.number % 2)), ((0, 0), (0, 0), (16, 16)))
        _save_frames(take.request.out / name / walk, f"{name}-{walk}-{{:03d}}.png", masks)


def _write_casia_b(take: _Take) -> None:
    request, walk = take.request, _CASIA_B_WALKS[take.number]
    for view in request.views:
        names = f"{take.person + 1:03d}", walk, f"{view:03d}"
        masks = take.masks(view, _wearing(walk))
        _save_frames(request.out.joinpath(*names), "-".join(names) + "-{:03d}.png", masks)


def _opengait(take: _Take, view: int) -> tuple[str, np.ndarray]:
    return f"{take.person + 1:04d}/seq{take.number}/{view:03d}", take.masks(view)


def _casia_c(take: _Take, view: int) -> tuple[str, np.ndarray]:
    walk = _CASIA_C_WALKS[take.number]
    return f"{take.person + 1:03d}/{walk}", take.masks(view, _wearing(walk))


def _gait3d(take: _Take, camera: int) -> tuple[str, np.ndarray]:
    return f"{take.person:04d}/camid{camera}_videoid1/seq{take.number}", _crops(take.masks(_angle(camera)))


def _sustech1k(take: _Take, view: int) -> tuple[str, np.ndarray]:
    walk = _SUSTECH1K_WALKS[take.number]
    return f"{take.person:04d}/{walk}/{view:03d}", take.masks(view, _wearing(walk))


def _ccpg(take: _Take, camera: int) -> tuple[str, np.ndarray]:
    """Every other person has a test person's number."""
    outfit, number = _CCPG_WALKS[take.number], take.person // 2 + 100 * (take.person % 2)
    return f"{number:03d}/{outfit}/{camera:02d}_0", _crops(take.masks(_angle(camera), _wearing(outfit)))


def _wearing(walk: str) -> Wearing:
    """The simulator's nearest to what a walk's name says."""
    return "bag" if re.search("bg|BG|fb|cr", walk) else "coat" if re.search("cl|U[1-3]", walk) else "usual"


def _angle(camera: int) -> int:
    """The cameras of a data set without view angles stand all around."""
    return (90 + 50 * camera) % 360


def _crops(masks: np.ndarray) -> np.ndarray:
    """Each frame cut to the walker's box, as a detector leaves it."""
    boxes = (cv2.boundingRect(mask) for mask in masks)
    crops = (mask[y : y + h, x : x + w] for mask, (x, y, w, h) in zip(masks, boxes, strict=True) if w)
    return np.fromiter((np.pad(crop, 4) for crop in crops), object)


def _square(masks: np.ndarray) -> np.ndarray:
    """Aligned as OpenGait stores them: 64 x 64."""
    return np.pad(align(masks, Preprocessing("standard")).frames, ((0, 0), (0, 0), (10, 10)))


def _as_frames(place: _Place, name: str, aligned: bool = False) -> Callable[[_Take], None]:
    """`name` is the path of each frame in the folder that `place` gives."""
    return partial(_write_frames, place, name, aligned)


def _write_frames(place: _Place, name: str, aligned: bool, take: _Take) -> None:
    for folder, masks in (place(take, view) for view in take.request.views):
        _save_frames(take.request.out / folder, name, _square(masks) if aligned else masks)


def _as_pickles(place: _Place, name: str = "{}.pkl") -> Callable[[_Take], None]:
    """`name` is that of the pickle, given its folder's."""
    return partial(_write_pickles, place, name)


def _write_pickles(place: _Place, name: str, take: _Take) -> None:
    for folder, masks in (place(take, view) for view in take.request.views):
        _save(take.request.out / folder / name.format(Path(folder).name), pickle.dumps(_square(masks)))


def _write_grew(pickled: bool, take: _Take) -> None:
    """Every other person is tested, with two walks in the gallery and two unlabelled probes."""
    request, number = take.request, f"{take.person // 2 + 1:05d}"
    random = np.random.default_rng([request.seed, take.person, take.number])
    key = "".join(random.choice(list(ascii_letters + digits), 8))
    frames = _square(take.masks(request.views[(take.person + take.number) % len(request.views)]))
    if take.person % 2 == 0:
        raw, rearranged = f"train/{number}", f"{number}train/00"
    elif take.number < 2:
        raw, rearranged = f"test/gallery/{number}", f"{number}/{take.number + 1:02d}"
    else:
        raw, rearranged = "test/probe", "probe/03"
    if pickled:
        _save(request.out / rearranged / key / f"{key}.pkl", pickle.dumps(frames))
    else:
        _save_frames(request.out / raw / key, "{:05d}.png", frames)
        _save(request.out / raw / key / f"{key}_gei.png", _png(energy_of(frames)))


def _write_partition(name: str, first: int, request: _Request) -> None:
    """The later half of the people is tested. On Gait3D, each one's first walk is the probe."""
    names = [f"{person + first:04d}" for person in range(request.people)]
    partition = {"TRAIN_SET": names[: len(names) // 2], "TEST_SET": names[len(names) // 2 :]}
    if name == "Gait3D.json":
        camera = request.views[0]
        partition["PROBE_SET"] = [f"{person}-camid{camera}_videoid1-seq0" for person in partition["TEST_SET"]]
    _save(request.out / name, json.dumps(partition, indent=2).encode())


_CASIA_C = _Layout((90,), len(_CASIA_C_WALKS), _as_frames(_casia_c, "{:03d}.png"), most_people=999)
_GAIT3D = _Layout(
    (0, 1, 2),
    2,
    _as_frames(_gait3d, "human_crop_f{}.png"),
    partial(_write_partition, "Gait3D.json", 0),
    4_000,
)
_SUSTECH1K = _Layout(
    tuple(range(0, 360, 45)),
    len(_SUSTECH1K_WALKS),
    _as_frames(_sustech1k, "Sils_aligned/{:04d}.png", aligned=True),
    partial(_write_partition, "SUSTech1K.json", 0),
    most_people=1_050,
)
_CCPG = _Layout((1, 2, 3), len(_CCPG_WALKS), _as_frames(_ccpg, "{:08d}.png"), most_people=200)

LAYOUTS = {
    "folders": _Layout(_OWN_VIEWS, 2, _write_folders),
    "manifest": _Layout(_OWN_VIEWS, 2, _write_folders, _write_manifest),
    "oumvlp": _Layout(_OUMVLP_VIEWS, 2, _write_oumvlp, _write_id_list),
    "oumvlp-gei": _Layout(_OUMVLP_VIEWS, 2, _write_oumvlp_gei, _write_id_list),
    "oulp": _Layout((55, 65, 75, 85), 2, _write_oulp, _write_oulp_lists),
    "casia-a": _Layout((0, 45, 90), 4, _write_casia_a, most_people=26**3),
    "casia-b": _Layout(tuple(range(0, 181, 18)), len(_CASIA_B_WALKS), _write_casia_b, most_people=999),
    "casia-c": _CASIA_C,
    "casia-c-pkl": replace(_CASIA_C, write=_as_pickles(_casia_c)),
    "gait3d": _GAIT3D,
    "gait3d-pkl": replace(_GAIT3D, write=_as_pickles(_gait3d)),
    "grew": _Layout(_OWN_VIEWS, 4, partial(_write_grew, False), most_people=12_000),
    "grew-pkl": _Layout(_OWN_VIEWS, 4, partial(_write_grew, True), most_people=12_000),
    "sustech1k": _SUSTECH1K,
    "sustech1k-pkl": replace(_SUSTECH1K, write=_as_pickles(_sustech1k, "06-{}-Camera-Sils_aligned.pkl")),
    "ccpg": _CCPG,
    "ccpg-pkl": replace(_CCPG, write=_as_pickles(_ccpg, "{}-aligned-sils.pkl")),
    "opengait": _Layout(
        _OWN_VIEWS, 2, _as_pickles(_opengait), partial(_write_partition, "partition.json", 1)
    ),
}
