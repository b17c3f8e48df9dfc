"""How far a stranger's closest match stands out from the next people, and so what a name needs.

A probe's score is the logarithm of its distance to the cohort, the next three people, over its distance to
the closest one. Another camera or a crowded neighbourhood moves all those distances together, and so moves
the score little. A margin is the score that 5% of strangers reach.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gaitembed.baselines.method import euclidean, unit
from gaitembed.errors import GaitError
from gaitembed.walks.labels import canonical, view_difference
from gaitembed.walks.table import Walk

if TYPE_CHECKING:
    from gaitembed.models import Matcher

COHORT = 3
SIZES = (1, 2, 3, 5, 10)
"""The numbers of enrolled people for which a calibration states a margin."""

# The score that each share of strangers reaches, in margins. The rare end is a power law of the distance,
# which is the heaviest tail that nearest neighbours have. The common end is the widest seen on real people.
_CHANCES = np.log([1e-9, 0.05, 0.2, 0.5, 1])
_MULTIPLES = np.array([6.04, 1, 0.78, 0.5, 0])

_LOG_SIZES = np.log(SIZES)
# For each size, in typical distances. Someone in the cohort who is further off than this was filmed or
# dressed in another way, and says nothing about how near a stranger comes.
_FARTHEST = (1.25, 1.25, 1.25, 0.97, 0.93)
_ACROSS_DEGREES = 45
# Their mean is under 5%, since other people may be more alike. One quantile alone would hang on one pair.
_FITTED_RATES = np.array([0.025, 0.035, 0.045, 0.055])
_FEWEST_PEOPLE, _MOST_PEOPLE, _MOST_WALKS_EACH, _MOST_VIEW_PAIRS = 6, 100, 4, 48
_GALLERIES = 300
_SMALLEST_MARGIN = 0.02
_TUNED_CAUTION = 1.1  # without it, tuning on three real people lets 6% of strangers be named


@dataclass(frozen=True)
class Calibration:
    """A model's few numbers. They are those of the worst conditions that were measured."""

    typical: float
    """The usual distance between two people who are filmed alike. It makes up a cohort that is too small."""
    margins: tuple[float, ...]
    """For each of `SIZES`."""
    margins_across: tuple[float, ...]
    """The same, for a probe that was filmed from quite another angle."""

    def margin(self, people: ArrayLike, across: bool = False) -> np.ndarray:
        return np.interp(np.log(people), _LOG_SIZES, self.margins_across if across else self.margins)

    def to_dict(self) -> dict[str, float]:
        """As a model file holds it."""
        kinds = {"margin": self.margins, "across": self.margins_across}
        margins = {
            f"{kind}_{size}": each for kind in kinds for size, each in zip(SIZES, kinds[kind], strict=True)
        }
        return {"typical": self.typical, **margins}

    @classmethod
    def from_dict(cls, numbers: Mapping[str, float]) -> "Calibration":
        try:
            margins = tuple(numbers[f"margin_{size}"] for size in SIZES)
            across = tuple(numbers.get(f"across_{size}", numbers[f"margin_{size}"]) for size in SIZES)
            if min(numbers["typical"], *margins, *across) > 0:
                return cls(numbers["typical"], margins, across)
        except KeyError:
            pass
        raise GaitError("the model's calibration is not one that `gaitembed train` wrote. Use another model.")


# By identity: the models that older galleries hold, measured as `bench/unknown.py --calibrate` does.
_KNOWN = {
    "1411c8c76759b84c": Calibration(  # bundled with 0.1.0
        1.117, (0.555, 0.543, 0.53, 0.414, 0.398), (0.298, 0.345, 0.33, 0.235, 0.178)
    ),
    "b1c62d185d016151": Calibration(  # bundled with 0.2.0
        1.115, (0.533, 0.553, 0.551, 0.446, 0.414), (0.261, 0.301, 0.3, 0.198, 0.147)
    ),
}


def calibration_of(model: "Matcher") -> dict[str, float] | None:
    """The model's own calibration, or the one measured for it after its release."""
    if model.config.calibration:
        return model.config.calibration
    known = _KNOWN.get(model.identity)
    return known.to_dict() if known else None


def after_whitening(calibration: dict[str, float] | None) -> dict[str, float] | None:
    """For a model that fine-tuning has whitened, without validation people to measure it again.

    Whitening takes the distance between real people about half way to that of unrelated vectors. Tuning on
    very few people can also draw strangers towards them, so the margins are widened.
    """
    if not calibration:
        return None
    widened = {key: round(_TUNED_CAUTION * value, 3) for key, value in calibration.items()}
    return widened | {"typical": round((calibration["typical"] + 2**0.5) / 2, 3)}


def cohort_distance(
    distances: np.ndarray, typical: float, people: int, counted: np.ndarray | None = None
) -> np.ndarray:
    """(probes, people) distances, nearest first -> how far the `counted` people after the first are."""
    cohort = np.minimum(
        distances[:, 1 : 1 + COHORT], typical * np.interp(np.log(people), _LOG_SIZES, _FARTHEST)
    )
    counts = cohort.shape[1] if counted is None else counted.sum(1)
    short = counts < COHORT
    return ((cohort if counted is None else cohort * counted).sum(1) + short * typical) / (counts + short)


def score_of(closest: ArrayLike, cohort: ArrayLike) -> np.ndarray:
    return np.log(np.maximum(cohort, 1e-6) / np.maximum(closest, 1e-6))


