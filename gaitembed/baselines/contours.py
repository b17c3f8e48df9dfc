"""Tracing a silhouette's outer contour."""

import cv2
import numpy as np

_TRACED_SIZE = 88, 128  # twice the usual frame, so that grey edges place the contour within a pixel


def contours_of(frames: np.ndarray, samples: int) -> np.ndarray:
    """(time, samples) complex, x + iy in frame heights from the top left corner.

    Evenly spaced along the outer contour, anticlockwise from the top of the head. A blank frame gives zeros.
    """
    return np.array([_trace(frame, samples) for frame in frames])


def centred(contours: np.ndarray) -> np.ndarray:
    return contours - contours.mean(1, keepdims=True)


def _trace(frame: np.ndarray, samples: int) -> np.ndarray:
    mask = (cv2.resize(frame, _TRACED_SIZE) > 127).astype(np.uint8)
    pieces = _pieces(mask)
    if not pieces:
        return np.zeros(samples, complex)
    if len(pieces) > 1:  # a severed head or leg is tied to the largest piece, so that one contour holds all
        for piece in pieces[1:]:
            middle = piece.mean()
            nearest = pieces[0][abs(pieces[0] - middle).argmin()]
            start, end = ((round(point.real), round(point.imag)) for point in (middle, nearest))
            cv2.line(mask, start, end, 1, 3)
        pieces = _pieces(mask)
    points = pieces[0]
    crown = np.flatnonzero(points.imag == points.imag.min())
    points = np.roll(points, -crown[abs(points[crown] - points[crown].mean()).argmin()])
    points = np.append(points, points[0])
    along = np.append(0, abs(np.diff(points)).cumsum())
    return np.interp(np.linspace(0, along[-1], samples, endpoint=False), along, points) / len(mask)


def _pieces(mask: np.ndarray) -> list[np.ndarray]:
    """Each piece's border pixels as complex numbers, the largest piece first."""
    found = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return [piece[:, 0] @ [1, 1j] for piece in sorted(found, key=cv2.contourArea, reverse=True)]
