"""All that a step changes, and its checkpoint: one safetensors file, replaced atomically."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from gaitembed.errors import GaitError
from gaitembed.files import write_file
from gaitembed.models import NetworkMatcher
from gaitembed.models.file import load_weights
from gaitembed.training.losses import Objective
from gaitembed.training.migrations import migrate_state

# Version 1 lacks `Progress.seconds`. Up to 2, losses are as pytorch-metric-learning 2 held them.
FORMAT_VERSION = 3
_KEY = "gaitembed.checkpoint"


@dataclass
class Progress:
    step: int = 0
    """Steps done."""
    seconds: float = 0.0
    """Spent on them, without the time for which the run lay stopped."""
    best_step: int = 0
    best_rank1: float = -1.0
    log_size: int = 0
    """Bytes of the metrics log. What a killed run wrote beyond them is written again."""


@dataclass
class State:
    model: NetworkMatcher
    objective: Objective
    optimizer: torch.optim.Optimizer
    progress: Progress = field(default_factory=Progress)
    best: dict[str, Tensor] = field(default_factory=dict)
    """The weights that validated best."""

    def keep_if_best(self, rank1: float) -> None:
        if rank1 >= self.progress.best_rank1:  # few people often tie, and the later weights know more
            self.progress.best_step, self.progress.best_rank1 = self.progress.step, rank1
            self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}

    def is_finite(self) -> bool:
        return bool(
            torch.stack([tensor.isfinite().all() for tensor in self.model.state_dict().values()]).all()
        )

    def save(self, path: Path) -> None:
        parts = {
            "model": self.model.state_dict(),
            "objective": self.objective.state_dict(),
            "best": self.best,
        }
        parts |= {
            f"optimizer{index}": moments for index, moments in self.optimizer.state_dict()["state"].items()
        }
        tensors = {
            f"{part}/{name}": tensor.to("cpu", copy=True).contiguous()
            for part, named in parts.items()
            for name, tensor in named.items()
        }
        description = json.dumps({"version": FORMAT_VERSION, "progress": asdict(self.progress)})
        write_file(path, safetensors.torch.save(tensors, {_KEY: description}))

    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                description = json.loads(file.metadata()[_KEY])
            if description["version"] > FORMAT_VERSION:
                raise GaitError(f"{path} was written by a newer gaitembed. Upgrade to resume it.")
            parts: dict[str, dict[str, Tensor]] = {}
            for key, tensor in safetensors.torch.load(path.read_bytes()).items():
                part, _, name = key.partition("/")
                parts.setdefault(part, {})[name] = tensor
            load_weights(self.model, parts["model"], path)
            objective = parts.get("objective", {})
            transposed = migrate_state(self.objective, objective) if description["version"] < 3 else set()
            self.objective.load_state_dict(objective)
            self._restore_optimizer(parts, transposed)
            self.best, self.progress = parts.get("best", {}), Progress(**description["progress"])
        except torch.OutOfMemoryError:  # a RuntimeError, but the file is sound
            raise
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise GaitError(f"{path} is damaged or cut short. Delete it to train from the start.") from error

    def _restore_optimizer(self, parts: dict[str, dict[str, Tensor]], transposed: set[Tensor]) -> None:
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]

        def like(parameter: Tensor, moment: Tensor) -> Tensor:
            # The fused optimiser walks raw memory, so a moment needs its parameter's channels-last strides.
            return torch.empty_like(parameter).copy_(moment.T if parameter in transposed else moment)

        moments = {
            index: {
                name: tensor if name == "step" else like(parameter, tensor)
                for name, tensor in parts.get(f"optimizer{index}", {}).items()
            }
            for index, parameter in enumerate(parameters)
        }
        started = {index: named for index, named in moments.items() if named}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": started})
