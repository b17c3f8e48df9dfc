"""Text and outlines on BGR images."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np
from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFont, features

from gaitembed.wording import printable

type Colour = tuple[int, int, int]
GREEN, ORANGE, GREY = (74, 160, 24), (16, 106, 208), (118, 103, 91)
INK = (48, 36, 27)

# Those of Linux, macOS and Windows, where Pillow looks them up by name.
_FONTS = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "NotoSansCJK-Regular.ttc", "Arial Unicode.ttf"),
    *("segoeui.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf"),
)
_NO_LETTER = "\U0010ffff"


@lru_cache(maxsize=256)
def label(text: str, size: int, ground: Colour = INK) -> np.ndarray:
    """One line in white, in the first font that has all its letters. Failing that, it is spelt in ASCII."""
    text = unicodedata.normalize("NFC", printable(text))
    font = None if text.isascii() else next((each for each in _fonts(size) if _can_write(each, text)), None)
    if font is None:
        text, font = anyascii(text), next(_fonts(size))
    margin = size // 3
    image = Image.new("RGB", (int(font.getlength(text)) + 2 * margin, size + 2 * margin), ground)
    ImageDraw.Draw(image).text((margin, image.height / 2), text, "white", font, anchor="lm")
    return np.asarray(image)


def paste(image: np.ndarray, patch: np.ndarray, left: int, top: int) -> None:
    """Moved as far as it must be to lie inside."""
    patch = patch[: image.shape[0], : image.shape[1]]
    height, width = patch.shape[:2]
    top, left = np.clip((top, left), 0, (image.shape[0] - height, image.shape[1] - width))
    image[top : top + height, left : left + width] = patch


def fitted(image: np.ndarray, box: Sequence[float], size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The box (left, top, width, height) in the middle of a picture of that size, and the map to there."""
    left, top, width, height = box
    scale = min(size[0] / width, size[1] / height)
    shift = np.array(size) / 2 - scale * np.array([left + width / 2, top + height / 2]) + (scale - 1) / 2
    fit = np.column_stack([scale * np.eye(2), shift])
    if scale < 0.7:
        image = cv2.GaussianBlur(image, (0, 0), 0.4 / scale)
    return cv2.warpAffine(image, fit, size), fit


def outline(
    image: np.ndarray, contours: Sequence[np.ndarray], fit: np.ndarray, colour: Colour, thickness: int
) -> tuple[int, int]:
    """Draws contours that `fit` maps to the image, and returns the middle of their top."""
    points = [cv2.transform(contour.astype(np.float32), fit) for contour in contours]
    sixteenths = [(16 * each).round().astype(np.int32) for each in points]
    cv2.polylines(image, sixteenths, True, colour, thickness, cv2.LINE_AA, shift=4)
    left, top, width, _ = cv2.boundingRect(np.concatenate(points))
    return left + width // 2, top


def _fonts(size: int) -> Iterator[ImageFont.FreeTypeFont]:
    yield from filter(None, (_installed(name, size) for name in _FONTS))
    fallback = ImageFont.load_default(size)
    assert isinstance(fallback, ImageFont.FreeTypeFont)
    yield fallback


@lru_cache(maxsize=64)
def _installed(name: str, size: int) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return None


def _can_write(font: ImageFont.FreeTypeFont, text: str) -> bool:
    if not features.check("raqm") and any(unicodedata.bidirectional(each) in ("R", "AL") for each in text):
        return False  # it would come out backwards
    missing = bytes(font.getmask(_NO_LETTER))
    return all(letter.isspace() or bytes(font.getmask(letter)) != missing for letter in text)
