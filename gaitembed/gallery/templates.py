"""Pooling walks. A template is the mean of one person's vectors from one view or one recording."""

from collections.abc import Callable

import numpy as np

from gaitembed.database.contents import Rows


def pooled(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The unit mean of each run of `counts` vectors."""
    sums = np.add.reduceat(vectors, counts.cumsum() - counts)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)


class Templates:
    """Which of an index's walks are pooled together."""

    def __init__(self, rows: Rows) -> None:
        labelled = np.flatnonzero(rows.templates)
        self._members = labelled[rows.templates[labelled].argsort(stable=True)]
        _, self._starts, self._counts = np.unique(
            rows.templates[self._members], return_index=True, return_counts=True
        )
        self.numbers = np.full(len(rows.ids), -1)
        """For each walk, its template. -1 for a walk that is a template by itself."""
        several = np.where(self._counts > 1, np.arange(len(self._counts)), -1)
        self.numbers[self._members] = several.repeat(self._counts)

    def vectors(self, numbers: np.ndarray, read: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Of these templates. `read` gives the vectors of walks by their positions."""
        distinct, places = np.unique(numbers, return_inverse=True)
        counts = self._counts[distinct]
        members = np.arange(counts.sum()) + (self._starts[distinct] - counts.cumsum() + counts).repeat(counts)
        return pooled(read(self._members[members]), counts)[places]
