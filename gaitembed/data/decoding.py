"""One row of a table, or one array, to its aligned clips."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gaitembed.data.pickles import read_pickle, silhouettes_among
from gaitembed.listing import IMAGES, PICKLES, VIDEOS, contents, frame_number, frames_among, is_a
from gaitembed.parallel import parallel_map
from gaitembed.video.extraction import Extraction
from gaitembed.video.labels import label, was_found
from gaitembed.video.recording import are_a_recording, frames_of
from gaitembed.walks import faults, masks
from gaitembed.walks.alignment import BLANK, align
from gaitembed.walks.faults import Faults, Unusable
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk


@dataclass
class Decoded:
    clips: list[Clip] = field(default_factory=list)
    """Empty if the row is unusable. A recording may hold several walks."""
    faults: Faults = field(default_factory=Faults)


def files_of(walk: Walk) -> list[str]:
    """The files that a walk is read from, in order."""
    if not Path(walk.path).is_dir():
        return [walk.path]
    files = contents(walk.path)[1]
    frames = frames_among(files)
    if walk.span and not was_found(walk):
        return [frame for frame in frames if walk.span[0] <= frame_number(frame) <= walk.span[1]]
    pickles = [file for file in files if is_a(file, PICKLES)]
    if pickles and len(frames) < 2:
        return [silhouettes_among(pickles)]
    return frames or [file for file in files if is_a(file, VIDEOS)]


def is_recording(walk: Walk) -> bool:
    """Is it a video, or a folder of photographs?"""
    return bool(walk.path) and are_a_recording(files_of(walk))


def decode_walks(
    walks: Sequence[Walk], preprocessing: Preprocessing, frames: bool = True
) -> Iterator[Decoded]:
    """In order, on all cores."""
    # A gallery lists each walk of a recording, which is read once for them all.
    groups = [
        list(rows) for _, rows in groupby(walks, lambda walk: walk.path if was_found(walk) else object())
    ]
    decode = partial(_decode_rows, preprocessing=preprocessing, frames=frames)
    for decoded in parallel_map(decode, groups, releases_lock=True):
        yield from decoded


def _decode_rows(rows: Sequence[Walk], preprocessing: Preprocessing, frames: bool) -> list[Decoded]:
    """Rows of one path."""
    whole = _attempt(lambda found: _from_files(rows[0], preprocessing, found, frames), frames)
    if whole.faults.reason == faults.UNDECODABLE and not whole.faults.undecodable:
        whole.faults.undecodable.append(rows[0].path)
    if not whole.clips or whole.clips[0].walk.path:  # only the walks of a recording still lack their labels
        return [whole] * len(rows)
    return [
        _attempt(partial(_labelled, row, whole.clips), frames, Faults() if place else whole.faults)
        for place, row in enumerate(rows)
    ]


def _labelled(row: Walk, clips: Sequence[Clip], found: Faults) -> list[Clip]:
    walks = label(row, [clip.walk for clip in clips])
    found.unnamed = any(walk.subject != row.subject for walk in walks.values())
    return [replace(clips[place], walk=walk) for place, walk in walks.items()]


def decode_array(array: Any, preprocessing: Preprocessing, frames: bool = True) -> Decoded:
    """Masks (time, height, width), a list of masks, or one energy image."""
    return _attempt(lambda found: [_from_array(array, preprocessing, found)], frames)


def _attempt(read: Callable[[Faults], list[Clip]], frames: bool, found: Faults | None = None) -> Decoded:
    found = found or Faults()
    try:
        clips = read(found)
    except Unusable as fault:
        return Decoded([], replace(found, reason=fault.reason, detail=fault.detail))
    return Decoded([clip if frames else replace(clip, frames=None) for clip in clips], found)


def _from_files(walk: Walk, preprocessing: Preprocessing, found: Faults, frames: bool) -> list[Clip]:
    if not walk.path or not Path(walk.path).exists():
        raise Unusable(faults.NO_FRAMES, "it does not exist")
    try:
        files = files_of(walk)
    except OSError as error:
        raise Unusable(faults.UNDECODABLE, str(error.strerror)) from error
    if not files:
        raise Unusable(faults.NO_FRAMES)
    if are_a_recording(files):
        return [each.clip for each in Extraction(preprocessing, frames).run(frames_of(files, found), found)]
    return [_from_masks(walk, files, preprocessing, found)]


def _from_masks(walk: Walk, files: list[str], preprocessing: Preprocessing, found: Faults) -> Clip:
    if is_a(files[0], PICKLES):
        return _from_frames(walk, read_pickle(files[0]), masks.as_mask, preprocessing, found)
    if not is_a(files[0], IMAGES):
        raise Unusable(faults.OTHER_FORMAT)
    if len(files) == 1:
        grey = masks.read_grey(files[0])
        if files[0] == walk.path or masks.is_energy_image(grey):
            return _from_energy(walk, grey, preprocessing)
    return _from_frames(walk, files, masks.read_mask, preprocessing, found)


def _from_array(array: Any, preprocessing: Preprocessing, found: Faults) -> Clip:
    walk = Walk("")
    if not isinstance(array, list | tuple):
        array = np.asarray(array)
        if array.ndim == 2:
            return _from_energy(walk, masks.as_grey(array), preprocessing)
        if array.ndim < 2 or (array.ndim == 3 and array.shape[2] <= 4):
            raise Unusable(faults.NOT_A_MASK, f"found the shape {array.shape}")
    return _from_frames(walk, array, lambda frame: masks.as_mask(np.asarray(frame)), preprocessing, found)


def _from_energy(walk: Walk, grey: np.ndarray, preprocessing: Preprocessing) -> Clip:
    if not grey.any():
        raise Unusable(faults.EMPTY)
    if np.isin(grey, (0, 255)).all():
        raise Unusable(faults.ONE_SILHOUETTE)
    if grey.shape not in masks.ALIGNED_SHAPES:
        # Other releases leave a margin: find the figure, ignoring what moved through only once.
        _, top, _, rows = cv2.boundingRect((grey > 16).astype(np.uint8))
        grey = grey[top : top + rows]
        centre = round(np.average(np.arange(grey.shape[1]), weights=grey.sum(0)))
        grey = np.pad(grey, ((0, 0), (rows, rows)))[:, centre : centre + 2 * rows]
    return Clip(walk, _fit(grey, preprocessing.shape))


def _from_frames(
    walk: Walk,
    items: Sequence[Any],
    to_mask: Callable[[Any], np.ndarray],
    preprocessing: Preprocessing,
    found: Faults,
) -> Clip:
    if len(items) > faults.MOST_FRAMES:
        raise Unusable(faults.TOO_LONG)
    frames = _aligned(_readable(items, to_mask, found), preprocessing, found)
    if len(frames) >= (faults.LEAST_FRAMES if preprocessing.alignment == "robust" else 1):
        return Clip.from_frames(walk, frames)
    commonest = max(found.dropped, key=found.dropped.__getitem__, default=faults.NO_FRAMES)
    if not len(frames) and commonest in (*_FRAME_FAULTS, faults.NO_FRAMES, BLANK):
        raise Unusable(faults.EMPTY if commonest == BLANK else commonest)
    raise Unusable(faults.TOO_SHORT, f"it has {len(frames)}")


# These cost one frame. Any other fault ends the walk at once.
_FRAME_FAULTS = (faults.UNDECODABLE, faults.OTHER_FORMAT, faults.PHOTOGRAPH, faults.LABEL_MAP)


def _readable(
    items: Iterable[Any], to_mask: Callable[[Any], np.ndarray], found: Faults
) -> Iterator[np.ndarray]:
    for item in items:
        try:
            yield to_mask(item)
        except Unusable as fault:
            if fault.reason not in _FRAME_FAULTS:
                raise
            found.drop(fault.reason)
            if fault.reason == faults.UNDECODABLE:
                found.undecodable.append(item)


def _aligned(stream: Iterator[np.ndarray], preprocessing: Preprocessing, found: Faults) -> np.ndarray:
    """Frames that someone has aligned already are only cropped and resized."""
    held = []
    for mask in stream:
        held.append(mask)
        if mask.shape != held[0].shape or mask.shape not in masks.ALIGNED_SHAPES:
            break
    else:
        shown = [mask for mask in held if mask.any()]
        if sum(map(masks.fills_height, shown)) > len(shown) / 2:
            if len(shown) < len(held):
                found.drop(BLANK, len(held) - len(shown))
            return np.stack([_fit(mask, preprocessing.shape) for mask in shown])
    aligned = align(chain(held, stream), preprocessing)
    for reason, count in aligned.dropped.items():
        found.drop(reason, count)
    return aligned.frames


def _fit(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The middle of an aligned image, at the given size."""
    height, width = shape
    margin = (image.shape[1] - len(image) * width // height) // 2
    middle = image[:, margin : image.shape[1] - margin]
    method = cv2.INTER_AREA if len(image) >= height else cv2.INTER_CUBIC
    return cv2.resize(middle, (width, height), interpolation=method)
