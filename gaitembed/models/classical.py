"""A classical method in a network's place, so that it shares the model file and every command."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gaitembed.baselines import Method


class Classical(nn.Module):
    """Its `state_dict` is the arrays that the method was fitted to, whose shapes depend on the data."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        for name, array in self.method.state.items():
            destination[prefix + name] = torch.from_numpy(np.array(array, order="C"))

    def _load_from_state_dict(self, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
        state = {key.removeprefix(prefix): tensor.numpy() for key, tensor in tensors.items()}
        if bool(state) != self.method.learns:
            raise ValueError("the arrays are not this method's")
        self.method.state = state
