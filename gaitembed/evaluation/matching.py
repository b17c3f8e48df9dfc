"""Every probe against every gallery walk, a tile of probes at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.evaluation.error_rate import equal_error_rate, roc_curve

_TILE_PAIRS = 2**22
# The error rate needs a second look at the distances. Up to this many are kept; more are computed again.
_KEPT_PAIRS = 2**26
_SAMPLE_SIZE = 2**16
# Relative to a vector's length. Rounding moves a walk's vector far less, and another walk is far further.
COPY_DISTANCE = 1e-4
# The first probe of a tile, its distances, and for each probe the distance within which a mate may be a copy.
type _Block = tuple[int, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class WalkSet:
    """The probes of a task, or its gallery."""

    features: np.ndarray
    """(walks, dimensions) float32. Where they are not vectors, (walks,) objects."""
    people: np.ndarray
    """(walks,) a number for each person, ascending."""
    exclusions: np.ndarray | None = None
    """(walks,) A probe and a mate that have the same number here are not compared."""

    def __len__(self) -> int:
        return len(self.people)


type Measure = Callable[[np.ndarray], np.ndarray]
"""Some probes' features -> their distances to the gallery, by a model's own rule."""


@dataclass(frozen=True)
class Matches:
    """One entry for each probe and mate, by probe and then by rank. A mate is a walk of the same person."""

    probes: np.ndarray
    ranks: np.ndarray
    """From 1. Of equally near walks, the earlier in the gallery comes first."""
    left_out: np.ndarray
    """The probe of each pair that is excluded, or in which the mate is the probe itself or a copy of it."""
    copies: int
    error_rate: float | None
    """The equal error rate in 0..1. None without both genuine and impostor pairs."""
    roc: np.ndarray | None
    """Only if diagnosed, and where there is an error rate."""
    nearest_impostors: np.ndarray | None
    """Only if diagnosed: for each probe, the nearest gallery walk of another person."""


@dataclass(frozen=True)
class _Tile:
    impostors: np.ndarray
    """(probes, gallery) distances, with NaN in the mates' places."""
    mates: tuple[np.ndarray, np.ndarray, np.ndarray]
    """For each probe and mate: the probe, the rank, and the distance, or NaN if the pair is left out."""
    copies: int


