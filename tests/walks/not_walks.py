"""Masks of what a segmenter may take for a walker. Each function spoils or replaces a simulated walk."""

import cv2
import numpy as np

FRAMES = 40


def drawn(draw, random):
    """`draw(mask, x, phase)` is called for each frame of something that crosses the picture."""
    masks = np.zeros((FRAMES, 240, 320), np.uint8)
    for time, mask in enumerate(masks):
        draw(mask, 110 + 2 * time, time / 4)
    return ragged(masks, random)


def ragged(masks, random):
    """The edge flickers, as a segmenter's does."""
    noise = (cv2.GaussianBlur(random.normal(0, 150, mask.shape), (0, 0), 1.5) for mask in masks)
    return (
        np.array([cv2.blur(m, (3, 3)) + n > 127 for m, n in zip(masks, noise, strict=True)], np.uint8) * 255
    )


def rows(walk, first, last):
    """Only that share of the walker's height is seen."""
    kept = walk.copy()
    boxes = np.array([cv2.boundingRect(mask) for mask in walk])
    ends = boxes[:, 1:2] + boxes[:, 3:] * [first, last]
    times = np.arange(len(walk))
    smooth = np.vander(times, 3) @ np.polyfit(times, ends, 2)
    for mask, (top, bottom) in zip(kept, smooth.astype(int), strict=True):
        mask[: top * (first > 0)] = mask[bottom if last < 1 else len(mask) :] = 0
    return kept


def legs_hidden(walk, random):
    return rows(walk, 0, random.uniform(0.45, 0.68))


def legs_alone(walk, random):
    return rows(walk, random.uniform(0.4, 0.55), 1)


def sleeve(walk, random):
    width, swing = random.integers(14, 30), random.uniform(4, 20)

    def draw(mask, x, phase):
        elbow = (x + int(swing * np.sin(phase) / 2), 120)
        cv2.polylines(
            mask, [np.array([(x, 80), elbow, (x + int(swing * np.sin(phase)), 160)])], False, 255, width
        )

    return drawn(draw, random)


def standing(walk, random):
    """Swaying a little, in a picture that drifts."""
    pose = walk[random.integers(len(walk))]
    leans = 0.015 * np.sin(np.arange(FRAMES) / 9)
    moves = (np.array([[1, lean, time / 3 - 180 * lean], [0, 1, 0]]) for time, lean in enumerate(leans))
    return ragged([cv2.warpAffine(pose, move, pose.shape[::-1]) for move in moves], random)


def window_frame(walk, random):
    width, bar = random.integers(30, 90), random.integers(3, 9)

    def draw(mask, x, phase):
        for top in (60, 120):
            cv2.rectangle(mask, (x, top), (x + width, top + 60), 255, int(bar + 1.5 * np.sin(phase)))

    return drawn(draw, random)


def box(walk, random):
    width = random.integers(15, 70)
    return drawn(lambda mask, x, _: cv2.rectangle(mask, (x, 60), (x + width, 180), 255, -1), random)


def car(walk, random):
    half = random.integers(30, 80)

    def draw(mask, x, _):
        cv2.rectangle(mask, (x - half, 120), (x + half, 145), 255, -1)
        cv2.ellipse(mask, (x, 120), (2 * half // 3, 22), 0, 0, 360, 255, -1)
        for side in (-1, 1):
            cv2.circle(mask, (x + side * 2 * half // 3, 146), 11, 255, -1)

    return drawn(draw, random)


def dog(walk, random):
    half = random.integers(22, 40)

    def draw(mask, x, phase):
        cv2.ellipse(mask, (x, 130), (half, 13), 0, 0, 360, 255, -1)
        cv2.ellipse(mask, (x + half, 113), (14, 9), 20, 0, 360, 255, -1)
        for leg in range(4):
            hip = x + (half - 8) * (-1) ** (leg // 2)
            cv2.line(mask, (hip, 132), (hip + int(12 * np.sin(2 * phase + leg * np.pi)), 168), 255, 5)

    return drawn(draw, random)


def noise(walk, random):
    """Specks or blots, new in each frame."""
    grain, level = random.uniform(1, 8), random.uniform(0.3, 1.2)
    fields = [cv2.GaussianBlur(random.normal(size=(130, 60)), (0, 0), grain) for _ in range(FRAMES)]
    return (
        np.pad(np.array(fields) > level * np.std(fields), ((0, 0), (50, 60), (130, 130))).astype("u1") * 255
    )


def bush(walk, random):
    """A blot whose outline waves."""
    width, phases = random.uniform(15, 40), random.uniform(0, 7, (2, 5, 1))
    around, lobes = np.linspace(0, 2 * np.pi, 60), np.arange(2, 7)[:, None]

    def draw(mask, x, phase):
        radius = 1 + 0.08 * (np.sin(lobes * around + phases[0]) * np.sin(phase + phases[1])).sum(0)
        points = np.column_stack([x + width * radius * np.cos(around), 120 + 60 * radius * np.sin(around)])
        cv2.fillPoly(mask, [points.astype(np.int32)], 255)

    return drawn(draw, random)


def upside_down(walk, random):
    return np.ascontiguousarray(walk[:, ::-1])


KINDS = [legs_hidden, legs_alone, sleeve, standing, window_frame, box, car, dog, noise, bush, upside_down]
