"""Random draws that make people resemble one another."""

from typing import Any

import numpy as np

_SHARED = 0.5  # of the variance of each trait


class Akin(np.random.Generator):
    """Blends each continuous draw with that of a group's stream, and keeps its distribution.

    Members of a group draw in the same order, so each trait correlates among them. Choices stay their own.
    """

    def __init__(self, own: np.random.Generator, group_seed: list[int]) -> None:
        super().__init__(own.bit_generator)
        self._group = np.random.default_rng(group_seed)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        size = _shape(size, loc, scale)
        shared, own = self._group.standard_normal(size), self.standard_normal(size)
        return loc + np.multiply(scale, _SHARED**0.5 * shared + (1 - _SHARED) ** 0.5 * own)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        # The logistic curve is within 1% of the normal distribution function.
        share = 1 / (1 + np.exp(-1.702 * self.normal(size=_shape(size, low, high))))
        return low + share * np.subtract(high, low)


def _shape(size: Any, *parameters: Any) -> Any:
    return size or np.broadcast(*parameters).shape or None
