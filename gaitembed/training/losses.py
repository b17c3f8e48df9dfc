"""The weighted sum of a recipe's losses, from pytorch-metric-learning, the peers' or the user's own."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from types import ModuleType
from typing import Any

import torch
from pytorch_metric_learning import losses, miners
from pytorch_metric_learning.reducers import AvgNonZeroReducer
from pytorch_metric_learning.utils.indexing import get_all_pairs_indices, get_all_triplets_indices
from torch import Tensor, nn
from torch.nn.functional import normalize

from gaitembed.errors import GaitError
from gaitembed.models.peers import PairNet
from gaitembed.training import peer_losses
from gaitembed.training.checking import WrongKey, check_options, parameters_of, suggestion
from gaitembed.training.migrations import is_from_library, refuse_old_options
from gaitembed.training.settings import LossSettings


def _classes(module: ModuleType) -> dict[str, Callable[..., nn.Module]]:
    members: list[tuple[str, Any]] = inspect.getmembers(module, inspect.isclass)
    return {name: each for name, each in members if each.__module__.startswith(module.__name__)}


_LOSSES, _MINERS = _classes(losses) | _classes(peer_losses), _classes(miners)


def register_loss[Build: Callable[..., nn.Module]](name: str) -> Callable[[Build], Build]:
    """Lets recipes name a loss of your own.

    The class is built from the recipe's options, and is also given `num_classes` and `embedding_size` if it
    takes them. It is called as `loss(vectors, labels)`, with a miner's indices as a third argument if it has
    one, and its parameters are trained. Where a backbone returns parts, each part gets a copy of the loss,
    unless the class takes `output_shape`: it then gets (batch, parts, dimensions).

    Args:
        name: What a recipe calls it, under `[losses]`.

    Returns:
        A decorator for a `torch.nn.Module` class.

    Example:
        >>> @gaitembed.register_loss("Centred")
        ... class Centred(torch.nn.Module):
        ...     def forward(self, vectors, labels):
        ...         return vectors.mean(0).square().sum()
        >>> gaitembed.train("casiaa", "CASIA-A", overrides=["losses.Centred.weight=0.1"])
    """

    def register(build: Build) -> Build:
        _LOSSES[name] = build
        return build

    return register


def library_losses() -> list[str]:
    """The names that mean a loss of pytorch-metric-learning, and that no plugin has taken over."""
    return [name for name, kind in _LOSSES.items() if is_from_library(kind)]


@dataclass(frozen=True)
class Output:
    """What a branch gives for each walk."""

    shape: tuple[int, ...]
    network: nn.Module | None = None
    device: torch.device | str = "cpu"


class Objective(nn.Module):
    """Every loss on every branch's output. Each has its own copy, for losses with parameters."""

    def __init__(
        self,
        settings: dict[str, LossSettings],
        outputs: Sequence[Output],
        classes: int,
        people: int,
        walks: int,
    ) -> None:
        super().__init__()
        if not settings:
            raise GaitError("the recipe removes every loss. Keep one, or add one under [losses].")
        pattern = torch.arange(people).repeat_interleave(walks)  # every batch's labels are like these
        self.names = list(settings)
        self.terms = nn.ModuleList(
            _term(name, loss, output, classes, pattern)
            for name, loss in settings.items()
            for output in outputs
        )

    def forward(self, branches: Sequence[Tensor], labels: Tensor) -> Tensor:
        """(losses,): each one weighted, and summed over the branches."""
        with torch.autocast(labels.device.type, enabled=False):
            values = [term(branch, labels) for term, branch in zip(self.terms, cycle(branches))]
        return torch.stack(values).view(len(self.names), -1).sum(1)


def _term(name: str, settings: LossSettings, output: Output, classes: int, pattern: Tensor) -> nn.Module:
    if name not in _LOSSES:
        raise WrongKey(f"unknown loss {name}. {suggestion(name, _LOSSES)}", f"losses.{name}")
    has_parts = len(output.shape) == 2 and not isinstance(output.network, PairNet)
    if not has_parts or "output_shape" in parameters_of(_LOSSES[name]):
        return _Term(name, settings, output, classes, pattern)
    part = replace(output, shape=output.shape[1:])
    return _MeanOverParts(_Term(name, settings, part, classes, pattern) for _ in range(output.shape[0]))


