"""Every probe against every gallery walk, a tile of probes at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gaitembed.evaluation.error_rate import equal_error_rate

_TILE_PAIRS = 2**22
# The error rate needs a second look at the distances. Up to this many are kept; more are computed again.
_KEPT_PAIRS = 2**26
_SAMPLE_SIZE = 2**16
# Relative to a vector's length. One walk embedded twice differs by 1e-6, and two walks by 1e-2 or more.
_COPY_DISTANCE = 1e-4


@dataclass(frozen=True)
class Side:
    """The probes or the gallery of one view."""

    vectors: np.ndarray
    """(walks, dimensions) float32."""
    people: np.ndarray
    """(walks,) a number for each person, ascending."""

    def __len__(self) -> int:
        return len(self.people)


@dataclass(frozen=True)
class Matches:
    """One entry for each probe and mate, by probe and then by rank. A mate is a walk of the same person."""

    probes: np.ndarray
    ranks: np.ndarray
    """From 1. Of equally near walks, the earlier in the gallery comes first."""
    copies: np.ndarray
    """The probe of each pair that was left out, because the mate is the probe itself or a copy of it."""
    error_rate: float | None
    """The equal error rate in 0..1. None without both genuine and impostor pairs."""


def match(probes: Side, gallery: Side, z_norm: bool = False) -> Matches:
    first_mate, past_mates = (gallery.people.searchsorted(probes.people, side) for side in ("left", "right"))
    mate_counts = past_mates - first_mate
    rows = np.repeat(np.arange(len(probes)), mate_counts)
    columns = first_mate[rows] + place_in_run(rows)
    tiles = _Tiles(probes, gallery, rows, columns, z_norm)
    pair_count = len(probes) * len(gallery)
    random = np.random.default_rng(0)

    kept, sample = [], []
    for tile in tiles:
        sample.append(random.choice(tile.ravel(), min(tile.size, _SAMPLE_SIZE * tile.size // pair_count)))
        if pair_count <= _KEPT_PAIRS:
            kept.append(tile)

    real = ~np.isnan(tiles.genuine)
    impostor_count = pair_count - len(rows)
    error_rate = None
    if real.any() and impostor_count:
        drawn = np.concatenate(sample)
        error_rate = equal_error_rate(
            tiles.genuine[real], kept or tiles, impostor_count, drawn[~np.isnan(drawn)]
        )
    order = np.lexsort((tiles.ranks[real], rows[real]))
    return Matches(rows[real][order], tiles.ranks[real][order], rows[~real], error_rate)


def place_in_run(ascending: np.ndarray) -> np.ndarray:
    """[4, 4, 4, 7, 9, 9] -> [0, 1, 2, 0, 0, 1]."""
    return np.arange(len(ascending)) - ascending.searchsorted(ascending)


class _Tiles:
    """Yields the impostors' distances, with NaN in the mates' places. Reading it fills in the mates'."""

    def __init__(self, probes: Side, gallery: Side, rows: np.ndarray, columns: np.ndarray, z_norm: bool):
        self.probes, self.gallery, self.z_norm = probes.vectors, gallery.vectors, z_norm
        self.rows, self.columns = rows, columns
        self.genuine = np.empty(len(rows), np.float32)
        self.ranks = np.empty(len(rows), np.int64)

    def __iter__(self) -> Iterator[np.ndarray]:
        # |p - g|^2 = (p, |p|^2, 1) . (-2g, 1, |g|^2): one product, and no further pass over the tile.
        # Squares keep the order of the distances, which is all that ranks and error rates depend on.
        lengths, gallery_lengths = np.vecdot(self.probes, self.probes), np.vecdot(self.gallery, self.gallery)
        left = np.column_stack([self.probes, lengths, np.ones_like(lengths)])
        right = np.column_stack([-2 * self.gallery, np.ones_like(gallery_lengths), gallery_lengths])
        height = max(_TILE_PAIRS // len(right), 1)
        for start in range(0, len(left), height):
            tile = left[start : start + height] @ right.T
            pairs = slice(*self.rows.searchsorted([start, start + height]))
            rows, columns = self.rows[pairs] - start, self.columns[pairs]
            near = np.flatnonzero(tile[rows, columns] <= _COPY_DISTANCE * lengths[start + rows])
            for row, column in zip(rows[near], columns[near], strict=True):
                if _is_copy(self.probes[start + row], self.gallery[column]):
                    tile[row, column] = np.nan
            self.ranks[pairs] = [
                _rank(tile[r], c) for r, c in zip(rows.tolist(), columns.tolist(), strict=True)
            ]
            if self.z_norm:
                tile = _standardise(tile)
            self.genuine[pairs] = tile[rows, columns]
            tile[rows, columns] = np.nan
            yield tile


def _is_copy(probe: np.ndarray, mate: np.ndarray) -> bool:
    """By subtraction, since the product is too coarse near zero."""
    return bool(np.linalg.norm(probe - mate) <= _COPY_DISTANCE * np.linalg.norm(probe))


def _rank(distances: np.ndarray, column: int) -> int:
    own = distances[column]
    return 1 + int(np.count_nonzero(distances[:column] <= own) + np.count_nonzero(distances[column:] < own))


def _standardise(squared: np.ndarray) -> np.ndarray:
    """Each probe's distances to the gallery, brought to mean 0 and deviation 1."""
    distances = np.sqrt(squared.clip(min=0))
    counts = np.count_nonzero(~np.isnan(distances), axis=1, keepdims=True).clip(min=1).astype(np.float32)
    distances -= np.nansum(distances, 1, keepdims=True) / counts
    return distances / np.sqrt(np.nansum(distances**2, 1, keepdims=True) / counts).clip(min=1e-12)
