"""What the methods that learn share: a bounded sample of the training people, and linear projections."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from gaitembed.baselines.method import extra
from gaitembed.errors import GaitError
from gaitembed.listing import natural
from gaitembed.walks.table import Clip, Walk


@dataclass(frozen=True)
class Sample:
    """Walks in order of person, then of sequence."""

    values: list[np.ndarray]
    people: np.ndarray
    """Numbered from 0."""
    views: list[str]


def sample(clips: Iterable[Clip], measure: Callable[[Clip], np.ndarray], most_walks: int) -> Sample:
    """As many whole people as `most_walks` allows, and at least two.

    They are those whose names hash lowest: a fair draw that needs one pass, in any order.
    """
    kept: dict[str, list[tuple[Walk, np.ndarray]]] = {}
    count, limit = 0, "g"
    for clip in clips:
        lot = sha256(ascii(clip.walk.subject).encode()).hexdigest()
        if lot < limit:
            kept.setdefault(lot, []).append((clip.walk, measure(clip)))
            count += 1
            while count > most_walks and len(kept) > 2:
                limit = max(kept)
                count -= len(kept.pop(limit))
    if len(kept) < 2 or count == len(kept):
        raise GaitError("fitting needs at least two people, and two walks of one person. Add more walks.")
    rows = [
        (value, person, walk.view)
        for person, lot in enumerate(sorted(kept))
        for walk, value in sorted(kept[lot], key=lambda row: (natural(row[0].sequence), row[0].view))
    ]
    values, people, views = map(list, zip(*rows, strict=True))
    return Sample(values, np.array(people), views)


def principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """(features, at most `count`): the orthonormal directions in which the rows vary most."""
    count = min(count, len(rows) - 1, rows.shape[1])
    svd = extra("sklearn.utils.extmath").randomized_svd
    return svd(rows - rows.mean(0), count, n_iter=3, random_state=0)[2].T


def scatter(rows: np.ndarray, shrinkage: float = 0) -> np.ndarray:
    """The rows' mean outer product, plus `shrinkage` times its mean variance in every direction."""
    product = rows.T.astype(float) @ rows / len(rows)
    return product + (shrinkage * product.diagonal().mean() + 1e-9) * np.eye(len(product))


def best_axes(wanted: np.ndarray, unwanted: np.ndarray, count: int) -> np.ndarray:
    """The directions with the highest ratio of one scatter to the other, which has variance 1 along each."""
    return extra("scipy.linalg").eigh(wanted, unwanted)[1][:, ::-1][:, :count]


def own_means(rows: np.ndarray, people: np.ndarray) -> np.ndarray:
    """For each row, the mean of its person's rows."""
    return np.array([rows[people == person].mean(0) for person in range(people.max() + 1)])[people]


def discriminant_axes(rows: np.ndarray, people: np.ndarray, count: int, shrinkage: float) -> np.ndarray:
    """Fisher's directions: people's means lie far apart, and each one's walks close together."""
    means = own_means(rows, people)
    return best_axes(
        scatter(means - rows.mean(0)), scatter(rows - means, shrinkage), min(count, people.max())
    )


def baum_welch(hmm: Any, sequences: list[np.ndarray], rounds: int) -> Any:
    """One round for each call to hmmlearn, which would warn when a prior lowers the likelihood by a hair."""
    hmm.set_params(n_iter=1, transmat_prior=1.1)  # the prior gives a way out of a state that nothing visits
    for _ in range(rounds):
        hmm.fit(np.concatenate(sequences, dtype=float), [len(sequence) for sequence in sequences])
    return hmm
