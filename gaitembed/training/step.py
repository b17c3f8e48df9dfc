"""One step of training, from a batch to new weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gaitembed.hardware import training_dtype
from gaitembed.models import Model
from gaitembed.training.batches import Batch
from gaitembed.training.losses import Objective
from gaitembed.training.processes import process_count, replicated, whole_batch
from gaitembed.training.settings import TrainSettings
from gaitembed.training.state import State


def stepper(state: State, train: TrainSettings) -> Callable[[Batch], tuple[Tensor, list[Tensor]]]:
    """A function that takes the next step, and gives its losses and each branch's features."""
    model, device = state.model, state.model.device
    if device.type == "cuda" and process_count() > 1 and not train.freeze_batch_norm:
        nn.SyncBatchNorm.convert_sync_batchnorm(model)
    _enter_training_mode(model, train)
    torch.backends.cudnn.benchmark = True
    forward = replicated(_Forward(model, state.objective, train), device)
    generator = (
        torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    )

    def take_step(batch: Batch) -> tuple[Tensor, list[Tensor]]:
        step = state.progress.step
        # For dropout and random miners. It is the same in every process, so all compute the same loss.
        generator.manual_seed(hash((train.seed, step)))
        for group in state.optimizer.param_groups:
            group["lr"] = learning_rate(train, step)
        losses, branches = forward(batch)
        state.optimizer.zero_grad()
        losses.sum().backward()
        state.optimizer.step()
        state.progress.step += 1
        return losses, branches

    return take_step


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


def precision(train: TrainSettings, device: torch.device) -> torch.dtype:
    return training_dtype(device) if train.precision == "auto" else getattr(torch, train.precision)


class _Forward(nn.Module):
    """One module, so that DistributedDataParallel sees every parameter and every use of it."""

    def __init__(self, model: Model, objective: Objective, train: TrainSettings) -> None:
        super().__init__()
        self.model, self.objective = model, objective
        device_type, bfloat16 = model.device.type, precision(train, model.device) == torch.bfloat16

        def embed(batch: Batch) -> list[Tensor]:
            energy, frames = batch.augmented()
            with torch.autocast(device_type, torch.bfloat16, enabled=bfloat16):
                return model.branches(energy, frames)

        self.embed = torch.compile(embed, dynamic=False) if train.compile else embed

    def forward(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        branches = [whole_batch(share) for share in self.embed(batch)]
        return self.objective(branches, batch.labels), [features.detach() for features in branches]


def _enter_training_mode(model: Model, train: TrainSettings) -> None:
    model.train()
    for module in model.modules():
        if train.freeze_batch_norm and isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()
