"""The learning rate's schedule, and the optimisers: AdamW, alone or with Muon for the matrices, and SGD."""

from typing import Any

import torch
from torch import Tensor, nn

from gaitembed.hardware import training_dtype
from gaitembed.training.settings import TrainSettings

_MOMENTUM = 0.95
_SGD_MOMENTUM = 0.9


def learning_rate(train: TrainSettings, step: int) -> float:
    """For the step counted from 0: up in a line to the peak, then down in a line or in drops. Never 0."""
    rising = round(train.warmup * train.steps)
    if step < rising:
        share = (step + 1) / rising
    elif train.drops:
        share = 0.1 ** sum(step >= round(drop * train.steps) for drop in train.drops)
    else:
        share = (train.steps - step) / (train.steps - rising)
    return train.learning_rate * share


def build_optimizer(model: nn.Module, objective: nn.Module, train: TrainSettings) -> torch.optim.Optimizer:
    parameters = [*model.parameters(), *objective.parameters()]
    if train.optimizer == "sgd":  # it decays every parameter, as in the recipes that are published with it
        return torch.optim.SGD(
            parameters, train.learning_rate, _SGD_MOMENTUM, weight_decay=train.weight_decay
        )
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1]},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, train.learning_rate, weight_decay=train.weight_decay, fused=True)
    if train.optimizer == "muon":
        layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear | nn.Conv2d | nn.Conv3d)]
        matrices = [layer.weight for layer in layers if len(layer.weight) > 1]
        optimizer.register_step_pre_hook(lambda *_: _muon_step(optimizer, matrices))
    return optimizer


@torch.no_grad()
def _muon_step(optimizer: torch.optim.Optimizer, matrices: list[Tensor]) -> None:
    """Steps along the orthogonalised momentum, and takes the gradient so that AdamW passes over the matrix.

    torch's own Muon refuses convolution kernels.
    """
    rate, decay = (optimizer.param_groups[0][key] for key in ("lr", "weight_decay"))
    for matrix in matrices:
        if matrix.grad is None:
            continue
        if not optimizer.state[matrix]:
            optimizer.state[matrix] = {"step": matrix.new_zeros(()), "momentum": torch.zeros_like(matrix)}
        momentum = optimizer.state[matrix]["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
        direction = orthogonalise(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
        as_large_as_adamw = 0.2 * max(direction.shape) ** 0.5
        matrix.mul_(1 - rate * decay).sub_(direction.reshape(matrix.shape), alpha=rate * as_large_as_adamw)
        matrix.grad = None


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors with every singular value near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    result = (matrix / (matrix.norm() + 1e-7)).to(training_dtype(matrix.device))
    for _ in range(5):
        gram = result @ result.T
        result = result.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), result, beta=3.4445)
    return result
