"""The classical methods as models, so that they share the model file and every command."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaitembed.baselines import Method, ScoringMethod
from gaitembed.models.config import ModelConfig
from gaitembed.models.matcher import Embedder, Features, Matcher, ToGallery
from gaitembed.walks.table import Clip

_PREFIX = "networks.0."  # where a model file keeps them


class _Classical(Matcher):
    """Its `state_dict` is the arrays that the method was fitted to, whose shapes depend on the data."""

    def __init__(self, config: ModelConfig, method: Method) -> None:
        super().__init__(config)
        self.method = method
        self.learning = "fit" if method.learns else "nothing"
        self.needs_frames, self.extras = method.needs_frames, method.extras

    def fit(self, clips: Iterable[Clip]) -> None:
        if self.method.learns:
            self.method.fit(clips)

    def features(self, clips: Sequence[Clip]) -> Features:
        return [self.method.describe(clip) for clip in clips]

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        for name, array in self.method.state.items():
            destination[prefix + _PREFIX + name] = torch.from_numpy(np.array(array, order="C"))

    def _load_from_state_dict(self, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
        state = {key.removeprefix(prefix + _PREFIX): tensor.numpy() for key, tensor in tensors.items()}
        if bool(state) != self.method.learns:
            raise ValueError("the arrays are not this method's")
        self.method.state = state


class ClassicalEmbedder(_Classical, Embedder):
    """A method that describes a walk by a vector."""


class ClassicalMatcher(_Classical):
    """A method with a distance of its own."""

    method: ScoringMethod

    def distances_to(self, gallery: Features, view: str = "") -> ToGallery:
        walks = list(gallery)
        return lambda probes, probe_view: self.method.distances(list(probes), walks, probe_view, view)
