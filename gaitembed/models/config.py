"""All that a model file says about itself."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from pydantic import FiniteFloat, TypeAdapter

from gaitembed.errors import GaitError
from gaitembed.models.templates import TEMPLATES
from gaitembed.walks.preprocessing import Preprocessing


@dataclass(frozen=True)
class Branch:
    """One network. A model with several is their fusion."""

    backbone: str
    options: dict[str, Any] = field(default_factory=dict)
    weight: float = 1.0
    """Its share of the squared distance, relative to the other branches."""

    def __post_init__(self) -> None:
        if not 0 < self.weight < float("inf"):
            raise GaitError(f"the weight of {self.backbone} must be above 0, not {self.weight}.")


@dataclass(frozen=True)
class People:
    """Those of one data set who shaped the weights, by training or by choosing the checkpoint."""

    layout: str
    subjects: tuple[str, ...]
    walks: tuple[str, ...] = ()
    """Fingerprints of their walks, by which they are known under other names."""


@dataclass(frozen=True)
class ModelConfig:
    branches: tuple[Branch, ...]
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    window: int = 30
    """Frames that a sequence network sees at once. A walk's vector is the mean over windows that cover it."""
    windowed_energy: bool = False
    """Beside a sequence network, an energy network sees each window's energy image, not the whole walk's."""
    mirror: bool = False
    """Average with the mirror image, which makes the vector the same for both."""
    half: bool = False
    """Store the weight matrices as float16, at half the size."""
    trained_on: tuple[People, ...] = ()
    recipe: dict[str, Any] = field(default_factory=dict)
    template: str = "gei"
    """The image of a walk that the 2D networks read."""
    calibration: dict[str, FiniteFloat] | None = None
    """How near strangers come under this model, for a gallery's verdicts."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.branches) <= 8:
            raise GaitError(f"a model has 1 to 8 networks, not {len(self.branches)}.")
        if not 8 <= self.window <= 256:
            raise GaitError(f"a window is 8 to 256 frames, not {self.window}.")
        if self.template not in TEMPLATES:
            raise GaitError(f"there is no template {self.template!r}. Use one of {', '.join(TEMPLATES)}.")
        if self.windowed_energy and self.template != "gei":
            raise GaitError(f"windowed_energy needs the gei template, not {self.template}. Remove one.")

    def to_dict(self) -> dict[str, Any]:
        """For `json.dumps`, which unlike pydantic's JSON takes names that are not valid Unicode."""
        return asdict(self.from_dict(asdict(self)))  # read back, so that 25 and 25.0 are written alike

    @staticmethod
    def from_dict(fields: dict[str, Any]) -> "ModelConfig":
        """Raises `ValueError` for a value of the wrong type. Keys that are no longer used are passed over."""
        return _SCHEMA.validate_python(fields)

    def essentials(self) -> dict[str, Any]:
        """What shapes the features. Files of vectors keep the identity that follows, so leave it as it is."""
        fields = replace(self, trained_on=(), recipe={}).to_dict()
        keys = "branches", "preprocessing", "window", "windowed_energy", "mirror", "template"
        return {key: fields[key] for key in keys}


_SCHEMA = TypeAdapter(ModelConfig)


def checksum(fields: dict[str, Any], tensors: dict[str, torch.Tensor]) -> str:
    """The SHA-256 of a config's fields and of contiguous tensors on the CPU."""
    layout = {name: (str(tensor.dtype), tensor.shape) for name, tensor in tensors.items()}
    digest = hashlib.sha256(json.dumps([fields, layout], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
