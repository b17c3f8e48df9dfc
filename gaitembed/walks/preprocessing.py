"""The settings that turn masks into a network's input. They travel in model files and stores."""

from dataclasses import dataclass
from typing import Literal

from gaitembed.errors import GaitError


@dataclass(frozen=True)
class Preprocessing:
    """How masks become a model's input. A model file, a store and a gallery each hold theirs.

    Raises:
        GaitError: A value is not one of those below.

    Example:
        >>> Preprocessing("standard", height=128).shape
        (128, 88)
    """

    alignment: Literal["robust", "standard"] = "robust"
    """`standard` is the field's, for results that compare with papers; `robust` repairs imperfect masks."""
    height: int = 64
    """64 for frames of 64 x 44, or 128 for 128 x 88."""
    frame_rate: float = 25.0
    """Frames a second that the model expects. A source whose own rate is known is resampled to it."""

    def __post_init__(self) -> None:
        if self.alignment not in ("robust", "standard"):
            raise GaitError(f"alignment must be 'robust' or 'standard', not {self.alignment!r}.")
        if self.height not in (64, 128):
            raise GaitError(f"height must be 64 (64 x 44) or 128 (128 x 88), not {self.height!r}.")
        if not 1 <= self.frame_rate <= 240:
            raise GaitError(f"frame_rate must be between 1 and 240, not {self.frame_rate!r}.")

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of an aligned frame."""
        return self.height, self.height * 11 // 16

    def __str__(self) -> str:
        height, width = self.shape
        return f"{self.alignment} alignment, {height} x {width}, {self.frame_rate:g} frames a second"
