"""People from the training half who choose the checkpoint and a fusion's weights, and calibrate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from gaitembed.data.store import Store
from gaitembed.datasets import Protocol
from gaitembed.errors import GaitError
from gaitembed.evaluation import score
from gaitembed.evaluation.calibration import fit_calibration
from gaitembed.models import Embedder, Fusion, NetworkMatcher
from gaitembed.walks.table import Clip

_WALKS_AT_ONCE = 512
# One branch's weight against the first's. Nearest to equal comes first, and so wins a tie.
_RATIOS = (1, 3 / 2, 2 / 3, 7 / 3, 3 / 7, 4, 1 / 4, 9, 1 / 9)


class Validation:
    def __init__(self, store: Store, rows: Sequence[np.ndarray], protocol: Protocol) -> None:
        """`rows` holds each validation person's rows of the store."""
        self.store, self.walks = store, [store.table.walks[row] for row in np.concatenate(rows)]
        try:
            self.protocol = protocol.for_validation(store.table.with_rows(self.walks))
        except GaitError as error:
            raise GaitError(
                "the people who are set aside for validation have one walk each, so nothing can be matched. "
                "Add walks, or train without validation: --set validation.share=0."
            ) from error

    def rank1(self, model: NetworkMatcher) -> float:
        _, features = model.describe_clips(self._clips(model))
        return score(self.walks, features, self.protocol, distance=model.distance).cross_view_rank1

    def calibration(self, model: NetworkMatcher) -> dict[str, float] | None:
        """How near these people come to each other. None if they are too few, or the model has no vectors."""
        if not isinstance(model, Embedder):
            return None
        vectors = model.describe_clips(self._clips(model)).vectors
        return fit_calibration(vectors, self.walks, model.distance)

    def choose_weights(self, model: Fusion) -> float:
        """Sets the weights of the model's branches, one after another, and gives their rank-1."""
        branches, weights = self._embed(model), [1.0] * len(model.networks)

        def rank1_with(trial: Sequence[float]) -> float:
            pairs = zip(model.config.branches, trial, strict=True)
            weighted = tuple(replace(branch, weight=weight / sum(trial)) for branch, weight in pairs)
            model.config = replace(model.config, branches=weighted)
            return score(self.walks, model.fuse(branches).numpy(), self.protocol).cross_view_rank1

        for index in range(1, len(weights)):
            trials = [[*weights[:index], ratio, *weights[index + 1 :]] for ratio in _RATIOS]
            weights = max(trials, key=rank1_with)
        return rank1_with(weights)

    def _clips(self, model: NetworkMatcher) -> Iterator[Clip]:
        return (self.store.clip(walk, model.needs_frames) for walk in self.walks)

    def _embed(self, model: Fusion) -> list[Tensor]:
        parts = [model.embed_branches(some) for some in batched(self._clips(model), _WALKS_AT_ONCE)]
        return [torch.cat(branch) for branch in zip(*parts, strict=True)]
