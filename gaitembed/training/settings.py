"""What a recipe can say: one dataclass for each TOML table."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from gaitembed.simulation import Population
from gaitembed.walks.preprocessing import Preprocessing

T = TypeVar("T")
# One value stands for a list of it.
Several = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else (value,))
]
Share = Annotated[float, Field(ge=0, le=1)]
Slight = Annotated[float, Field(ge=0, le=0.5)]
Amount = Annotated[float, Field(ge=0)]


@dataclass(frozen=True)
class DataSettings:
    source: str | None = None
    """Any source with subjects. `--data` replaces it."""
    simulate: Population | None = None
    """Simulated people, in place of a source."""
    protocol: str | None = None
    """Whose split says who trains. Default: the layout's own. `all` trains on everyone."""
    segmenter: Literal["neural", "background"] | None = None
    """How people are found in video. `--segmenter` replaces it."""
    store: str = "runs/stores"
    """The folder for prepared stores. Runs with the same data and preprocessing share one."""
    apply_at: str | None = None
    """Where to get the data set, shown when it is missing."""
    synth_layout: str | None = None
    """The layout of `gaitembed synth` that stands in for it, shown when it is missing."""


@dataclass(frozen=True)
class ModelSettings:
    networks: dict[str, dict[str, Any]] = field(default_factory=dict)
    """New networks: each backbone's name, and its options."""
    start_from: Several[str] = ()
    """In place of new networks, those of model files, run folders, `bundled`, or recipes to train first."""
    weights: Several[Annotated[float, Field(ge=1e-6, le=1e6)]] = ()
    """The share of each entry of `start_from`. Default: each network's is chosen on validation people."""
    window: Annotated[int, Field(ge=8, le=256)] | None = None
    windowed_energy: bool | None = None
    mirror: bool | None = None
    half: bool | None = None
    template: Literal["gei", "geni", "gfi", "cgi", "gei+cgi"] | None = None
    """These five are `ModelConfig`'s. Unset, they come from `start_from` or its defaults."""


@dataclass(frozen=True)
class BatchSettings:
    people: Annotated[int, Field(ge=2)] = 32
    walks: Annotated[int, Field(ge=2)] = 4
    """Of each person. One who has fewer gives some twice, augmented differently."""
    alike: Annotated[int, Field(ge=1)] = 1
    """Draw people this many at a time from one `group`, a column that marks look-alikes."""
    allow_fewer_people: bool = False
    """Where the data has fewer than `people`, take them all in place of refusing."""
    frames: Literal["ordered", "unordered"] = "ordered"
    """A stretch of each walk, or frames from anywhere in it."""
    skip: Annotated[int, Field(ge=0, le=256)] = 0
    """An ordered stretch is this many frames longer than the window, and as many are left out at random."""


@dataclass(frozen=True)
class AugmentSettings:
    """Each is a probability or the bound of a uniform draw around no change; 0 switches it off."""

    flip: Share = 0.5
    rotate: Annotated[float, Field(ge=0, le=45)] = 2.0
    """Degrees."""
    rotate_share: Share = 1.0
    """The probability of rotating at all."""
    perspective: Share = 0.0
    """The probability of stretching a random trapezoid of the frame to fill it."""
    shear: Slight = 0.03
    """Pixels sideways for each pixel of height."""
    shift: Slight = 0.01
    """As a share of the height."""
    scale: Slight = 0.02
    aspect_per_person: Slight = 0.1
    """Widens all of a person's walks in a batch alike, which makes a new person."""
    aspect_per_walk: Slight = 0.025
    erase: Share = 0.2
    """The probability that a box is blanked in every frame."""
    thickness: Annotated[float, Field(ge=0, le=2)] = 0.5
    """Thickens or thins the outline. At 1 a half-grey edge pixel changes by a quarter of white."""
    short_stretch: Share = 0.1
    """The probability that half a window or more is looped to fill it, as for a short walk."""
    half_rate: Share = 0.1
    """The probability of taking every second frame."""


@dataclass(frozen=True)
class MinerSettings:
    name: str
    """A miner of pytorch-metric-learning."""
    options: dict[str, Any] = field(default_factory=dict)
    """The table's other keys: the miner's arguments."""


@dataclass(frozen=True)
class LossSettings:
    weight: Annotated[float, Field(gt=0)] = 1.0
    miner: MinerSettings | None = None
    """Default: every pair or triplet of the batch."""
    options: dict[str, Any] = field(default_factory=dict)
    """The table's other keys: the loss's arguments."""


@dataclass(frozen=True)
class TrainSettings:
    steps: Annotated[int, Field(ge=0)] = 10_000
    optimizer: Literal["adamw", "muon", "sgd"] = "adamw"
    """`muon` orthogonalises each weight matrix's update, and leaves the rest to AdamW. `sgd` has momentum."""
    learning_rate: Annotated[float, Field(gt=0)] = 2e-3
    """At its peak."""
    warmup: Share = 0.05
    """The share of the steps over which the rate rises. It then falls linearly to nothing."""
    drops: Several[Share] = ()
    """Shares of the steps at which the rate drops to a tenth, in place of falling linearly."""
    weight_decay: Amount = 0.05
    freeze_batch_norm: bool = False
    """Keep batch norm's statistics, which a few people would bend to themselves."""
    readout: Annotated[int, Field(ge=0, le=1024)] = 0
    """After the last step, fit `3d_cnn` a linear readout of its early layers, with this many dimensions.
    It helps on data unlike the training data, and needs more training people than it has dimensions."""
    whiten: bool = False
    """After the last step, shrink the directions in which each training person's own walks differ."""
    sync_batch_norm: bool = True
    """On several GPUs, normalise over the whole batch. Off, each normalises its share, and waits less."""
    seed: Annotated[int, Field(ge=0, le=2**31)] = 0
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """Of the networks. Losses are always in float32."""
    compile: bool = False
    log_every: Annotated[int, Field(ge=1)] = 20
    """Steps. Only then does the host read the loss from the device, and check it."""
    checkpoint_seconds: Amount = 60.0
    keep_every: Annotated[int, Field(ge=0)] = 0
    """Steps between the model files that are kept on the way. At 0 there are none."""
    tensorboard: bool = False


@dataclass(frozen=True)
class ValidationSettings:
    share: Slight = 0.1
    """Of the training half's people. At 0 everyone trains, and the last step is kept."""
    most_people: Annotated[int, Field(ge=2)] = 200
    every: Annotated[int, Field(ge=1)] = 1000
    """Steps. The last step is validated too."""


@dataclass(frozen=True)
class Settings:
    data: DataSettings = field(default_factory=DataSettings)
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    model: ModelSettings = field(default_factory=ModelSettings)
    batch: BatchSettings = field(default_factory=BatchSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    losses: dict[str, LossSettings] = field(default_factory=dict)
    """By name, added to `DEFAULT_LOSSES`. `Name = false` removes one."""
    train: TrainSettings = field(default_factory=TrainSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)


DEFAULT_LOSSES = {
    "ContrastiveLoss": {"weight": 0.3, "pos_margin": 0.3, "neg_margin": 1.1},
    "TripletMarginLoss": {"weight": 1.0, "margin": 0.2},
}
