"""The empty scene behind each frame, from the seconds before and after it.

Looking ahead is what lets someone be in view from the first frame.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from gaitembed.video.boxes import pieces_of
from gaitembed.video.camera import Shot, between, displacement, rescaled, warp
from gaitembed.video.ranks import median

_SERVES = 2.0  # seconds for which one background is used
_REACH = 3.0  # seconds before and after those from which it is made
_SAMPLE_INTERVAL = 0.55
_MEMORY = 12.0  # seconds after which what is never calm is taken as it looks
_MOTION_LAG = 4  # frames
_MOTION_LEVEL = 20  # grey levels
_OTHER_SCENE = 20
_MOST_NOISE = 10  # any more is likelier to be someone who lingers
_FASTEST_DRIFT = 0.05  # picture widths a second; a camera that is faster is panning or zooming


@dataclass(frozen=True, slots=True)
class Background:
    image: np.ndarray
    small: np.ndarray
    noise: np.ndarray
    """How far each pixel of `small` usually strays."""
    flutter: np.ndarray
    """How far it may stray among leaves, water or the digits of a clock. Elsewhere 0."""
    pose: np.ndarray


@dataclass(frozen=True, slots=True)
class _Sample:
    shot: Shot
    calm: np.ndarray
    """The size of `shot.small`: 255 where nothing moves."""


def with_backgrounds(shots: Iterable[Shot]) -> Iterator[tuple[Shot, Background | None]]:
    """None while the camera moves. Only a few seconds of frames are held."""
    background = None
    for block, samples in _blocks(shots):
        background = _estimate(block[len(block) // 2], samples, background) if _is_steady(block) else None
        yield from ((shot, background) for shot in block)


def exposure(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(3,): what `image` must be multiplied by to be as bright as `reference`. Both are small."""
    ratios = (reference[::5, ::5] + np.float32(4)) / (image[::5, ::5] + np.float32(4))
    return np.array([median(channel) for channel in ratios.T], np.float32)


def brightened(image: np.ndarray, gain: np.ndarray) -> np.ndarray:
    return image if np.abs(gain - 1).max() < 0.004 else cv2.transform(image, np.diag(gain))


