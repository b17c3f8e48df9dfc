"""What a recipe can say: one dataclass for each TOML table."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from gaitembed.simulation import Population
from gaitembed.walks.preprocessing import Preprocessing

# One value stands for a list of it.
type Several[T] = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else (value,))
]
type Share = Annotated[float, Field(ge=0, le=1)]
type Slight = Annotated[float, Field(ge=0, le=0.5)]
type Amount = Annotated[float, Field(ge=0)]


@dataclass(frozen=True)
class DataSettings:
    source: str | None = None
    """Any source that says whose walks it holds. `--data` replaces it."""
    simulate: Population | None = None
    """Simulated people in place of a source: a table of `people`, `walks`, `frames` and `seed`."""
    protocol: str | None = None
    """Says who trains; by default the data set's own. `all` takes a published data set's test people too.
    It still obeys a manifest's `split` column, and a list of test people beside your own data."""
    segmenter: Literal["neural", "background"] | None = None
    """How people are found in video: `neural`, the default, or `background`. `--segmenter` replaces it."""
    store: str = "runs/stores"
    """The folder for prepared stores. Runs with the same data and preprocessing share one."""
    apply_at: str | None = None
    """Where to get the data set, shown when it is missing."""
    synth_layout: str | None = None
    """The layout of `gaitembed synth` that stands in for it, shown when it is missing."""


@dataclass(frozen=True)
class ModelSettings:
    """A key that is left unset takes its value from `start_from`, or else its default."""

    networks: dict[str, dict[str, Any]] = field(default_factory=dict)
    """New networks or a classical method: a table of options under each one's name."""
    start_from: Several[str] = ()
    """In place of new networks, those of model files, run folders, `bundled`, or recipes to train first."""
    weights: Several[Annotated[float, Field(ge=1e-6, le=1e6)]] = ()
    """The share of each entry of `start_from`. Default: each network's is chosen on validation people."""
    stage: Literal["segmentation", "recognition", "apart", "together"] = "together"
    """What GaitNet learns: masks from pictures, identities from true masks, identities from the soft masks
    of a fixed segmentation net, or identities through both nets."""
    window: Annotated[int, Field(ge=8, le=256)] | None = None
    """The frames that a sequence network sees at once, 30 by default. Shorter walks are looped."""
    windowed_energy: bool | None = None
    """In a fusion, show the GEI network each window's GEI and not the whole walk's. Off by default."""
    mirror: bool | None = None
    """Embed a walk as the mean of itself and its mirror image. Off by default."""
    half: bool | None = None
    """Store the weights as float16, at half the size. Off by default."""
    template: Literal["gei", "geni", "gfi", "cgi", "gei+cgi"] | None = None
    """The image of a walk that a 2D network reads: `gei`, the default, `geni`, `gfi`, `cgi` or `gei+cgi`."""


@dataclass(frozen=True)
class BatchSettings:
    people: Annotated[int, Field(ge=2)] = 32
    """How many people a batch holds, over all GPUs together."""
    walks: Annotated[int, Field(ge=2)] = 4
    """How many walks of each person. Someone who has fewer gives some twice, augmented differently."""
    alike: Annotated[int, Field(ge=1)] = 1
    """Draw people this many at a time from one `group`: a manifest column, or the simulator's look-alikes."""
    allow_fewer_people: bool = False
    """Where the data has fewer than `people`, take them all in place of refusing."""
    frames: Literal["ordered", "unordered"] = "ordered"
    """`ordered` takes a stretch of each walk, and `unordered` takes frames from anywhere in it."""
    skip: Annotated[int, Field(ge=0, le=256)] = 0
    """An ordered stretch is this many frames longer than the window, and as many are left out at random."""


@dataclass(frozen=True)
class AugmentSettings:
    """Each key is a probability, or the bound of a uniform draw around no change, and 0 switches it off.

    A walk's GEI and its frames share one draw. The last two keys apply to ordered frames alone.
    """

    flip: Share = 0.5
    """The probability of mirroring."""
    rotate: Annotated[float, Field(ge=0, le=45)] = 2.0
    """The bound on rotating, in degrees."""
    rotate_share: Share = 1.0
    """The probability of rotating at all."""
    perspective: Share = 0.0
    """The probability of stretching a trapezoid, with corners up to 9 pixels in 64 inwards, to fill the
    frame.
    """
    shear: Slight = 0.03
    """The bound on leaning, in pixels sideways for each pixel of height."""
    shift: Slight = 0.01
    """The bound on moving the walker, as a share of the height."""
    scale: Slight = 0.02
    """The bound on resizing the walker, as a share of the height."""
    aspect_per_person: Slight = 0.1
    """The bound on widening all of a person's walks in a batch alike, which makes a new person."""
    aspect_per_walk: Slight = 0.025
    """The bound on widening each walk further."""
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
    """How many batches to train on."""
    optimizer: Literal["adamw", "muon", "sgd"] = "adamw"
    """`adamw`, `sgd` with momentum 0.9, or `muon`, which orthogonalises each weight matrix's update."""
    learning_rate: Annotated[float, Field(gt=0)] = 2e-3
    """The rate at its peak."""
    warmup: Share = 0.05
    """The share of the steps over which the rate rises. It then falls linearly to nothing."""
    drops: Several[Share] = ()
    """Shares of the steps at which the rate drops to a tenth, in place of falling. `[1]` is constant."""
    weight_decay: Amount = 0.05
    """How strongly the weights are drawn towards 0. Under `sgd` it applies to every parameter."""
    freeze_batch_norm: bool = False
    """Keep the starting model's batch norm statistics, which a few people would distort."""
    readout: Annotated[int, Field(ge=0, le=1024)] = 0
    """After the last step, fit `3d_cnn` a linear readout of its early layers, with this many dimensions.
    It helps on data unlike the training data, and needs more training people than it has dimensions."""
    whiten: bool = False
    """After the last step, shrink the directions in which each training person's own walks differ."""
    sync_batch_norm: bool = True
    """On several GPUs, normalise over the whole batch. Off, each normalises its share, and waits less."""
    seed: Annotated[int, Field(ge=0, le=2**31)] = 0
    """The seed of the first weights, the batches and the augmentation, but not of the validation people."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """`bfloat16` or `float32`; `auto` takes bfloat16 where the hardware has it. Losses are always float32."""
    compile: bool = False
    """Apply `torch.compile` to the augmentation and the networks."""
    log_every: Annotated[int, Field(ge=1)] = 20
    """Steps between the lines of the log. Only then is the loss read from the device and checked."""
    checkpoint_seconds: Amount = 60.0
    """Seconds between checkpoints, which is the most that a crash can lose."""
    keep_every: Annotated[int, Field(ge=0)] = 0
    """Steps between the model files that are kept on the way. At 0 there are none."""
    tensorboard: bool = False
    """Also write the log for TensorBoard."""


@dataclass(frozen=True)
class ValidationSettings:
    share: Slight = 0.1
    """The share of the training people, at least 2, who choose the best step. At 0 the last step is kept."""
    most_people: Annotated[int, Field(ge=2)] = 200
    """The most people who are set aside for validation."""
    every: Annotated[int, Field(ge=1)] = 1000
    """Steps between validations. The last step is validated too."""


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
