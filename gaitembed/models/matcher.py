"""What every model is: a `Matcher`, or the kind of it that gives one vector, an `Embedder`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from gaitembed.baselines.method import euclidean, unit
from gaitembed.data.reader import read_walks, suited_preprocessing
from gaitembed.data.sources import open_source
from gaitembed.errors import GaitError
from gaitembed.models.config import ModelConfig, checksum
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Embedding, Extras, Walk, energy_of, name_of

type Features = np.ndarray | Sequence[np.ndarray]
"""An entry for each walk."""
type Distance = Callable[[Features, Features, str, str], np.ndarray]
"""The probes' features, the gallery's, and their two views -> (probes, gallery)."""
type ToGallery = Callable[[Features, str], np.ndarray]
"""The probes' features and their view -> (probes, gallery)."""

# Cores wait for one another at the end of each group of walks, so groups are large.
_FRAMES_FOR_A_CORE = 4_096
_FRAMES_FOR_A_GPU = 65_536
_FRAMES_FOR_A_GEI = 8


@dataclass(frozen=True)
class Described:
    """Walks and their features, row for row. It unpacks as `walks, features`."""

    walks: list[Walk]
    """The usable walks, in order."""
    features: Features
    """An entry for each, which `Matcher.distance` compares."""
    fingerprints: list[str]
    """Of each walk's content."""
    partial: list[bool]
    """Whether each was described from a GEI alone, by a model that also reads frames."""
    model: "Matcher"
    """What described them, with the preprocessing that it used."""

    @property
    def vectors(self) -> np.ndarray:
        """An `Embedder`'s features: (walks, dimensions) float32, unit length."""
        return np.asarray(self.features)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.walks, self.features))


