"""Batches of P people x K walks. Each follows from the seed and its step alone, so resuming is exact."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from joblib import cpu_count
from torch import Tensor

from gaitembed.data.store import Store
from gaitembed.errors import GaitError
from gaitembed.models import NetworkMatcher
from gaitembed.training.augmentation import Distortion, distort, draw_distortion
from gaitembed.training.processes import own_share, processes_here
from gaitembed.training.settings import AugmentSettings, BatchSettings, Settings
from gaitembed.training.setup_data import pictures_of
from gaitembed.training.setup_model import learns_from_pictures
from gaitembed.training.templates import cached_templates

# Each holds a batch in memory, so their number is bounded.
_MOST_READERS = 8
_SHARE_OF_SPARE_GPU_MEMORY = 0.5


class Batch(NamedTuple):
    labels: Tensor
    """(P * K,): each person's number K times in a row. The other parts hold this process's share alone."""
    energy: Tensor | None
    """(walks, channels, height, width) uint8, if a network reads the whole walk's template."""
    frames: Tensor | None
    """(walks, window, height, width) uint8, if a network reads them. GaitNet's pictures follow in time."""
    distortion: Distortion

    def augmented(self) -> tuple[Tensor | None, Tensor | None]:
        energy, frames = (None if part is None else distort(part, self.distortion) for part in self[1:3])
        return energy, frames


def people_in_batch(settings: BatchSettings, available: int) -> int:
    needed = 2 if settings.allow_fewer_people else settings.people
    if available < needed:
        lower = f"--set batch.people={available}, or " if available >= 2 else ""
        raise GaitError(
            f"a batch needs {needed} people, but the data leaves {available} to train on after test and "
            f"validation people are set aside. Use {lower}more people. With --set data.protocol=all the test "
            "people are trained on too, unless your own list or split column names them, and `eval` can then "
            "no longer score them."
        )
    return min(settings.people, available)