class _MeanOverParts(nn.ModuleList):
    def forward(self, parts: Tensor, labels: Tensor) -> Tensor:
        pairs = zip(self, parts.unbind(1), strict=True)
        return torch.stack([term(part, labels) for term, part in pairs]).mean()


class _Term(nn.Module):
    """One weighted loss, with its miner."""

    def __init__(
        self, name: str, settings: LossSettings, output: Output, classes: int, pattern: Tensor
    ) -> None:
        super().__init__()
        self.weight = settings.weight
        key = f"losses.{name}"
        known = {
            "num_classes": classes,
            "embedding_size": output.shape[-1],
            "output_shape": output.shape,
            "walks_per_person": int((pattern == 0).sum()),
            "network": output.network,
        }
        self.runs_head = isinstance(output.network, PairNet)
        if self.runs_head and _LOSSES[name] is not peer_losses.PairLoss:
            raise GaitError(f"a pair network learns from PairLoss alone. Under [losses], set {name} = false.")
        if (miner := settings.miner) and miner.name not in _MINERS:
            raise WrongKey(
                f"unknown miner {miner.name}. {suggestion(miner.name, _MINERS)}", f"{key}.miner.name"
            )
        try:
            self.loss = _build(_LOSSES[name], settings.options, known, key, beside=["weight", "miner"])
            self.miner = miner and _build(_MINERS[miner.name], miner.options, known, f"{key}.miner")
            if (
                isinstance(self.loss, losses.BaseMetricLossFunction)
                and type(self.loss.reducer) is AvgNonZeroReducer
            ):
                self.loss.reducer = _MeanOfPositive()
            self.tuples = [] if miner else _every_tuple(self.loss, pattern)
            # A wrong option often shows only in use, and better now than in a traceback from the loop.
            trial = normalize(torch.randn(len(pattern), *output.shape), dim=-1).to(output.device)
            self.to(output.device)(trial, pattern.to(output.device))
        except (TypeError, ValueError, AssertionError, AttributeError, NotImplementedError) as error:
            raise WrongKey(
                f"{key} does not work with these options: {error!r}. Correct them.", key
            ) from error

    def forward(self, output: Tensor, labels: Tensor) -> Tensor:
        vectors = output if self.runs_head else output.float()
        self.tuples = [index.to(labels.device) for index in self.tuples]  # copies once
        indices = self.miner(vectors, labels) if self.miner else tuple(self.tuples)
        loss = self.loss(vectors, labels, indices) if indices else self.loss(vectors, labels)
        return self.weight * loss.reshape(())


def _build(
    kind: Callable[..., nn.Module],
    options: dict[str, Any],
    known: dict[str, Any],
    key: str,
    beside: Sequence[str] = (),
) -> Any:
    """From the recipe's `options` under `key`, and those of the `known` arguments that it takes."""
    refuse_old_options(kind, options, key)
    check_options(kind, options, key, beside)
    taken = parameters_of(kind)
    return kind(**{argument: value for argument, value in known.items() if argument in taken} | options)


def _every_tuple(loss: nn.Module, pattern: Tensor) -> list[Tensor]:
    """What the loss would find in the labels at every step, which makes the host wait for the GPU.

    Every batch has the same pattern of labels, so once is enough.
    """
    if isinstance(loss, losses.GenericPairLoss):
        return list(get_all_pairs_indices(pattern))
    if isinstance(loss, losses.TripletMarginLoss) and loss.triplets_per_anchor == "all":
        return list(get_all_triplets_indices(pattern))
    return []


class _MeanOfPositive(AvgNonZeroReducer):
    """The same mean, but with NaN kept. The library's drops it, and training would go on unaware."""

    def element_reduction(
        self, losses: Tensor, anchors: Tensor, embeddings: Tensor, labels: Tensor | None
    ) -> Tensor:
        return losses.relu().sum() / (losses > 0).sum().clamp_min(1)
