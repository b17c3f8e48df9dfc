"""What was extracted from each recording, as files to look at: a sheet of its walks, and their masks."""

import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from gaitembed.console import track
from gaitembed.data.decoding import files_of, is_recording
from gaitembed.errors import GaitError
from gaitembed.files import atomic_write
from gaitembed.parallel import parallel_map
from gaitembed.video.extraction import Extraction, Found
from gaitembed.video.figures import Figure
from gaitembed.video.labels import SECONDS, TRACK
from gaitembed.video.recording import frames_of
from gaitembed.walks.faults import Faults, Unusable
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Table, Walk

_HEIGHT, _WIDTH = 128, 88  # of one picture on a sheet
_PICTURES = 6
_ROWS = 40
_GREEN, _WHITE = (0, 255, 0), (255, 255, 255)


def write_previews(table: Table, out: Path, preprocessing: Preprocessing) -> int:
    """A folder under `out` for each recording, with every track, picked or not. Counts those with walks."""
    recordings = list({walk.path: walk for walk in table.walks if is_recording(walk)}.values())
    if not recordings:
        raise GaitError(f"{table.root} holds no video or photographs to preview. Leave out --preview.")
    root = Path(os.path.commonpath([Path(walk.path).parent for walk in recordings]))
    written = parallel_map(partial(_write, root, out, preprocessing), recordings, releases_lock=True)
    return sum(track(written, "Previewing", len(recordings)))


def _write(root: Path, out: Path, preprocessing: Preprocessing, recording: Walk) -> bool:
    folder = out / f"{Path(recording.path).relative_to(root)}-preview"
    try:
        walks = Extraction(preprocessing, portray=_outlined).run(
            frames_of(files_of(recording), Faults()), Faults()
        )
    except Unusable:  # preparing the store gives the reason
        return False
    if (folder / "sheet-1.png").is_file():  # an earlier preview's walks must not mix with these
        shutil.rmtree(folder)
    for page, start in enumerate(range(0, len(walks), _ROWS), 1):
        with atomic_write(folder / f"sheet-{page}.png") as file:
            file.write(_png(np.vstack([_row(found) for found in walks[start : start + _ROWS]])))
    folder.chmod(0o700)
    for found in walks:
        _write_masks(found.clip, folder)
    return True


def _write_masks(clip: Clip, folder: Path) -> None:
    assert clip.walk.span and clip.frames is not None
    folder = folder / f"track-{clip.walk.extra[TRACK]}" / "frames-{}-{}".format(*clip.walk.span)
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(clip.frames, 1):
        (folder / f"{number:04d}.png").write_bytes(_png(frame))


def _outlined(figures: Sequence[Figure]) -> np.ndarray:
    pictures = []
    for place in np.linspace(0, len(figures) - 1, _PICTURES).astype(int):
        figure = figures[place]
        scale = (_HEIGHT - 8) / len(figure.cover)
        fit = np.array([[scale, 0, (_WIDTH - scale * figure.cover.shape[1]) / 2], [0, scale, 4]])
        picture, cover = (
            cv2.warpAffine(image, fit, (_WIDTH, _HEIGHT)) for image in (figure.picture, figure.cover)
        )
        outlines = cv2.findContours((cover > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        pictures.append(cv2.drawContours(picture, outlines, -1, _GREEN))
    return np.hstack(pictures)


def _row(found: Found) -> np.ndarray:
    assert found.portrait is not None
    extra, caption = found.clip.walk.extra, np.zeros((_HEIGHT, 2 * _WIDTH, 3), np.uint8)
    cv2.putText(caption, f"track {extra[TRACK]}", (6, 56), cv2.FONT_HERSHEY_SIMPLEX, 0.8, _WHITE)
    cv2.putText(caption, f"{extra[SECONDS]} s", (6, 84), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _WHITE)
    energy = cv2.cvtColor(cv2.resize(found.clip.energy, (_WIDTH, _HEIGHT)), cv2.COLOR_GRAY2BGR)
    return np.hstack([caption, found.portrait, energy])


def _png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()
