"""The matching of the HumanID baseline algorithm (Sarkar et al.)."""

from collections.abc import Sequence

import numpy as np

from gaitembed.baselines.cycles import gait_period
from gaitembed.baselines.method import ScoringMethod, frames_of
from gaitembed.walks.table import Clip


class HumanId(ScoringMethod):
    """The matching of the HumanID baseline (Sarkar et al.), on silhouettes that are given.

    Each of the probe's periods slides along the gallery's walk, and the median best overlap counts. Ours
    slides around the end of that walk, so that single cycles match at any phase.
    """

    def describe(self, clip: Clip) -> np.ndarray:
        """The silhouettes at one bit for a pixel: (time, height / 8, width)."""
        return np.packbits(frames_of(clip) > 127, axis=1)

    def distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        lengths = np.array([len(walk) for walk in gallery])
        starts = lengths.cumsum() - lengths
        frames = np.ascontiguousarray(_words(np.concatenate(gallery)).T)
        areas = np.bitwise_count(frames).sum(0, dtype=np.int32)
        # A walk's first frame follows its last, so that a walk of a single cycle has every shift too.
        following = np.arange(1, len(areas) + 1)
        following[starts + lengths - 1] = starts
        similarities = []
        for probe in probes:
            period = round(gait_period(np.unpackbits(probe, axis=1)))
            best = []
            for cycle in _words(probe)[: len(probe) // period * period].reshape(-1, period, len(frames)):
                overlap = np.zeros(len(areas))  # for each gallery frame at which the cycle may start
                for frame in cycle[::-1]:
                    overlap = _intersection_over_union(frame, frames, areas) + overlap[following]
                best.append(np.maximum.reduceat(overlap, starts) / period)
            similarities.append(np.median(best, axis=0))
        return np.maximum(1 - np.array(similarities), 0)


def _words(packed: np.ndarray) -> np.ndarray:
    """(time, words) uint64."""
    return np.ascontiguousarray(packed).reshape(len(packed), -1).view(np.uint64)


def _intersection_over_union(frame: np.ndarray, frames: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """One frame (words,) against many (words, frames), a word at a time so that the work stays in cache."""
    shared = np.zeros(len(areas), np.uint16)
    for word in np.flatnonzero(frame):
        shared += np.bitwise_count(frames[word] & frame[word])
    return shared / np.maximum(areas + int(np.bitwise_count(frame).sum()) - shared, 1)
