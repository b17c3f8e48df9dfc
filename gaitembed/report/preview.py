"""What was extracted from each recording, as files to look at: an overview, a sheet of walks, and masks."""

import os
import re
import textwrap
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from gaitembed.errors import GaitError
from gaitembed.files import write_file
from gaitembed.listing import spread
from gaitembed.report.drawing import GREEN, INK, ORANGE, Colour, fitted, label, outline, paste
from gaitembed.report.footage import frames_again, marked, shaped_like
from gaitembed.video.extraction import Extracted, Outline
from gaitembed.video.recording import Frame
from gaitembed.walks.faults import Faults
from gaitembed.walks.table import Clip, Recording, Table, Track
from gaitembed.wording import counted, walks_of_people

_OWN_FILES = re.compile(r"overview\.png|sheet-\d+\.png|track-\d+(/frames-\d+-\d+(/\d{4,}\.png)?)?")
_PORTRAIT = 88, 128  # width and height
_PORTRAITS, _ROWS = 6, 40  # on a sheet
_SCENES, _SCENE_SIDE, _OVERVIEW_WIDTH = 12, 480, 1440


class Previews:
    """The reader's `watch`. It writes a folder under `out` for each recording, with every track in it.

    Raises:
        GaitError: The table holds no recording.
    """

    def __init__(self, table: Table, out: Path) -> None:
        if not table.recordings:
            raise GaitError(f"{table.root} holds no video or photographs to preview. Leave out --preview.")
        self._root = Path(
            os.path.commonpath([Path(each.path).absolute().parent for each in table.recordings])
        )
        self._out = out
        self.written = 0

    def __call__(self, recording: Recording, extracted: Extracted) -> None:
        folder = self._out / f"{Path(recording.path).absolute().relative_to(self._root)}-preview"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        _remove_own_files(folder)
        scenes, portraits = _pictures(recording, extracted)
        _write(folder / "overview.png", _overview(Path(recording.path).name, extracted, scenes))
        rows = [_row(clip, its) for clip, its in zip(extracted.clips, portraits, strict=True)]
        for page, start in enumerate(range(0, len(rows), _ROWS), 1):
            _write(folder / f"sheet-{page}.png", np.vstack(rows[start : start + _ROWS]))
        for clip in extracted.clips:
            _write_masks(clip, folder)
        self.written += 1


def _remove_own_files(folder: Path) -> None:
    """An earlier preview's walks must not mix with these. Whatever the user put there stays."""
    for parent, folders, files in os.walk(folder, topdown=False):
        for path in (Path(parent, name) for name in files + folders):
            if _OWN_FILES.fullmatch(path.relative_to(folder).as_posix()):
                with suppress(OSError):
                    path.unlink() if path.suffix else path.rmdir()


def _pictures(recording: Recording, extracted: Extracted) -> tuple[list[np.ndarray], list[list[np.ndarray]]]:
    """Whole scenes for the overview, and the portraits of each walk."""
    wanted = defaultdict(list)
    for place, clip in enumerate(extracted.clips):
        for number, person in spread(_outlines_of(clip, extracted), _PORTRAITS):
            wanted[number].append((place, person))
    telling, evenly = _telling_frames(extracted), spread(range(extracted.frames_read), _SCENES)
    scenes, size = [], None
    portraits: list[list[np.ndarray]] = [[] for _ in extracted.clips]
    for count, frame in enumerate(frames_again(recording)):
        for place, person in wanted.get(frame.number, ()):
            portraits[place].append(_portrait(frame, person))
        if frame.number in telling or (not telling and count in evenly):
            size = size or shaped_like(frame, _SCENE_SIDE)
            scenes.append(marked(frame, size, extracted.outlines.get(frame.number, []), _caption))
            paste(scenes[-1], label(f"{frame.time:.1f} s", 12), 0, size[1])
    return scenes, portraits