def match(
    probes: WalkSet, gallery: WalkSet, measure: Measure | None, z_norm: bool = False, diagnose: bool = False
) -> Matches:
    """Without a `measure`, by the Euclidean distance."""
    pair_count, copies = len(probes) * len(gallery), 0
    random = np.random.default_rng(0)
    mates, samples, kept, nearest = [], [], [], []
    for tile in _tiles(probes, gallery, measure, z_norm):
        mates.append(tile.mates)
        copies += tile.copies
        size = tile.impostors.size
        samples.append(random.choice(tile.impostors.ravel(), min(size, _SAMPLE_SIZE * size // pair_count)))
        if pair_count <= _KEPT_PAIRS:
            kept.append(tile)
        if diagnose:
            nearest.append(np.fmin(tile.impostors, np.inf).argmin(1))  # fmin turns NaN into infinity
    rows, ranks, genuine = map(np.concatenate, zip(*mates, strict=True))
    real, impostor_count = ~np.isnan(genuine), pair_count - len(rows)

    def impostors() -> Iterator[np.ndarray]:
        return (tile.impostors for tile in kept or _tiles(probes, gallery, measure, z_norm))

    error_rate = roc = None
    if real.any() and impostor_count:
        error_rate = equal_error_rate(genuine[real], impostors, impostor_count, np.concatenate(samples))
        if diagnose:
            roc = roc_curve(genuine[real], impostors(), impostor_count)
    order = np.lexsort((ranks[real], rows[real]))
    nearest_impostors = np.concatenate(nearest) if diagnose else None
    return Matches(
        rows[real][order], ranks[real][order], rows[~real], copies, error_rate, roc, nearest_impostors
    )


def nearest_walks(probes: WalkSet, gallery: WalkSet, measure: Measure | None, count: int) -> np.ndarray:
    """(probes, count): the places of each probe's nearest gallery walks, in order."""
    blocks = _blocks(probes, gallery, measure)
    return np.concatenate([np.argsort(block, stable=True)[:, :count].copy() for _, block, _ in blocks])


def place_in_run(ascending: np.ndarray) -> np.ndarray:
    """[4, 4, 4, 7, 9, 9] -> [0, 1, 2, 0, 0, 1]."""
    return np.arange(len(ascending)) - ascending.searchsorted(ascending)


def _tiles(probes: WalkSet, gallery: WalkSet, measure: Measure | None, z_norm: bool) -> Iterator[_Tile]:
    for start, distances, limits in _blocks(probes, gallery, measure):
        rows, columns = _mate_places(probes.people[start : start + len(distances)], gallery.people)
        if probes.exclusions is not None and gallery.exclusions is not None:
            excluded = probes.exclusions[start + rows] == gallery.exclusions[columns]
            distances[rows[excluded], columns[excluded]] = np.nan
        suspects, copies = distances[rows, columns] <= limits[rows], 0
        for row, column in zip(rows[suspects], columns[suspects], strict=True):
            if _is_copy(probes.features[start + row], gallery.features[column]):
                distances[row, column] = np.nan
                copies += 1
        ranks = np.ones(len(rows), np.int64)
        later = distances.argmin(1)[rows] != columns  # one quick pass settles the mates that come first
        places = zip(rows[later].tolist(), columns[later].tolist(), strict=True)
        ranks[later] = [_rank(distances[row], column) for row, column in places]
        if z_norm:
            distances = _standardise(distances if measure else np.sqrt(distances.clip(min=0)))
        genuine = distances[rows, columns]
        distances[rows, columns] = np.nan
        yield _Tile(distances, (start + rows, ranks, genuine), copies)


def _blocks(probes: WalkSet, gallery: WalkSet, measure: Measure | None) -> Iterator[_Block]:
    height = max(_TILE_PAIRS // len(gallery), 1)
    return _measured(probes, gallery, measure, height) if measure else _squared(probes, gallery, height)


def _squared(probes: WalkSet, gallery: WalkSet, height: int) -> Iterator[_Block]:
    # |p - g|^2 = (p, |p|^2, 1) . (-2g, 1, |g|^2): one product, and no further pass over the tile.
    # Squares keep the order of the distances, which is all that ranks and error rates depend on.
    squares, gallery_squares = (np.vecdot(side.features, side.features) for side in (probes, gallery))
    left = np.column_stack([probes.features, squares, np.ones_like(squares)])
    right = np.column_stack([-2 * gallery.features, np.ones_like(gallery_squares), gallery_squares])
    for start in range(0, len(probes), height):
        # The product is too coarse near zero to tell a copy, so it only picks the suspects.
        yield start, left[start : start + height] @ right.T, COPY_DISTANCE * squares[start : start + height]


def _measured(probes: WalkSet, gallery: WalkSet, measure: Measure, height: int) -> Iterator[_Block]:
    for start in range(0, len(probes), height):
        some = probes.features[start : start + height]
        distances = np.array(measure(some), np.float64)
        if distances.shape != (shape := (len(some), len(gallery))):
            raise GaitError(
                f"the distances have the shape {distances.shape}. Return probes by gallery, {shape}."
            )
        if not np.isfinite(distances).all():
            raise GaitError("some distances are not finite: they are NaN or infinity. Check the model.")
        # A walk need not be at distance 0 from itself, so every mate is a suspect.
        yield start, distances, np.full(len(distances), np.inf)


def _mate_places(probe_people: np.ndarray, gallery_people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns where the two people are the same."""
    first = gallery_people.searchsorted(probe_people)
    rows = np.repeat(np.arange(len(first)), gallery_people.searchsorted(probe_people, "right") - first)
    return rows, first[rows] + place_in_run(rows)


def _is_copy(probe: np.ndarray, mate: np.ndarray) -> bool:
    if probe.shape != mate.shape:
        return False
    difference = np.subtract(probe, mate, dtype=np.result_type(probe, np.float32))
    return bool(np.linalg.norm(difference) <= COPY_DISTANCE * np.linalg.norm(probe))


def _rank(distances: np.ndarray, column: int) -> int:
    own = distances[column]
    return 1 + int(np.count_nonzero(distances[:column] <= own) + np.count_nonzero(distances[column:] < own))


def _standardise(distances: np.ndarray) -> np.ndarray:
    """Each probe's distances to the gallery, brought to mean 0 and deviation 1."""
    counts = np.count_nonzero(~np.isnan(distances), axis=1, keepdims=True).clip(min=1).astype(np.float32)
    distances -= np.nansum(distances, 1, keepdims=True) / counts
    return distances / np.sqrt(np.nansum(distances**2, 1, keepdims=True) / counts).clip(min=1e-12)
