"""Drawn walkers whose period and angles are known."""

import cv2
import numpy as np

from gaitembed.walks.table import Clip, Walk


def walker(period=24.0, length=48, swing=0.4, girth=8, start=0.0, height=64):
    """Straight legs at +-swing x cos(phase) from the vertical, so the first frame is a heel strike."""
    frames = []
    for time in np.arange(length) + start:
        canvas = np.zeros((256, 176), np.uint8)
        cv2.circle(canvas, (88, 22), 17, 255, cv2.FILLED)
        cv2.rectangle(canvas, (88 - 2 * girth, 38), (88 + 2 * girth, 125), 255, cv2.FILLED)
        angle = swing * np.cos(2 * np.pi * time / period)
        for side in (-angle, angle):
            cv2.line(
                canvas, (88, 120), (round(88 + 122 * np.sin(side)), round(120 + 122 * np.cos(side))), 255, 18
            )
        frames.append(cv2.resize(canvas, (height * 11 // 16, height), interpolation=cv2.INTER_AREA))
    return np.array(frames)


def clip(frames, subject="", view="", sequence=""):
    return Clip.from_frames(Walk("drawn", subject, view, sequence), frames)


def energy_clip(pixels, subject="", view="", sequence=""):
    """From values in 0..1."""
    energy = (np.reshape(pixels, (64, 44)).clip(0, 1) * 255).round().astype(np.uint8)
    return Clip(Walk("image", str(subject), view, str(sequence)), energy)


def crowd(height=64):
    """Four people, twice each in two views, of which the second halves the swing."""
    return [
        clip(
            walker(22 + person, 30, swing / (1 + turned), girth, 5 * take, height),
            str(person),
            view,
            str(take),
        )
        for person, (swing, girth) in enumerate([(0.25, 5), (0.35, 13), (0.45, 8), (0.55, 17)])
        for turned, view in enumerate(["090", "030"])
        for take in range(2)
    ]