def difference(image: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In the channel where it is greatest."""
    blue, green, red = cv2.split(cv2.absdiff(image, other))
    return cv2.max(cv2.max(blue, green), red)


def small_motion(source: np.ndarray, shot: Shot) -> np.ndarray:
    """From a pose to this shot's, for small images."""
    return rescaled(between(source, shot.pose), shot.small.shape[1] / shot.frame.image.shape[1])


def change_between(shot: Shot, other: Shot) -> np.ndarray:
    """The size of `shot.small`, with the camera's motion and exposure taken out."""
    seen = warp(other.small, small_motion(other.pose, shot))
    return cv2.blur(difference(brightened(seen, exposure(seen, shot.small)), shot.small), (3, 3))


def _blocks(shots: Iterable[Shot]) -> Iterator[tuple[list[Shot], list[_Sample]]]:
    waiting, samples = deque[Shot](), deque[_Sample]()

    def next_block() -> tuple[list[Shot], list[_Sample]]:
        start = waiting[0].frame.time
        while len(samples) > (_SERVES + 2 * _REACH) / _SAMPLE_INTERVAL + 1:
            samples.popleft()
        count = sum(shot.frame.time < start + _SERVES for shot in waiting)
        return [waiting.popleft() for _ in range(count)], list(samples)

    for shot in shots:
        waiting.append(shot)
        if len(waiting) > _MOTION_LAG:
            earlier = waiting[-1 - _MOTION_LAG]
            if not samples or earlier.frame.time - samples[-1].shot.frame.time >= _SAMPLE_INTERVAL:
                samples.append(_Sample(earlier, _calm(earlier, shot)))
        if shot.frame.time - waiting[0].frame.time >= _SERVES + _REACH:
            yield next_block()
    if len(waiting) > _MOTION_LAG:  # in a short clip, the last frame may be the only one to show some ground
        samples.append(_Sample(waiting[-1], _calm(waiting[-1], waiting[-1 - _MOTION_LAG])))
    while waiting:
        yield next_block()


def _is_steady(block: Sequence[Shot]) -> bool:
    first, last = block[0], block[-1]
    shape, seconds = first.frame.image.shape, max(last.frame.time - first.frame.time, 1)
    drift = displacement(between(first.pose, last.pose), shape) / max(shape) / seconds
    return drift <= _FASTEST_DRIFT and sum(shot.lost for shot in block) < len(block) / 2


def _calm(shot: Shot, other: Shot) -> np.ndarray:
    """Whatever moves is blocked out whole, since plain clothes change only at their edges."""
    change = change_between(shot, other)
    reach = len(change) // 24 | 1
    moving = cv2.dilate((change > _MOTION_LEVEL).astype(np.uint8), np.ones((2 * reach + 1, reach), np.uint8))
    calm = np.full(change.shape, 255, np.uint8)
    for outline in cv2.findContours(moving, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(calm, cv2.convexHull(outline), 0)
    return calm


def _estimate(middle: Shot, samples: Sequence[_Sample], last: Background | None) -> Background:
    """The median of what was calm. Where nothing was, as behind someone who nears, the last one holds."""
    size, small_size = middle.frame.image.shape[1::-1], middle.small.shape[1::-1]
    seen = [
        (*view, warp(sample.calm, small_motion(sample.shot.pose, middle), cv2.BORDER_CONSTANT) > 250)
        for sample in samples
        if (view := _as_seen_from(middle, sample.shot.frame.image, sample.shot.small, sample.shot.pose))
    ] or [(middle.frame.image, middle.small, np.ones(small_size[::-1], bool))]
    images, smalls, small_calms = zip(*seen, strict=True)
    calms = [cv2.resize(calm.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) for calm in small_calms]
    restless = _restless(np.mean(small_calms, axis=0))
    if not (remembered := last and _as_seen_from(middle, last.image, last.small, last.pose)):
        fallback = _first_guess(images, calms, cv2.resize(restless, size))
    elif middle.frame.time % _MEMORY > _MEMORY - _SERVES:
        fallback = _sorted(images)[len(images) // 2]
    else:
        fallback = remembered[0]
    image = _median_where(images, calms, fallback)
    small = cv2.resize(image, small_size, interpolation=cv2.INTER_AREA)
    strays = _sorted([cv2.blur(difference(other, small), (3, 3)) for other in smalls])
    noise = np.minimum(strays[len(strays) // 3], _MOST_NOISE)
    flutter = cv2.dilate(strays[len(strays) * 3 // 4], np.ones((5, 5))) * restless
    return Background(image, small, noise, flutter, middle.pose)


def _as_seen_from(
    middle: Shot, image: np.ndarray, small: np.ndarray, pose: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """With that shot's pose and exposure. None if it shows another scene, as it does across a cut."""
    small = warp(small, small_motion(pose, middle))
    gain = exposure(small, middle.small)
    small = brightened(small, gain)
    if median(difference(small, middle.small)[::4, ::4]) > _OTHER_SCENE:
        return None
    return brightened(warp(image, between(pose, middle.pose)), gain), small


def _restless(calm_share: np.ndarray) -> np.ndarray:
    """1 where it is hardly ever calm, unless that place is upright, as it is about someone who nears."""
    labels, pieces = pieces_of((calm_share < 0.2).view(np.uint8), least_area=1)
    wide = [piece.labels[0] for piece in pieces if piece.box.height < 1.2 * piece.box.width]
    return np.isin(labels, wide).view(np.uint8)


def _first_guess(images: Sequence[np.ndarray], calms: list[np.ndarray], restless: np.ndarray) -> np.ndarray:
    """Each pixel from where it lies least deep inside what moves. What someone always hides is painted in."""
    depths = [cv2.distanceTransform(1 - calm, cv2.DIST_L1, 3, dstType=cv2.CV_8U) for calm in calms]
    least, chosen = np.minimum.reduce(depths), images[0].copy()
    for image, depth in zip(images, depths, strict=True):
        cv2.copyTo(image, (depth == least).view(np.uint8), chosen)
    size, step = least.shape[::-1], max(len(least) // 120, 1)
    hidden = ((least > len(least) // 60) & (restless == 0)).view(np.uint8)
    painted = cv2.inpaint(chosen[::step, ::step], hidden[::step, ::step], 2, cv2.INPAINT_TELEA)
    return cv2.copyTo(cv2.resize(painted, size), hidden, chosen)


def _median_where(images: Sequence[np.ndarray], masks: list[np.ndarray], fallback: np.ndarray) -> np.ndarray:
    ranked = _sorted(
        [cv2.copyTo(image, mask, np.full_like(image, 255)) for image, mask in zip(images, masks, strict=True)]
    )
    counts = sum(masks)
    result = fallback.copy()
    for count in range(1, len(images) + 1):
        if (chosen := np.equal(counts, count)).any():
            middle = cv2.addWeighted(ranked[(count - 1) // 2], 0.5, ranked[count // 2], 0.5, 0)
            cv2.copyTo(middle, chosen.view(np.uint8), result)
    return result


def _sorted(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Pixel by pixel. Exchanges between whole images are many times faster than `np.sort`."""
    ranked = list(images)
    for sweep in range(len(ranked)):
        for i in range(sweep % 2, len(ranked) - 1, 2):
            ranked[i], ranked[i + 1] = cv2.min(ranked[i], ranked[i + 1]), cv2.max(ranked[i], ranked[i + 1])
    return ranked