def _outlines_of(clip: Clip, extracted: Extracted) -> list[tuple[int, Outline]]:
    assert clip.walk.span
    return [
        (number, person)
        for number in range(clip.walk.span[0], clip.walk.span[1] + 1)
        for person in extracted.outlines.get(number, ())
        if person.track == _track(clip).number and person.contours and not person.left_out
    ]


def _telling_frames(extracted: Extracted) -> set[int]:
    """The frames to show: one for each reason why someone was left out, and others where someone was seen."""
    by_reason = defaultdict(list)
    for number in (numbers := sorted(extracted.outlines)):
        for person in extracted.outlines[number]:
            by_reason[person.left_out].append(number)
    chosen = {each[len(each) // 2] for each in list(by_reason.values())[: _SCENES // 2]}
    return chosen | set(spread([each for each in numbers if each not in chosen], _SCENES - len(chosen)))


def _caption(person: Outline) -> tuple[str, Colour]:
    if not person.left_out:
        return f"track {person.track}", GREEN
    return f"{person.track}: {person.left_out}" if person.track else person.left_out, ORANGE


def _portrait(frame: Frame, person: Outline) -> np.ndarray:
    left, top, width, height = cv2.boundingRect(np.concatenate(person.contours))
    image, fit = fitted(frame.image, (left + width / 2, top - 0.04 * height, 1, 1.08 * height), _PORTRAIT)
    outline(image, person.contours, fit, (0, 255, 0), thickness=1)
    return image


def _overview(name: str, extracted: Extracted, scenes: list[np.ndarray]) -> np.ndarray:
    if extracted.refusal:
        summary = Faults.of(extracted.refusal).explain(name)
    else:
        summary = f"{name}: {walks_of_people(len(extracted.clips), extracted.people)}."
    left_out = (
        f"Left out of {counted(count, 'frame')}: {why}." for why, count in extracted.dropped.most_common()
    )
    lines = [label(line, 16) for text in (summary, *left_out) for line in textwrap.wrap(text, 150)]
    across = _OVERVIEW_WIDTH // scenes[0].shape[1] if scenes else 1
    bands = lines + [np.hstack(scenes[start : start + across]) for start in range(0, len(scenes), across)]
    return np.vstack([_widened(band, _OVERVIEW_WIDTH) for band in bands])


def _row(clip: Clip, portraits: list[np.ndarray]) -> np.ndarray:
    width, height = _PORTRAIT
    caption = np.full((height, 2 * width, 3), INK, np.uint8)
    paste(caption, label(f"track {_track(clip).number}", 22), 0, 8)
    paste(caption, label(f"{_track(clip).seconds} s", 14), 3, 44)
    for place, line in enumerate(textwrap.wrap(clip.walk.poor, 26)[:3]):
        paste(caption, label(line, 11, ORANGE), 6, 72 + 17 * place)
    gei = cv2.cvtColor(cv2.resize(clip.energy, _PORTRAIT), cv2.COLOR_GRAY2BGR)
    return np.hstack([_widened(np.hstack([caption, *portraits]), (2 + _PORTRAITS) * width), gei])


def _widened(image: np.ndarray, width: int) -> np.ndarray:
    wide = np.full((len(image), width, 3), INK, np.uint8)
    paste(wide, image, 0, 0)
    return wide


def _write_masks(clip: Clip, folder: Path) -> None:
    assert clip.walk.span and clip.frames is not None
    folder = folder / f"track-{_track(clip).number}" / "frames-{}-{}".format(*clip.walk.span)
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(clip.frames, 1):
        (folder / f"{number:04d}.png").write_bytes(cv2.imencode(".png", frame)[1].tobytes())


def _write(path: Path, image: np.ndarray) -> None:
    write_file(path, cv2.imencode(".png", image)[1].tobytes())


def _track(clip: Clip) -> Track:
    assert clip.walk.track
    return clip.walk.track