def chance_of(score: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """That a stranger scores this high."""
    return np.exp(np.interp(score / margin, _MULTIPLES[::-1], _CHANCES[::-1]))


def score_needed(rate: float, margin: np.ndarray) -> np.ndarray:
    """The inverse of `chance_of`."""
    return margin * np.interp(np.log(rate), _CHANCES, _MULTIPLES)


def angle_of(view: str) -> float:
    """From 0 to 90 degrees, since mirror images are alike, as are 0 and 180. NaN if the view is no number."""
    angle = view_difference(view, "0") if view else None
    return np.nan if angle is None else min(angle, 180 - angle)


def are_across(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Do these angles show a walker quite differently?"""
    return np.abs(np.subtract(first, second)) >= _ACROSS_DEGREES


def fit_calibration(
    vectors: np.ndarray,
    walks: Sequence[Walk],
    distance: Callable[[np.ndarray, np.ndarray], np.ndarray] = euclidean,
) -> dict[str, float] | None:
    """Measures how near strangers come, in many small galleries of these people.

    The galleries are from one view, or have one or three people from the probes' view and the rest from
    another. Templates and probes are single walks, or pooled.

    Args:
        vectors: (walks, dimensions), unit length, of people who did not shape the model's weights.
        walks: Their subjects and views. Views that too few people share count as one.
        distance: The model's, if it is not the Euclidean one.

    Returns:
        What `ModelConfig.calibration` holds, or None with fewer than 6 people.
    """
    random, views = np.random.default_rng(0), _by_view(np.asarray(vectors), walks)
    pairs = [pair for pair in product(views, views) if _shared(views, *pair)]
    if not pairs:
        return None
    pairs = [pairs[place] for place in random.permutation(len(pairs))]
    pairs = sorted(pairs, key=lambda pair: pair[0] != pair[1])[:_MOST_VIEW_PAIRS]
    conditions = {
        (enrolled, probed): [
            _distances(views[enrolled], views[probed], _shared(views, enrolled, probed), pooled, distance)
            for pooled in (False, True)
        ]
        for enrolled, probed in pairs
    }
    typical = float(np.median([np.nanmedian(same) for both in conditions.values() for _, same in both]))
    measured: dict[tuple[str, int], list[float]] = defaultdict(list)
    for ((enrolled, probed), both), size in product(conditions.items(), SIZES):
        across = are_across(angle_of(enrolled), angle_of(probed))
        # A verdict allows for a mix of views that are far apart, so only the other mixes count here.
        minorities = [each for each in ((0,) if across or enrolled == probed else (0, 1, 3)) if each < size]
        margin = max(
            _margin(other, same, size, few, typical, random)
            for (other, same), few in product(both, minorities)
        )
        for kind in ("margin", "across") if across else ("margin",):
            measured[kind, size].append(margin)
    margins = {f"{kind}_{size}": _of_the_worst(each, size) for (kind, size), each in measured.items()}
    for key in "margin_5", "margin_10":  # three of the people may come from a camera unlike any seen here
        margins[key] = max(margins[key], 0.7 * margins["margin_3"])
    return {key: round(value, 3) for key, value in {"typical": typical, **margins}.items()}


def _of_the_worst(margins: Sequence[float], size: int) -> float:
    """The very worst condition is mostly chance, the more so when each gallery holds most of its people."""
    return max(fmean(sorted(margins)[-max(3, min(size, len(margins) // 4)) :]), _SMALLEST_MARGIN)


def _by_view(vectors: np.ndarray, walks: Sequence[Walk]) -> dict[str, dict[str, np.ndarray]]:
    """Each person's vectors in each view."""
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, walk in enumerate(walks):
        rows[canonical(walk.view)][walk.subject].append(row)
    everyone = {walk.subject for walk in walks}
    if sum(map(len, rows.values())) < len(rows) * min(len(everyone) / 4, 2 * _FEWEST_PEOPLE):
        rows = {"": {walk.subject: [row] for row, walk in enumerate(walks)}}
    return {
        view: {subject: vectors[own[:_MOST_WALKS_EACH]] for subject, own in people.items()}
        for view, people in rows.items()
    }


def _shared(views: Mapping[str, Mapping[str, np.ndarray]], first: str, second: str) -> list[str]:
    people = sorted(views[first].keys() & views[second].keys())
    return people[:_MOST_PEOPLE] if len(people) >= _FEWEST_PEOPLE else []


def _distances(
    enrolled: Mapping[str, np.ndarray],
    probed: Mapping[str, np.ndarray],
    people: Sequence[str],
    pooled: bool,
    distance: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """(probes, people) to the templates of the enrolled view and of the probes' own. NaN to oneself."""
    probes = [probed[person].mean(0, keepdims=True) if pooled else probed[person] for person in people]
    oneself = np.eye(len(people), dtype=bool).repeat([len(own) for own in probes], 0)

    def to(view: Mapping[str, np.ndarray]) -> np.ndarray:
        templates = unit(np.stack([view[person].mean(0) for person in people]))
        return np.where(oneself, np.nan, distance(unit(np.concatenate(probes)), templates))

    return to(enrolled), to(probed)


def _margin(
    other: np.ndarray, same: np.ndarray, size: int, minority: int, typical: float, random: np.random.Generator
) -> float:
    """Over galleries of `size` people, of whom a `minority` come from the probes' view and not the other."""
    people = np.tile(np.arange(other.shape[1]), (_GALLERIES, 1))
    enrolled = random.permuted(people, axis=1)[:, : min(size, other.shape[1] - 1)]
    distances = np.concatenate([same[:, enrolled[:, :minority]], other[:, enrolled[:, minority:]]], -1)
    strangers = np.sort(distances[~np.isnan(distances).any(-1)])
    return float(
        np.quantile(
            score_of(strangers[:, 0], cohort_distance(strangers, typical, size)), 1 - _FITTED_RATES
        ).mean()
    )