class Matcher(nn.Module, ABC):
    """Describes each walk by features, and measures how far apart two descriptions are.

    A new kind of model implements `features` and `distances_to`, and is named by `register_model`.
    Its parameters and buffers travel in the model file. Several threads may share one model.

    Args:
        config: What the model file says of it: its networks, preprocessing and settings.

    Example:
        >>> model = gaitembed.load()
        >>> probes, gallery = model.describe("new"), model.describe("people")
        >>> nearest = model.distance(probes.features, gallery.features).argmin(1)
    """

    learning: Literal["nothing", "fit", "steps"] = "nothing"
    """What `train` does with it: nothing, one call of `fit`, or steps of gradient descent."""
    needs_frames = True
    """Its clips are read with their frames, and not as a GEI alone."""
    extras: Extras = frozenset()
    """Which of "pictures" and "joints" its clips also hold, where they are read from a recording."""
    euclidean = False
    """Its features are unit vectors, and its distance is the Euclidean one between them."""
    settings: frozenset[str] = frozenset()
    """Which of the config's window, windowed_energy, mirror, half and template have an effect on it."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.name = "unsaved model"
        self.file_digest = ""
        """The start of the SHA-256 of the file that it was read from."""
        self.register_buffer("_place", torch.empty(0), persistent=False)

    @abstractmethod
    def features(self, clips: Sequence[Clip]) -> Features:
        """Describes aligned walks. A new kind of model implements it.

        Args:
            clips: Some walks, with their frames if `needs_frames` is true.

        Returns:
            An array for each clip, which does not depend on the other clips.
        """

    @abstractmethod
    def distances_to(self, gallery: Features, view: str = "") -> ToGallery:
        """Prepares a gallery's features once, to measure many probes against. A new kind implements it.

        Args:
            gallery: The features of the gallery's walks.
            view: Their view, which few methods need.

        Returns:
            A function from the probes' features and their view to distances, (probes, gallery).
        """

    def fit(self, clips: Iterable[Clip]) -> None:
        """Learns from labelled walks in one pass, if `learning` is "fit". `train` calls it.

        Args:
            clips: The training people's walks.

        Raises:
            GaitError: This kind of model does not learn so.
        """
        raise GaitError(f"{self.name} is not fitted in one pass. Train it with `gaitembed train`.")

    @property
    def preprocessing(self) -> Preprocessing:
        """How masks are aligned for it."""
        return self.config.preprocessing

    @property
    def device(self) -> torch.device:
        """Where it computes. `to` moves it, as it does any torch module."""
        return self.get_buffer("_place").device

    @property
    def identity(self) -> str:
        """The same for two models only if they give the same features.

        It follows from the weights and the settings, and not from the calibration or the record of training.
        """
        return checksum(self.config.essentials(), self.stored_tensors(self.config.half))[:16]

    def stored_tensors(self, half: bool) -> dict[str, Tensor]:
        """Its weights as a model file holds them."""
        return {
            name: (tensor.half() if half and tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.state_dict().items()
        }

    def adapted(self, preprocessing: Preprocessing) -> Self:
        """A model that learns nothing takes any preprocessing. Any other keeps its own, and is returned."""
        if self.learning != "nothing" or preprocessing == self.preprocessing:
            return self
        adapted = copy.copy(self)
        vars(adapted).pop("dimensions", None)
        adapted.config = replace(self.config, preprocessing=preprocessing)
        return adapted

    def as_embedder(self) -> "Embedder":
        """Itself, if it has one vector for each walk. Otherwise raises `GaitError`."""
        raise GaitError(
            f"{self.name} compares walks by a distance of its own, so it has no vectors to embed, index "
            "or search. Score it with `gaitembed eval`, or use another model."
        )

    def describe(self, source: Any, **reading: Any) -> Described:
        """Reads a source, and describes each usable walk.

        A model that learns nothing takes the preprocessing that the source has, or that its data set is
        published with.

        Args:
            source: Whatever `gaitembed.open` takes, or clips that are aligned already.
            **reading: The reader's options: `segmenter`, `check` and `watch`.

        Returns:
            The walks, and for each the features that `distance` compares.

        Raises:
            GaitError: The source cannot be read, or holds vectors that this model did not make.

        Example:
            >>> walks, features = gaitembed.load().describe("people")
        """
        if isinstance(source, Iterator | list | tuple) and not hasattr(source, "read"):
            items = iter(source)
            first = list(islice(items, 1))
            source = chain(first, items)
            if all(isinstance(item, Clip | Embedding) for item in first):
                return self.describe_clips(source)
        table = open_source(source)
        model = self.adapted(suited_preprocessing(table, self.preprocessing))
        # Hashing the weights takes as long as embedding a walk.
        identity = model.identity if any(isinstance(row.content, Embedding) for row in table.rows) else None
        return model.describe_clips(
            read_walks(
                table, model.preprocessing, model.needs_frames, identity, extras=model.extras, **reading
            )
        )

    def describe_clips(self, clips: Iterable[Clip | Embedding]) -> Described:
        """Describes what the reader yields, a few walks at a time. A walk given as a vector keeps it."""
        walks, fingerprints, partial, features = [], [], [], []
        for group in self._groups(clips):
            unread = [clip for clip in group if isinstance(clip, Clip)]
            self._require_input(unread)
            made = iter(self._checked_features(unread) if unread else [])
            for clip in group:
                walks.append(clip.walk)
                fingerprints.append(clip.fingerprint)
                partial.append(self.lacks_frames(clip) if isinstance(clip, Clip) else clip.partial)
                features.append(next(made) if isinstance(clip, Clip) else self.as_embedder().accept(clip))
        if not walks:
            raise GaitError("there is no usable walk. Give a source that holds one.")
        return Described(walks, features, fingerprints, partial, self)

    def distance(
        self, probes: Features, gallery: Features, probe_view: str = "", gallery_view: str = ""
    ) -> np.ndarray:
        """Measures every probe against every walk of a gallery.

        Args:
            probes: Features from `describe`.
            gallery: Features from `describe`.
            probe_view: The probes' view, which few methods need.
            gallery_view: The gallery's view.

        Returns:
            Distances, (probes, gallery). The smaller, the more alike.

        Example:
            >>> model.distance(probes.features, gallery.features).argmin(1)
        """
        return self.distances_to(gallery, gallery_view)(probes, probe_view)

    def lacks_frames(self, clip: Clip) -> bool:
        """Is this a GEI alone, for a model that also reads frames?

        Its vector ranks whole vectors properly, but its distances are on another scale.
        """
        return self.needs_frames and clip.frames is None

    def embed(self, source: Any, **reading: Any) -> np.ndarray:
        """Reads a source, and gives a vector for each usable walk.

        Args:
            source: Whatever `gaitembed.open` takes, or clips that are aligned already.
            **reading: The reader's options: `segmenter`, `check` and `watch`.

        Returns:
            Unit vectors, (walks, dimensions) float32. A video may give several, and an unusable walk in a
            folder gives none: `embed_table` tells which is whose.

        Raises:
            GaitError: The source cannot be read, or this model is no `Embedder`.

        Example:
            >>> gaitembed.load().embed(["people/003/view090-01", masks]).shape
            (2, 512)
        """
        return self.embed_table(source, **reading).vectors

    def embed_table(self, source: Any, **reading: Any) -> Described:
        """As `embed`, with the walk that each vector belongs to.

        Args:
            source: Whatever `gaitembed.open` takes, or clips that are aligned already.
            **reading: The reader's options: `segmenter`, `check` and `watch`.

        Returns:
            The walks and their vectors, row for row.

        Raises:
            GaitError: The source cannot be read, or this model is no `Embedder`.

        Example:
            >>> walks, vectors = gaitembed.load().embed_table("hall.mp4")
        """
        return self.as_embedder().describe(source, **reading)

    def _require_input(self, clips: Sequence[Clip]) -> None:
        if alone := next(filter(self.lacks_frames, clips), None):
            raise GaitError(
                f"{name_of(alone.walk)} is an energy image, but {self.name} reads silhouette "
                "sequences. Give it the frames, or use a model that reads a GEI."
            )

    def _checked_features(self, clips: Sequence[Clip]) -> Features:
        return self.features(clips)

    def _groups(self, clips: Iterable[Any]) -> Iterator[list[Any]]:
        most = (
            _FRAMES_FOR_A_CORE * torch.get_num_threads() if self.device.type == "cpu" else _FRAMES_FOR_A_GPU
        )
        group, held = [], 0
        for clip in clips:
            group.append(clip)
            frames = getattr(clip, "frames", None)
            held += _FRAMES_FOR_A_GEI if frames is None else len(frames)
            if held >= most:
                yield group
                group, held = [], 0
        if group:
            yield group


class Embedder(Matcher):
    """A `Matcher` whose features are one unit vector for each walk, which is what a gallery indexes.

    A new kind implements `features` alone, as (clips, dimensions). The rows are then scaled to unit length.

    Example:
        >>> class RowSums(gaitembed.Embedder):
        ...     def features(self, clips):
        ...         return [clip.energy.sum(1) for clip in clips]
    """

    euclidean = True

    def distances_to(self, gallery: Features, view: str = "") -> ToGallery:
        vectors = np.asarray(gallery)
        return lambda probes, probe_view: euclidean(np.asarray(probes), vectors)

    def as_embedder(self) -> Self:
        return self

    def describe_clips(self, clips: Iterable[Clip | Embedding]) -> Described:
        described = super().describe_clips(clips)
        return replace(described, features=np.stack(list(described.features)))

    @cached_property
    def dimensions(self) -> int:
        """The length of its vectors."""
        random = np.random.default_rng(0)
        noise = random.integers(0, 256, (8, *self.preprocessing.shape), np.uint8)
        return len(
            self.features([Clip(Walk(""), energy_of(noise), noise, noise, random.random((8, 17, 2)))])[0]
        )

    def accept(self, embedding: Embedding) -> np.ndarray:
        """A given vector. The reader has checked the identity, but a bare array states none."""
        if not embedding.model and len(embedding.vector) != self.dimensions:
            raise GaitError(
                f"these vectors have {len(embedding.vector):,} numbers and those of {self.name} have "
                f"{self.dimensions:,}, so another model made them. Embed the walks with this model."
            )
        return embedding.vector

    def _checked_features(self, clips: Sequence[Clip]) -> Features:
        vectors = np.asarray(self.features(clips), np.float32)
        if not np.isfinite(vectors).all():
            raise GaitError(
                f"{self.name} gives values that are not finite: its weights are damaged. "
                "Copy its file again, or train it anew."
            )
        return unit(vectors)
