"""How far a score would move with other people as the probes.

One person's probes succeed or fail together, so people, and not probes, are the sample. A score is a mean of
means, and a person's influence is how far their own probes pull it up or down. The sum of the squared
influences estimates the score's variance.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

CONFIDENCE = 95
type Influences = Mapping[str, float]
"""Person -> influence, in percentage points. They add up to zero."""


def combined(terms: Iterable[tuple[float, Influences]]) -> Influences:
    """The influences on a weighted sum of scores."""
    total: dict[str, float] = defaultdict(float)
    for weight, influences in terms:
        for person, influence in influences.items():
            total[person] += weight * influence
    return total


def interval(score: float, influences: Influences) -> tuple[float, float] | None:
    """Wilson's interval, for as many independent probes as would vary as much. None for one person."""
    if len(influences) < 2:
        return None
    share, variance = score / 100, _variance(influences) / 100**2
    # Where everyone scores alike, nothing shows how independent a person's probes are, so each counts once.
    size = share * (1 - share) / variance if variance > 1e-12 and 0 < share < 1 else len(influences)
    pull = _student(len(influences) - 1) ** 2 / size
    centre, reach = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return round(100 * max(centre - reach, 0) / (1 + pull), 2), round(100 * (centre + reach) / (1 + pull), 2)


def paired_interval(difference: float, influences: Influences) -> tuple[float, float] | None:
    """Student's interval, for the difference of two scores on the same people. None for one person."""
    if len(influences) < 2:
        return None
    if (variance := _variance(influences)) < 1e-8:
        # Everyone gained alike. A sample this size could have missed this share of people, who might not.
        missed = 1 - (1 - CONFIDENCE / 100) ** (1 / len(influences))
        low, high = (round(difference + missed * (extreme - difference), 2) for extreme in (-100, 100))
        return low, high
    reach = _student(len(influences) - 1) * variance**0.5
    return round(max(difference - reach, -100), 2), round(min(difference + reach, 100), 2)


def _variance(influences: Influences) -> float:
    people = len(influences)
    return people / (people - 1) * sum(influence**2 for influence in influences.values())


def _student(freedom: int) -> float:
    """Student's two-sided quantile."""
    from scipy.special import stdtrit  # slow to import, and a gallery's commands never need it

    return float(stdtrit(freedom, (1 + CONFIDENCE / 100) / 2))
