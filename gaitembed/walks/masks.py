"""From an image, however a segmenter saved it, to 8 bits of grey with the person white on black."""

from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np

from gaitembed.listing import FRAMES, PICKLES, VIDEOS, is_a, spread
from gaitembed.walks import faults, images
from gaitembed.walks.faults import Unusable

type Picture = str | np.ndarray
"""One frame: the path of its file, or its pixels."""
type Pictures = Sequence[Picture] | np.ndarray

ALIGNED_SHAPES = {(64, 64), (64, 44), (128, 88), (128, 128)}

_DARK, _BRIGHT = 24, 231  # levels beyond these are background or person, allowing for JPEG's ripples
_FLAT = 8  # a mask's background keeps this close to one level; a pale wall does not
_MOST_LABELS = 40
_SHADOW_MASK = [0, 127, 255]  # the levels of OpenCV's background subtractors


def read_mask(picture: Picture) -> np.ndarray:
    """(height, width) uint8. Every label or colour but the background's is the person."""
    image = _pixels(picture)
    if _is_clean(image):
        return _unrippled(np.ascontiguousarray(image), picture)
    image = _one_frame(image)
    if (labels := _labels(image)) is not None:
        return (labels != 0).view(np.uint8) * np.uint8(255)
    if image.dtype.kind == "f" and image.ndim == 2 and (threshold := _score_threshold(image)) is not None:
        return (image > threshold).view(np.uint8) * np.uint8(255)
    grey = _grey(image)
    if grey.max() < _DARK:
        return np.zeros_like(grey)
    return _unrippled(_full_strength(grey) if image.ndim == 3 or grey.max() < _BRIGHT else grey, picture)


def read_labels(picture: Picture) -> np.ndarray:
    """(height, width) integers: 0 for the background, and one number for each label or colour."""
    image = _pixels(picture)
    labels = None if _is_clean(image) else _labels(_one_frame(image))
    return (read_mask(picture) > 127) * np.int32(255) if labels is None else labels


def is_plain(picture: Picture) -> bool:
    """Is it white on black, as against labels or colours?"""
    return _is_clean(_pixels(picture))


def is_black_and_white(image: np.ndarray) -> bool:
    """Is this frame of a video a mask? Its few greys must lie along the outline, unlike a dark scene's."""
    grey = image[..., 1]
    greys, whites = cv2.countNonZero(_grey_pixels(grey)), int(np.count_nonzero(grey > _BRIGHT))
    return (
        greys < 0.5 * min(whites, grey.size - whites - greys)
        and np.ptp(image[::4, ::4], axis=2).max() < _DARK
    )


def read_grey(picture: Picture) -> np.ndarray:
    """An image whose greys mean something, as (height, width) uint8 that is black at the border."""
    return _grey(_one_frame(_pixels(picture)))


def is_footage(files: Sequence[str]) -> bool:
    """Are the files of one row a video or photographs, as against masks?"""
    if not is_a(files[0], FRAMES + PICKLES):
        return is_a(files[0], VIDEOS) or len(files) == 1  # the decoder knows formats by their content
    if len(files) == 1:
        return is_a(files[0], (".gif",)) and images.holds_many(files[0])
    return are_photographs(files)


def are_photographs(pictures: Pictures) -> bool:
    """Judged from three. One mask settles it, so that masks lose little time here."""
    if len(pictures) < faults.LEAST_FRAMES:
        return False
    reasons = []
    for place in (len(pictures) // 2, 0, -1):
        try:
            if read_mask(pictures[place]).any():
                return False
        except Unusable as fault:
            reasons.append(fault.reason)
    return faults.PHOTOGRAPH in reasons


def are_energy_images(pictures: Pictures) -> bool:
    """Judged from a few of them."""
    votes = []
    for picture in spread(pictures, 5):
        with suppress(Unusable):
            image = _one_frame(_pixels(picture))
            coloured = image.ndim == 3 and np.ptp(image, axis=2).max() > image.max() / 8
            votes.append(not coloured and is_energy_image(_grey(image)))
    return sum(votes) > len(votes) / 2


def is_energy_image(grey: np.ndarray) -> bool:
    """Moving limbs leave broad areas of changing grey. A mask is grey along its outline, or in flat parts."""
    if cv2.boundingRect((grey >= _DARK).view(np.uint8))[3] < 0.6 * len(grey) or _shaded_share(grey) <= 0.01:
        return False
    return not _has_flat_parts(grey) and not _is_blurred(grey)


def fills_height(image: np.ndarray) -> bool:
    return cv2.boundingRect(image)[3] >= 0.85 * len(image)


def _pixels(picture: Picture) -> np.ndarray:
    return images.read_image(picture) if isinstance(picture, str) else np.asarray(picture)


def _is_clean(image: np.ndarray) -> bool:
    """The usual mask, known from a sample of its pixels: looking at all would cost as much as decoding."""
    if image.dtype != np.uint8 or image.ndim != 2 or image.size > faults.MOST_PIXELS:
        return False
    if not image.size or (image[0, 0] and image[0, -1]):  # a tight crop on white may be mostly black
        return False
    if image.shape in ALIGNED_SHAPES:  # scaling has left greys along the outline
        pixels = image.tobytes()
        black, white = pixels.count(0), pixels.count(255)
        return black > white > 0.4 * (len(pixels) - black)
    sample = image[::8, ::8].tobytes()
    white = sample.count(255)
    return 0 < white < len(sample) / 2 and white + sample.count(0) == len(sample)


def _unrippled(mask: np.ndarray, picture: Picture) -> np.ndarray:
    """A lossy format's ripples would count as part of the walker."""
    if isinstance(picture, str) and images.is_lossy(picture) and mask.shape not in ALIGNED_SHAPES:
        return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]
    return mask


