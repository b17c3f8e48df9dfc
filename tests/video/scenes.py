"""Videos of simulated walkers, painted onto made-up scenes. The masks are the truth to check against."""

from dataclasses import dataclass

import cv2
import numpy as np

from gaitembed.data.reader import read_clips
from gaitembed.simulation import walk_masks
from gaitembed.video.extraction import extract
from gaitembed.video.recording import Frame
from gaitembed.walks.alignment import align
from gaitembed.walks.preprocessing import Preprocessing

RED, BLUE = ((40, 40, 190), (70, 40, 30)), ((190, 110, 30), (200, 210, 215))


@dataclass
class Walker:
    masks: np.ndarray
    start: int = 0
    clothes: tuple = RED
    """The colours above and below the waist."""


def masks(person=0, view=90, frames=50, take=0):
    return walk_masks(0, person, take, view, frames)


def scene(ground=(120, 130, 135)):
    """A blotchy wall over gravel."""
    random = np.random.default_rng(0)
    blotches = cv2.resize(random.normal(0, 12, (12, 16, 3)), (320, 240), interpolation=cv2.INTER_CUBIC)
    grain = cv2.GaussianBlur(random.normal(0, 25, (240, 320)), (0, 0), 1.2)[..., None]
    base = np.where(np.arange(240)[:, None, None] < 140, (150, 160, 150), ground)
    return (base + blotches + grain).clip(0, 255).astype(np.uint8)


def paint(walkers, length, empty=None, shadow=1.0):
    """Later walkers pass in front. `shadow` is the light that is left in a long shadow on the ground."""
    empty = scene() if empty is None else empty
    for time in range(length):
        frame = empty.copy()
        for walker in walkers:
            if not 0 <= time - walker.start < len(walker.masks):
                continue
            mask = walker.masks[time - walker.start]
            _, top, _, height = cv2.boundingRect(mask)
            feet = top + height
            if shadow < 1:
                lying = cv2.warpAffine(
                    mask, np.array([[1, -0.6, 0.6 * feet], [0, 0.2, 0.8 * feet]]), (320, 240)
                )
                frame = (frame * (1 - (1 - shadow) / 255 * cv2.blur(lying, (3, 3)))[..., None]).astype(
                    np.uint8
                )
            waist = top + height // 2
            for rows, colour in zip((np.s_[:waist], np.s_[waist:]), walker.clothes, strict=True):
                frame[rows][mask[rows] > 127] = colour
        yield frame


def save(path, frames, rate=25, codec="mp4v"):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = None
    for frame in frames:
        writer = writer or cv2.VideoWriter(
            str(path), cv2.VideoWriter_fourcc(*codec), rate, frame.shape[1::-1]
        )
        writer.write(frame)
    writer.release()
    return path


def clips(path, segmenter="background"):
    return list(read_clips(path, Preprocessing(), segmenter=segmenter))


def extracted(frames, segmenter="neural", rate=25, **options):
    """Straight from painted frames, with no file between."""
    footage = (Frame(place + 1, place / rate, image) for place, image in enumerate(frames))
    return extract(footage, Preprocessing(), segmenter, **options)


def moved(frame, x=0.0, y=0.0, roll=0.0, zoom=1.0):
    motion = cv2.getRotationMatrix2D((160, 120), roll, zoom) + np.array([[0, 0, x], [0, 0, y]])
    return cv2.warpAffine(frame, motion, (320, 240), borderMode=cv2.BORDER_REPLICATE)


def likeness(clip, walker):
    """Overlap over union of the clip's energy image and that of the true masks of the same frames."""
    first, last = (number - 1 - walker.start for number in clip.walk.span)
    truth = align(walker.masks[max(first, 0) : last + 1], Preprocessing()).frames.mean(0)
    return np.minimum(clip.energy, truth).sum() / np.maximum(clip.energy, truth).sum()
