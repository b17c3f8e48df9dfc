"""All that a model file says about itself."""

from dataclasses import asdict, dataclass, field
from typing import Any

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
    pushed_apart: float | None = None
    """How many times further apart light fine-tuning put those people. None after any other training."""
    recipe: dict[str, Any] = field(default_factory=dict)
    template: str = "gei"
    """The image of a walk that the 2D networks read."""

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
        """Without the default template, since runs know the models they began from by their bytes."""
        return {key: value for key, value in asdict(self).items() if (key, value) != ("template", "gei")}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ModelConfig":
        nested: dict[str, Any] = {
            "branches": tuple(Branch(**branch) for branch in fields["branches"]),
            "preprocessing": Preprocessing(**fields["preprocessing"]),
            "trained_on": tuple(People(p["layout"], tuple(p["subjects"])) for p in fields["trained_on"]),
        }
        return cls(**fields | nested)