def _one_frame(image: np.ndarray) -> np.ndarray:
    """(height, width), or with three colours last."""
    if image.ndim == 4 and 1 in image.shape[:2]:  # a batch of one, or one channel for each instance
        image = image.reshape(-1, *image.shape[2:])
    if image.ndim not in (2, 3) or image.dtype.kind not in "buif" or not all(image.shape[-2:]):
        raise Unusable(faults.NOT_A_MASK, f"found {image.dtype} shaped {image.shape}")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise Unusable(faults.NOT_A_MASK, "found values that are not finite")
    if image.dtype == np.float16:
        image = image.astype(np.float32)
    if image.ndim == 3 and image.shape[2] > 4:
        image = _instances(image)
    images.check_size(*image.shape[:2])
    if image.ndim == 2:
        return image
    if image.shape[2] in (2, 4) and (alpha := image[..., -1]).min() != alpha.max():
        return alpha  # transparency outlines the walker
    colours = image[..., : 3 if image.shape[2] > 2 else 1]
    return image[..., 0] if np.array_equal(colours[..., 1:], colours[..., :-1]) else colours


def _instances(stack: np.ndarray) -> np.ndarray:
    """One mask for each thing that was found, (count, height, width), as one image with a label for each."""
    if len(stack) == 1:
        return stack[0]
    labels = np.zeros(stack.shape[1:], np.int32)
    for label, mask in enumerate(stack, 1):
        labels[mask > (0 if mask.min() < 0 else mask.max() / 2)] = label
    return labels


def _labels(image: np.ndarray) -> np.ndarray | None:
    """Of a map of a few flat levels or colours, with 0 for the one at its border. Otherwise None."""
    if image.ndim == 3 and image.dtype != np.uint8:
        image = (image * (255 / max(image.max(), 1))).astype(np.uint8)
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA).view(np.int32)[..., 0] & 0xFFFFFF
    if len(np.unique(image[::7, ::7])) > _MOST_LABELS:
        return None
    levels = np.unique(image[:, 1:][image[:, 1:] != image[:, :-1]].tolist() + _border(image).tolist())
    borders = np.bincount(np.searchsorted(levels, _surround(image)))
    background = (
        levels[0] if len(levels) <= 2 and borders[0] >= 0.4 * borders.sum() else levels[borders.argmax()]
    )
    is_scene = len(levels) > _MOST_LABELS or borders.max() < 0.6 * borders.sum()
    if len(levels) > 2 and (is_scene or not _has_flat_parts(image, background)):
        are_classes = image.dtype.kind != "f" and levels[-1] < _MOST_LABELS
        if are_classes and np.mean(image[:, 1:] != image[:, :-1]) < 0.05:  # a dark photograph is not flat
            raise Unusable(faults.SCENE)
        return None
    if levels.tolist() == _SHADOW_MASK and _is_shadow(image == 127, image == 255):
        return (image == 255) * np.int32(255)
    codes = image.astype(np.int64) if image.dtype.kind != "f" else (image * 1000).astype(np.int64)
    labels = np.where(image == background, 0, np.where(codes == 0, -1, codes))
    return _without_outline(labels) if len(levels) > 2 else labels


def _is_shadow(grey: np.ndarray, white: np.ndarray) -> bool:
    """A shadow lies beside or below the walker. Whole rows of grey further up are a part of the body."""
    rows = white.sum(1)
    gaps = (rows == 0) & (rows.cumsum() < 0.95 * rows.sum())
    return bool(grey[gaps].sum() < 0.25 * rows.sum())


def _without_outline(labels: np.ndarray) -> np.ndarray:
    """A label that runs all round the others means "ignore", as in PASCAL VOC."""
    figure = labels != 0
    inside = cv2.erode(figure.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool)
    rim, counts = np.unique(labels[figure & ~inside], return_counts=True)
    outline = labels == rim[counts.argmax()]
    is_outline = counts.max() > 0.95 * counts.sum() and outline.sum() < figure.sum() / 2
    return labels * ~outline if is_outline else labels


