"""Energy images, with their attention maps over them."""

import base64
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from gaitembed.report.colours import ATTENTION, coloured
from gaitembed.report.page import tag


def pictures(geis: Sequence[np.ndarray], maps: np.ndarray | None) -> list[Element]:
    """The maps share one colour scale, from the least of their weights to the greatest."""
    plain = [tag("div.picture", _image("img", gei, "Energy image")) for gei in geis]
    if maps is not None:
        for picture, weights in zip(plain, np.interp(maps, [maps.min(), maps.max()], [0, 1]), strict=True):
            picture.append(_image("img.attention", _tint(weights), "Attention map"))
    return plain


def colour_scale(maps: np.ndarray) -> Element:
    ramp = _image("img", _tint(np.linspace(0, 1, 64)[None]), "Colour scale")
    return tag("span.scale", f"weight {maps.min():.2f}", ramp, f"{maps.max():.2f}")


def _tint(shares: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(coloured(shares, ATTENTION), cv2.COLOR_RGB2BGR)


def _image(selector: str, pixels: np.ndarray, description: str) -> Element:
    png = base64.b64encode(cv2.imencode(".png", pixels)[1].tobytes()).decode()
    return tag(selector, src=f"data:image/png;base64,{png}", alt=description)
