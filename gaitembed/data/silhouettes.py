"""From masks that someone else made, in files or in memory, to clips."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gaitembed.data.instances import MIXED, Instances, by_frame
from gaitembed.data.pickles import read_pickle
from gaitembed.data.vectors import are_unit_vectors
from gaitembed.listing import ARRAYS, PICKLES, is_a, spread
from gaitembed.walks import crops, crowds, faults, images, masks, quality
from gaitembed.walks.alignment import BLANK, align
from gaitembed.walks.faults import Faults, Unusable
from gaitembed.walks.masks import Pictures
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk

if TYPE_CHECKING:
    from gaitembed.video.extraction import Extracted

_SAMPLED = 16
# These cost one frame. Any other fault ends the walk at once.
_FRAME_FAULTS = (faults.UNDECODABLE, faults.PHOTOGRAPH, faults.SCENE)
_BARE_VECTORS = faults.reason(
    "vectors that do not say which model made them",
    "Give a file that `gaitembed embed` wrote, or save them with `np.savez(FILE, embeddings=vectors, "
    "model=IDENTITY)`, where `gaitembed info MODEL` prints the identity. Python also takes the array itself.",
)


def from_files(files: Sequence[str], preprocessing: Preprocessing, check: bool, found: Faults) -> list[Clip]:
    """The frames of one walk, or one file that holds them all, or a GEI."""
    if len(files) > 1:
        return _from_frames(by_frame(files), preprocessing, check, found)
    if is_a(files[0], PICKLES):
        return _from_frames(read_pickle(files[0]), preprocessing, check, found)
    if images.holds_many(files[0]):
        return _from_frames(images.read_stack(files[0]), preprocessing, check, found)
    if is_a(files[0], ARRAYS) and are_unit_vectors(np.asarray(images.read_stack(files[0]))):
        raise Unusable(_BARE_VECTORS)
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
    found.frames_read, found.people = extracted.frames_read, extracted.people
    found.drop_all(extracted.dropped)
    if extracted.refusal:
        raise extracted.refusal
    return extracted.clips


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
    sample = _sample(pictures) if check else {}
    if extracted := _several_people(pictures, sample, preprocessing):
        return clips_found(extracted, found)
    stream = _readable(pictures, sample, found)
    stretched = crops.are_stretched(list(sample.values()))
    frames, height = _aligned(map(crops.unstretched, stream) if stretched else stream, preprocessing, found)
    if len(frames) < (faults.LEAST_FRAMES if preprocessing.alignment == "robust" else 1):
        if _has_time_last(pictures):
            raise Unusable(faults.NOT_A_MASK, "its last axis seems to be time")
        raise _too_few(len(frames), list(sample.values()), found)
    poor = quality.check(frames, preprocessing.frame_rate, height) if check else ""
    return [Clip.from_frames(Walk("", poor=crops.STRETCHED if stretched else poor), frames)]


def _sample(pictures: Pictures) -> dict[int, np.ndarray]:
    sample = {}
    for place in spread(range(len(pictures)), _SAMPLED):
        with suppress(Unusable):  # it is counted when its turn comes
            sample[place] = masks.read_mask(pictures[place])
    return sample


def _readable(pictures: Pictures, sample: dict[int, np.ndarray], found: Faults) -> Iterator[np.ndarray]:
    for place in range(len(pictures)):
        try:
            yield sample[place] if place in sample else masks.read_mask(pictures[place])
        except Unusable as fault:
            if fault.reason not in _FRAME_FAULTS:
                raise
            found.drop(fault.reason)
            if fault.reason == faults.UNDECODABLE and not isinstance(pictures, Instances):
                found.undecodable.append(str(pictures[place]))


def _several_people(
    pictures: Pictures, sample: dict[int, np.ndarray], preprocessing: Preprocessing
) -> "Extracted | None":
    """Their tracks, if the masks show more than one walker."""
    shown = [place for place, mask in sample.items() if mask.any()]
    if not shown or len({mask.shape for mask in sample.values()}) > 1:
        return None
    person = {}
    if not masks.is_plain(pictures[shown[len(shown) // 2]]):
        person = crowds.people_of_labels([masks.read_labels(pictures[place]) for place in shown])
    by_label = len(set(person.values())) > 1
    second = 1 if by_label else crowds.second_body(list(sample.values()))
    if second < 0.25:
        return None
    from gaitembed.video.extraction import extract_masks  # one walker's masks need no tracker

    def people_in(place: int) -> np.ndarray:
        people = np.zeros_like(sample[shown[0]])
        with suppress(Unusable):
            labels = masks.read_labels(pictures[place])
            if labels.shape == people.shape:
                for label in np.unique(labels[labels != 0]).tolist():
                    people[labels == label] = min(person.get(label, 0), 255) if by_label else 255
        return people

    extracted = extract_masks(map(people_in, range(len(pictures))), preprocessing)
    if second < 0.7:  # it may be a ghost of the background, so it must walk to count
        return extracted if len({clip.walk.track_key for clip in extracted.clips}) > 1 else None
    if not extracted.clips:
        extracted.refusal = Unusable(MIXED, "nobody walks clear of the others for long enough")
    return extracted


def _has_time_last(pictures: Pictures) -> bool:
    """Of a stack with few usable frames. A walker is in every frame, but not in every row of pixels."""
    if not isinstance(pictures, np.ndarray) or pictures.ndim != 3 or not pictures.size:
        return False
    return bool(pictures.any((0, 1)).mean() > 0.9 > pictures.any((1, 2)).mean())


def _too_few(count: int, sample: list[np.ndarray], found: Faults) -> Unusable:
    commonest = max(found.dropped, key=found.dropped.__getitem__, default=faults.NO_FRAMES)
    tallest = max((cv2.boundingRect(mask)[3] for mask in sample), default=0)
    if 0 < tallest < faults.LEAST_WALKER_HEIGHT:
        return Unusable(
            quality.TOO_SMALL, f"{tallest} pixels tall, and {faults.LEAST_WALKER_HEIGHT} are needed"
        )
    if not count and commonest in (*_FRAME_FAULTS, faults.NO_FRAMES, BLANK):
        return Unusable(faults.EMPTY if commonest == BLANK else commonest)
    return Unusable(faults.ONE_SILHOUETTE if found.frames_read == 1 else faults.TOO_SHORT, f"it has {count}")


def _aligned(
    stream: Iterator[np.ndarray], preprocessing: Preprocessing, found: Faults
) -> tuple[np.ndarray, float | None]:
    """The frames, and the walker's height. Frames that someone has aligned already are only cut to size."""
    held = []
    for mask in stream:
        held.append(mask)
        if mask.shape != held[0].shape or mask.shape not in masks.ALIGNED_SHAPES:
            break
    else:
        shown = [mask for mask in held if mask.any()]
        if sum(map(masks.fills_height, shown)) > len(shown) / 2 and (
            preprocessing.alignment == "standard" or not crops.are_centred_by_box(shown)
        ):
            if len(shown) < len(held):
                found.drop(BLANK, len(held) - len(shown))
            return np.stack([_fit(mask, preprocessing.shape) for mask in shown]), None
    aligned = align(chain(held, stream), preprocessing)
    found.drop_all(aligned.dropped)
    return aligned.frames, aligned.height


def _fit(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The middle of an aligned image, at the given size."""
    height, width = shape
    margin = (image.shape[1] - len(image) * width // height) // 2
    middle = image[:, margin : image.shape[1] - margin]
    method = cv2.INTER_AREA if len(image) >= height else cv2.INTER_CUBIC
    return cv2.resize(middle, (width, height), interpolation=method)