def _has_flat_parts(image: np.ndarray, background: float = 0) -> bool:
    """Beside its commonest level, does the figure have areas of one level? Soft edges and GEIs have none."""
    middle = image[:-1, :-1]
    figure = middle != background
    levels, counts = np.unique(middle[figure], return_counts=True)
    if len(levels) < 2:
        return True
    classes = levels[:-1] if levels[-1] == 255 and len(levels) < 5 else levels  # 255 marks "unsure"
    if levels.dtype.kind != "f" and 0 <= classes.min() <= classes.max() < _MOST_LABELS:
        return True
    rest = figure & (middle != levels[counts.argmax()])
    flat = rest & (middle == image[1:, :-1]) & (middle == image[:-1, 1:])
    return bool(np.count_nonzero(flat) > 0.55 * np.count_nonzero(rest))


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _surround(image: np.ndarray) -> np.ndarray:
    """Pixels that are mostly background. A walker may fill a tight crop's border, but not its corners."""
    border = _border(image)
    return np.concatenate([border, image[[0, 0, -1, -1], [0, -1, 0, -1]].repeat(len(border) // 2, axis=0)])


def _grey(image: np.ndarray) -> np.ndarray:
    """How far each pixel is from the background, which must be black, white or a pure colour."""
    image = _to_8_bits(image)
    background = np.median(_surround(image), axis=0)
    if np.min(background) > 255 - _FLAT:
        image = 255 - image
    elif np.ptp(background) > 48 and np.mean(np.abs(_border(image) - background).max(1) < 3) > 0.9:
        image = cv2.absdiff(image, np.full_like(image, background))
    grey = np.ascontiguousarray(np.maximum.reduce(cv2.split(image)) if image.ndim == 3 else image)
    if np.mean(_border(grey) < _FLAT) < 0.4 or _grey_pixels(grey).mean() > 0.7 * 255:
        raise Unusable(faults.PHOTOGRAPH)
    if grey.shape not in ALIGNED_SHAPES and _is_cut_out(grey):
        raise Unusable(faults.PHOTOGRAPH)
    return grey


def _score_threshold(scores: np.ndarray) -> float | None:
    """Of logits, or of probabilities that are not near 0 in the background."""
    if scores.min() < -0.01:
        return 0
    unsure = np.mean((scores > 0.3) & (scores < 0.7))
    return 0.5 if scores.max() <= 1 and unsure < 0.03 and np.median(_border(scores)) > 0.02 else None


def _full_strength(grey: np.ndarray) -> np.ndarray:
    """A soft or lossy mask in dark colours, scaled so that its faintest part is white."""
    core = cv2.erode(grey, np.ones((5, 5), np.uint8)) >= min(2 * _DARK, grey.max() / 2)
    return cv2.convertScaleAbs(grey, alpha=255 / np.quantile(grey[core], 0.03)) if core.any() else grey


def _is_blurred(grey: np.ndarray) -> bool:
    """Is it white within, and about as soft above as below? A GEI is far softer about the legs."""
    _, top, _, rows = cv2.boundingRect((grey >= _DARK).view(np.uint8))
    figure = grey[top : top + rows]
    soft = [cv2.countNonZero(_grey_pixels(half)) for half in (figure[: rows // 2], figure[rows // 2 :])]
    shins = figure[int(0.75 * rows) : int(0.92 * rows)]
    if grey.shape in ALIGNED_SHAPES or not shins.size:
        return False
    return bool(np.median(shins.max(1)) > _BRIGHT and soft[1] < 2.2 * soft[0])


def _is_cut_out(grey: np.ndarray) -> bool:
    """A photograph of the walker on black: shaded within, yet with no fading towards its outline."""
    if _shaded_share(grey) < 0.5:
        return False
    figure = cv2.inRange(grey, np.array(_DARK), np.array(255))
    outline = figure - cv2.erode(figure, np.ones((3, 3), np.uint8))
    flat = np.count_nonzero(grey > 0.9 * grey.max()) > 0.5 * cv2.countNonZero(figure)
    return not flat and cv2.mean(grey, outline)[0] > 0.7 * cv2.mean(grey, figure)[0]


def _grey_pixels(grey: np.ndarray) -> np.ndarray:
    return cv2.inRange(grey, np.array(_DARK), np.array(_BRIGHT))


def _shaded_share(grey: np.ndarray) -> float:
    """How much of the figure lies inside areas of grey."""
    side = max(3, len(grey) // 32)
    inside = cv2.erode(_grey_pixels(grey), np.ones((side, side), np.uint8))
    return cv2.countNonZero(inside) / max(int(np.count_nonzero(grey >= _DARK)), 1)


def _to_8_bits(image: np.ndarray) -> np.ndarray:
    low, high = image.min(), image.max()
    if low == high:
        return np.zeros(image.shape, np.uint8)
    if not ((image > low) & (image < high)).any():
        return (image == high).astype(np.uint8) * 255
    if low < 0 or high > 65535:
        raise Unusable(faults.NOT_A_MASK, f"found values from {low:g} to {high:g}")
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    white = 1 if high <= 1 else 255 if high <= 255 else 65535
    return (image.astype(np.float32) * (255 / white)).round().astype(np.uint8, order="C")