class Batches:
    def __init__(
        self, store: Store, rows: Sequence[np.ndarray], model: NetworkMatcher, settings: Settings
    ) -> None:
        """`rows` holds each training person's rows of the store."""
        self.people, self.walks = people_in_batch(settings.batch, len(rows)), settings.batch.walks
        if all(len(own) == 1 for own in rows):
            raise GaitError(
                f"each of the {len(rows):,} training people has one walk, so nothing shows what stays the "
                "same between a person's walks. Give them a second walk, or use the bundled model as it is."
            )
        self.own = own_share(self.people * self.walks)
        self.rows, self.counts = np.concatenate(rows), np.array([len(own) for own in rows])
        self.firsts = self.counts.cumsum() - self.counts
        self.alike, self.skip = settings.batch.alike, settings.batch.skip
        self.ordered = settings.batch.frames == "ordered"
        self.groups = _groups(store, self.rows[self.firsts]) if self.alike > 1 else None
        self.store, self.window, self.device = store, model.config.window, model.device
        self.augment, self.seed = settings.augment, settings.train.seed
        self.energy = self.frames = self.pictures = None
        if (template := model.config.template) != "gei":
            images = cached_templates(template, store, self.rows, Path(settings.data.store).expanduser())
            self.energy, self.energy_rows = _view(images), np.arange(len(self.rows))
        elif "energy" in model.takes and not (model.config.windowed_energy and "frames" in model.takes):
            self.energy, self.energy_rows = _view(store.energy[:, None]), self.rows
        if "frames" in model.takes:
            if store.frames is None or not store.lengths[self.rows].all():
                raise GaitError(
                    "the data has energy images without their frames, and this model reads frames. "
                    "Give it silhouette sequences, or train a GEI network alone."
                )
            self.frames = _view(store.frames)
            if learns_from_pictures(model, settings):
                self.pictures = _view(np.memmap(pictures_of(store.path), mode="r", shape=store.frames.shape))

    def stream(self, steps: range) -> Iterator[Batch]:
        """A thread for each core reads one batch ahead, so memory does not grow with the data."""
        threads = min(max(cpu_count() // processes_here(), 1), _MOST_READERS)
        on_gpu = self.device.type == "cuda"  # a new thread would pin its memory through the first GPU
        choose_gpu = partial(torch.cuda.set_device, self.device) if on_gpu else None
        with ThreadPoolExecutor(threads, initializer=choose_gpu) as readers:
            ahead = deque(readers.submit(self.at, step) for step in steps[:threads])
            for step in steps[threads:]:
                ahead.append(readers.submit(self.at, step))
                yield ahead.popleft().result()
            yield from (batch.result() for batch in ahead)

    def use_spare_gpu_memory(self) -> None:
        """Call it after a step, whose peak shows what is spare. Batches are then gathered on the GPU."""
        if self.device.type != "cuda":
            return
        ours = torch.cuda.mem_get_info(self.device)[0] + torch.cuda.memory_reserved(self.device)
        room = _SHARE_OF_SPARE_GPU_MEMORY * (ours - torch.cuda.max_memory_reserved(self.device))
        if self.energy is not None and self.energy.nbytes < room:
            self.energy, room = self.energy.to(self.device), room - self.energy.nbytes
        if self.frames is not None and self.frames.nbytes < room:
            self.store.verify()
            self.frames = self.frames.to(self.device)

    def at(self, step: int) -> Batch:
        random = np.random.default_rng([self.seed, step])
        people = self._draw_people(random)
        drawn = (self.firsts[people, None] + _shuffle(random, self.counts[people], self.walks)).ravel()
        rows = self.rows[drawn]
        distortion = draw_distortion(
            self.augment, random, self.people, self.walks, self.store.preprocessing.shape
        )
        energy = frames = None
        if self.energy is not None:
            energy = self._gather(self.energy, self.energy_rows[drawn[self.own]])
        if self.frames is not None:
            times = self._draw_times(random, self.store.lengths[rows])
            index = (self.store.starts[rows, None] + times)[self.own]
            frames = self._gather_frames(self.frames, index)
            if self.pictures is not None:
                frames = torch.cat([frames, self._gather(self.pictures, index)], 1)
        labels = _send(torch.from_numpy(people.repeat(self.walks)), self.device)
        return Batch(
            labels, energy, frames, Distortion(*(_send(part[self.own], self.device) for part in distortion))
        )

    def _draw_people(self, random: np.random.Generator) -> np.ndarray:
        if self.groups is None:
            return random.choice(len(self.counts), self.people, replace=False)
        people: list[int] = []
        later: list[int] = []  # makes up the number where the groups are few
        for group in random.permutation(len(self.groups)):
            members = random.permutation(self.groups[group]).tolist()
            people += members[: self.alike]
            later += members[self.alike :]
            if len(people) >= self.people:
                break
        return np.array((people + later)[: self.people])

    def _draw_times(self, random: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
        if not self.ordered:
            return _shuffle(random, lengths, self.window)
        stretch = draw_times(self.augment, random, lengths, self.window + self.skip)
        kept = _shuffle(random, np.full_like(lengths, stretch.shape[1]), self.window)
        return np.take_along_axis(stretch, np.sort(kept), 1)

    def _gather_frames(self, frames: Tensor, index: np.ndarray) -> Tensor:
        if frames.is_cuda:
            return self._gather(frames, index)
        picked = torch.empty(
            (*index.shape, *frames.shape[1:]), dtype=torch.uint8, pin_memory=self.device.type == "cuda"
        )
        read_frames(self.store, index, picked.numpy())
        return _send(picked, self.device)

    def _gather(self, images: Tensor, index: np.ndarray) -> Tensor:
        """Wherever `images` are, on the host or on the GPU, they are picked there."""
        picked = images.index_select(0, _send(torch.from_numpy(index.ravel()), images.device))
        return _send(picked, self.device).unflatten(0, index.shape)


def read_frames(store: Store, index: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` with `store.frames[index]`, where each row of `index` lies within one walk.

    The disk is asked for all the walks at once, and reading them does not hold the interpreter's lock.
    """
    firsts, counts = index.min(1), np.ptp(index, axis=1) + 1
    is_unbroken = (np.diff(index) == 1).all(1)
    for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
        store.prefetch(first, count)
    stretch = np.empty((counts.max(), *out.shape[2:]), np.uint8)
    for walk, wanted, first, count, unbroken in zip(out, index, firsts, counts, is_unbroken, strict=True):
        store.read_into(first, walk if unbroken else stretch[:count])
        if not unbroken:
            stretch.take(wanted - first, 0, walk, "clip")  # the default mode copies twice


def _groups(store: Store, first_rows: np.ndarray) -> list[list[int]]:
    """The people, by number, of each value in the `group` column."""
    groups: dict[str, list[int]] = {}
    for person, row in enumerate(first_rows):
        walk = store.table.walks[row]
        if not walk.extra.get("group"):
            raise GaitError(
                f"batch.alike needs a group for everyone, and {walk.subject} has none. "
                "Give the manifest a `group` column, or use --set batch.alike=1."
            )
        groups.setdefault(walk.extra["group"], []).append(person)
    return list(groups.values())


def _shuffle(random: np.random.Generator, counts: np.ndarray, wanted: int) -> np.ndarray:
    """(len(counts), wanted) random positions below each count. None repeats until all have been taken."""
    absent = np.arange(counts.max()) >= counts[:, None]
    shuffled = (random.random(absent.shape) + absent).argsort(1)
    return np.take_along_axis(shuffled, np.arange(wanted) % counts[:, None], 1)


def draw_times(
    settings: AugmentSettings, random: np.random.Generator, lengths: np.ndarray, window: int
) -> np.ndarray:
    """(walks, window) frame numbers: an ordered stretch of each walk, looped if it is short of a window."""
    lengths = lengths[:, None]
    stride = np.where(random.random(lengths.shape) < settings.half_rate, 2, 1)
    shortened = random.random(lengths.shape) < settings.short_stretch
    wanted = np.where(shortened, random.integers(window // 2, window, lengths.shape), window)
    taken = np.minimum(wanted, -(-lengths // stride))
    first = random.integers(0, lengths - (taken - 1) * stride)
    return first + np.arange(window) % taken * stride


def _view(images: np.ndarray) -> Tensor:
    """Of the memory map, without a copy."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # and is never written
        return torch.from_numpy(images)


def _send(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, so that the host does not wait for the GPU."""
    return tensor if tensor.device == device else tensor.pin_memory().to(device, non_blocking=True)
