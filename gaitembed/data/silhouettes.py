"""From masks that someone else made, in files or in memory, to clips."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gaitembed.data.pickles import read_pickle
from gaitembed.listing import PICKLES, is_a
from gaitembed.walks import faults, images, masks
from gaitembed.walks.alignment import BLANK, align
from gaitembed.walks.faults import Faults, Unusable
from gaitembed.walks.masks import Picture, Pictures
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Track, Walk

if TYPE_CHECKING:
    from gaitembed.video.extraction import Extracted

# These cost one frame. Any other fault ends the walk at once.
_FRAME_FAULTS = (faults.UNDECODABLE, faults.PHOTOGRAPH)


def from_files(files: Sequence[str], preprocessing: Preprocessing, check: bool, found: Faults) -> list[Clip]:
    """The frames of one walk, or one file that holds them all, or a GEI."""
    if len(files) > 1:
        return _from_frames(files, preprocessing, check, found)
    if is_a(files[0], PICKLES):
        return _from_frames(read_pickle(files[0]), preprocessing, check, found)
    if images.holds_many(files[0]):
        return _from_frames(images.read_stack(files[0]), preprocessing, check, found)
    grey = masks.read_grey(files[0])
    if masks.is_energy_image(grey):
        return [_from_gei(grey, preprocessing)]
    return _from_frames(files, preprocessing, check, found)


def from_array(array: Pictures, preprocessing: Preprocessing, check: bool, found: Faults) -> list[Clip]:
    """Masks (time, height, width), a list of masks, or one GEI."""
    if isinstance(array, np.ndarray):
        if array.ndim == 2:
            return [_from_gei(masks.read_grey(array), preprocessing)]
        if array.ndim < 2 or (array.ndim == 3 and array.shape[2] <= 4):
            raise Unusable(faults.NOT_A_MASK, f"found the shape {array.shape}")
    return _from_frames(array, preprocessing, check, found)


def clips_found(extracted: "Extracted", found: Faults) -> list[Clip]:
    found.frames_read = extracted.frames_read
    found.drop_all(extracted.dropped)
    if extracted.refusal:
        raise extracted.refusal
    return [  # TEMPORARY
        replace(c, walk=replace(c.walk, track=c.walk.track or Track.from_extra(c.walk.span, c.walk.extra)))
        for c in extracted.clips
    ]


def _from_gei(grey: np.ndarray, preprocessing: Preprocessing) -> Clip:
    if not grey.any():
        raise Unusable(faults.EMPTY)
    if np.isin(grey, (0, 255)).all():
        raise Unusable(faults.ONE_SILHOUETTE)
    if grey.shape not in masks.ALIGNED_SHAPES:
        # Other releases leave a margin: find the figure, ignoring what moved through only once.
        _, top, _, rows = cv2.boundingRect((grey > 16).astype(np.uint8))
        if not rows:
            raise Unusable(faults.EMPTY)
        grey = grey[top : top + rows]
        centre = round(np.average(np.arange(grey.shape[1]), weights=grey.sum(0)))
        grey = np.pad(grey, ((0, 0), (rows, rows)))[:, centre : centre + 2 * rows]
    return Clip(Walk(""), _fit(grey, preprocessing.shape))


def _from_frames(pictures: Pictures, preprocessing: Preprocessing, check: bool, found: Faults) -> list[Clip]:
    if len(pictures) > faults.MOST_FRAMES:
        raise Unusable(faults.TOO_LONG)
    found.frames_read = len(pictures)
    frames = _aligned(_readable(pictures, found), preprocessing, found)
    if len(frames) >= (faults.LEAST_FRAMES if preprocessing.alignment == "robust" else 1):
        return [Clip.from_frames(Walk(""), frames)]
    commonest = max(found.dropped, key=found.dropped.__getitem__, default=faults.NO_FRAMES)
    if not len(frames) and commonest in (*_FRAME_FAULTS, faults.NO_FRAMES, BLANK):
        raise Unusable(faults.EMPTY if commonest == BLANK else commonest)
    raise Unusable(faults.ONE_SILHOUETTE if len(pictures) == 1 else faults.TOO_SHORT, f"it has {len(frames)}")


def _readable(pictures: Iterable[Picture], found: Faults) -> Iterator[np.ndarray]:
    for picture in pictures:
        try:
            yield masks.read_mask(picture)
        except Unusable as fault:
            if fault.reason not in _FRAME_FAULTS:
                raise
            found.drop(fault.reason)
            if fault.reason == faults.UNDECODABLE and isinstance(picture, str):
                found.undecodable.append(picture)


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
