"""Fits the 3D network's linear readout, by linear discriminant analysis (LDA).

The head keeps the few dozen cues that best tell the training people apart, and many of them are particular to
the training data. The early layers still hold hundreds of plainer cues, which carry over to other cameras and
clothes. LDA weights each by how steady it is within a person, and discards none for being redundant.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import scipy.linalg
import torch
from torch import Tensor

from gaitembed.console import track
from gaitembed.data.store import Store
from gaitembed.errors import GaitError
from gaitembed.models import NetworkMatcher
from gaitembed.models.backbones import DIMENSIONS, Readout, SequenceNet
from gaitembed.training.augmentation import distort, draw_distortion
from gaitembed.training.batches import draw_times
from gaitembed.training.settings import Settings

# Of the dimensions. The head and the early layers each give half of the vector's squared length.
_HEADS_SHARE = 1 / 3
# The head's best directions hold across views, so they count for more than LDA alone would let them.
_HEADS_EMPHASIS = 0.25
# Added to the variance within people in every direction, as a share of its total.
_RIDGE = 6e-4
_MOST_WALKS_EACH, _PEOPLE_AT_ONCE = 16, 64


@dataclass(frozen=True)
class Scatter:
    mean: Tensor
    within: Tensor
    """The covariance of a person's walks."""
    between: Tensor
    """The covariance of the people's means."""

    def of(self, features: slice) -> "Scatter":
        return Scatter(self.mean[features], self.within[features, features], self.between[features, features])


def require_readable(model: NetworkMatcher, rows: Sequence[np.ndarray], dimensions: int) -> None:
    """`rows` holds each training person's rows of the store."""
    if [type(network) for network in model.networks] != [SequenceNet]:
        raise GaitError("train.readout needs a model whose only network is 3d_cnn. Fit it before fusing.")
    if (people := sum(len(own) > 1 for own in rows)) <= dimensions:
        raise GaitError(
            f"train.readout = {dimensions} needs more than {dimensions} training people with two walks "
            f"each, and the data has {people}. Lower it, or set it to 0."
        )


@torch.no_grad()
def fit_readout(model: NetworkMatcher, store: Store, rows: Sequence[np.ndarray], settings: Settings) -> None:
    """Gives the model's 3D network a new readout, which any calibration no longer fits."""
    (network,), (branch,) = model.networks, model.config.branches
    store.verify()
    scatter = scatter_of(_features(model, store, [own for own in rows if len(own) > 1], settings))
    dimensions = settings.train.readout
    deep = min(round(_HEADS_SHARE * dimensions), DIMENSIONS)
    weight = torch.block_diag(
        discriminants(scatter.of(slice(DIMENSIONS)), deep, _HEADS_EMPHASIS),
        discriminants(scatter.of(slice(DIMENSIONS, None)), dimensions - deep),
    )
    readout = Readout(len(scatter.mean), dimensions)
    readout.centre.copy_(scatter.mean)
    # Outputs are near 1, as batch norm would leave them.
    readout.project.weight.copy_(weight * (dimensions / 2) ** 0.5)
    readout.project.bias.zero_()
    network.readout = readout.to(model.device)
    branch = replace(branch, options=branch.options | {"readout": dimensions})
    model.config = replace(model.config, branches=(branch,), calibration=None)


def scatter_of(people: Iterable[Tensor]) -> Scatter:
    """From each person's (walks, features). Only the people's means are held."""
    people, means, within, freedom = iter(people), [], torch.zeros((), dtype=torch.float64), 0
    while some := list(islice(people, _PEOPLE_AT_ONCE)):
        means += [own.mean(0) for own in some]
        deviations = torch.cat([own - own.mean(0) for own in some])
        within = within + (deviations.T @ deviations).double()
        freedom += len(deviations) - len(some)
    centres = torch.stack(means).double()
    return Scatter(centres.mean(0), within / freedom, centres.T.cov())


def discriminants(scatter: Scatter, count: int, emphasis: float = 0.0) -> Tensor:
    """(count, features): the directions that best separate people. Their mean squared output sums to 1.

    Each is scaled by its ratio of the variance between people to that within, to the power of `emphasis`.
    """
    size = len(scatter.mean)
    steadied = scatter.within + _RIDGE * scatter.within.trace() * torch.eye(size)
    ratios, directions = scipy.linalg.eigh(
        scatter.between, steadied, subset_by_index=(size - count, size - 1)
    )
    best_first = torch.from_numpy(directions * ratios.clip(0) ** emphasis).T.flip(0)
    return best_first / (best_first @ (scatter.within + scatter.between) * best_first).sum().sqrt()


def _features(
    model: NetworkMatcher, store: Store, rows: Sequence[np.ndarray], settings: Settings
) -> Iterator[Tensor]:
    """For each person, those of one window from each walk, distorted as in training."""
    (network,) = model.frozen().networks
    assert isinstance(network, SequenceNet) and store.frames is not None
    random = np.random.default_rng(settings.train.seed)
    for own in track(rows, "Fitting the readout", len(rows)):
        own = random.permutation(own)[:_MOST_WALKS_EACH]
        times = draw_times(settings.augment, random, store.lengths[own], model.config.window)
        levels = torch.from_numpy(store.frames[store.starts[own, None] + times])
        distortion = draw_distortion(settings.augment, random, 1, len(own), store.preprocessing.shape)
        frames = distort(levels, distortion).to(model.device)
        sides = [frames, frames.flip(-1)] if model.config.mirror else [frames]
        yield torch.stack([network.deep_and_early(side) for side in sides]).mean(0).cpu()
