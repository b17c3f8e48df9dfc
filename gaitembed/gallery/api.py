"""`Gallery`: enrol, search, verify and erase. What needs no model imports no torch."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gaitembed.data.galleries import require_everyones_files
from gaitembed.database.connection import FORMAT_VERSION, Database, is_gallery
from gaitembed.database.rows import Store
from gaitembed.errors import GaitError
from gaitembed.gallery import cache
from gaitembed.gallery.erasure import erase
from gaitembed.gallery.index import faiss_has_gpu
from gaitembed.gallery.inputs import Item, embed, open_inputs
from gaitembed.gallery.picking import with_pick
from gaitembed.gallery.results import Added, Query, Result
from gaitembed.gallery.searcher import Searcher, judge_claim
from gaitembed.gallery.threshold import FALSE_MATCH_RATE, check_rate, why_no_threshold

if TYPE_CHECKING:
    import torch

    from gaitembed.gallery.held_model import HeldModel
    from gaitembed.models import Model


class Gallery:
    """Enrolled people and the model that embedded them, in one file, which the first `add` creates.

    `model` is a model or what `gaitembed.load` takes. An existing gallery accepts only its own.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: "Model | str | os.PathLike[str] | None" = None,
        device: "str | torch.device | None" = None,
    ) -> None:
        self.path = Path(path).expanduser()
        self._database = Database(self.path)
        self._wanted, self._device = model, device
        self._last_searcher: Searcher | None = None
        if model is not None:
            self._held  # noqa: B018 - a wrong model is refused at once

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._last_searcher = None
        self._database.close()

    @property
    def model(self) -> "Model":
        return self._held.model

    @property
    def subjects(self) -> list[str]:
        with self._reading() as store:
            return store.subjects()

    def counts(self) -> tuple[int, int]:
        """Walks and people. Quicker than `info`, which reads every walk's labels."""
        with self._reading() as store:
            return store.size(), store.population()

    def info(self) -> dict[str, Any]:
        with self._reading() as store:
            threshold = cache.calibration(store).threshold(FALSE_MATCH_RATE) if store.size() else None
            return {
                "path": str(self.path),
                "format_version": FORMAT_VERSION,
                "subjects": store.population(),
                "sequences": store.size(),
                "views": store.views(),
                "keys": store.keys(),
                "model": store.model_name(),
                "partial": store.is_partial(),
                "index": cache.index_kind(store.size()),
                "false_match_rate": FALSE_MATCH_RATE,
                "threshold": threshold,
                "reason": why_no_threshold(store, FALSE_MATCH_RATE) if threshold is None else None,
            }

    def energy(self, walk_id: int) -> np.ndarray:
        """The energy image of a match's walk: (height, width) uint8."""
        with self._reading() as store:
            return store.energy(walk_id)

    def add(
        self, sources: Item | Iterable[Item], subject: str | None = None, track: int | str | None = None
    ) -> Added:
        """Enrols the walks that it does not hold yet, under their own names or all under `subject`.

        `track` picks the walker in a recording that may show several people: 2, "1,3" or "all".
        """
        from gaitembed.gallery.enrolment import Enrolment

        inputs = open_inputs(sources)
        for given in inputs:
            if is_gallery(given.table.root):
                require_everyones_files(given.table)
        if track is not None:
            tables = with_pick([given.table for given in inputs], str(track))
            inputs = [replace(given, table=table) for given, table in zip(inputs, tables, strict=True)]
        inputs = [given.named(subject, picked=track is not None) for given in inputs]
        return Enrolment(self._database, self._held).run(inputs)

    def remove(self, *subjects: str) -> int:
        """Erases these people, or nobody if one is not enrolled. Returns how many walks they had."""
        self._last_searcher = None
        return erase(self._database, subjects)

    def search(
        self,
        queries: Item | Iterable[Item],
        k: int = 5,
        where: Mapping[str, str] | None = None,
        false_match_rate: float = FALSE_MATCH_RATE,
    ) -> list[Result]:
        """One result for each walk found in `queries`, in order, with its k nearest people."""
        self.search_embedded([], k, where, false_match_rate)  # a mistake does not wait for the reading
        return self.search_embedded(self.embed(queries), k, where, false_match_rate)

    def verify(
        self, subject: str, queries: Item | Iterable[Item], false_match_rate: float = FALSE_MATCH_RATE
    ) -> list[Result]:
        """A match only where `search` would name this person. `matches` holds them alone."""
        check_rate(false_match_rate)
        with self._reading() as store:
            store.require([subject])
        embedded = self.embed(queries)
        with self._reading() as store:
            results = self._searcher(store, {}).search(embedded, 1, false_match_rate)
            claims = Searcher(store, {"subject": subject}).search(embedded, 1, false_match_rate)
        return list(map(judge_claim, results, claims))

    def embed(self, queries: Item | Iterable[Item], keep_energy: bool = False) -> list[Query]:
        """For searching with the same walks more than once. A report needs their energy images kept."""
        with self._reading() as store:
            self._held.confirm(self.path, store)
        clips = (clip for given in open_inputs(queries) for clip in given.clips(self.model))
        return [
            Query(clip.walk, vector, partial, clip.energy if keep_energy else None)
            for clip, vector, partial in embed(self.model, clips)
        ]

    def search_embedded(
        self,
        queries: Sequence[Query],
        k: int = 5,
        where: Mapping[str, str] | None = None,
        false_match_rate: float = FALSE_MATCH_RATE,
    ) -> list[Result]:
        """As `search`, for what this gallery's `embed` returned."""
        if k < 1:
            raise GaitError(f"k is how many people to list: 1 or more, not {k}.")
        if not isinstance(where, Mapping | None):
            raise GaitError(f"where is a dict, such as {{'site': 'north'}}, not {where!r}.")
        check_rate(false_match_rate)
        with self._reading() as store:
            return self._searcher(store, dict(where or {})).search(queries, k, false_match_rate)

    @cached_property
    def _held(self) -> "HeldModel":
        from gaitembed.gallery.held_model import HeldModel

        stored = None
        if self._database.exists():
            with self._reading() as store:
                stored = store.model()
        return HeldModel.open(self.path, stored, self._wanted, self._device)

    def _searcher(self, store: Store, where: Mapping[str, str]) -> Searcher:
        last = self._last_searcher
        if last is None or (last.where, last.revision) != (where, store.revision()):
            on_gpu = faiss_has_gpu() and self.model.device.type == "cuda"
            last = self._last_searcher = Searcher(store, where, on_gpu)
        return last

    @contextmanager
    def _reading(self) -> Iterator[Store]:
        with self._database.reading() as connection:
            yield Store(connection)
