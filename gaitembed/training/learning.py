"""A model and a store -> the trained model: who trains, who validates, and the record of both."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch

from gaitembed.console import note, track
from gaitembed.data.store import Store
from gaitembed.errors import GaitError
from gaitembed.evaluation import Protocol
from gaitembed.models import Model
from gaitembed.models.config import ModelConfig, People
from gaitembed.training.batches import Batches
from gaitembed.training.loop import assist, fit
from gaitembed.training.losses import Objective
from gaitembed.training.processes import from_first
from gaitembed.training.runs import Run
from gaitembed.training.separation import separation, total_push
from gaitembed.training.settings import Settings
from gaitembed.training.starting import branch_outputs, merge_people
from gaitembed.training.validation import Validation, validation_people
from gaitembed.walks.table import Table


@dataclass(frozen=True)
class _Job:
    """What a process needs to take its share of the steps."""

    config: ModelConfig
    store: Store
    rows: Sequence[np.ndarray]
    settings: Settings
    run: Run

    def equip(self, model: Model) -> tuple[Objective, Batches]:
        batches = Batches(self.store, self.rows, model, self.settings)
        objective = Objective(
            self.settings.losses, branch_outputs(model), len(self.rows), batches.people, batches.walks
        )
        return objective.to(model.device), batches


def follow(device: torch.device) -> Run:
    """Under torchrun, helps with each job that the first process sends, until it sends the finished run."""
    while isinstance(job := from_first(), _Job):
        model = Model(job.config).to(device)
        with memory_explained(device):
            assist(model, *job.equip(model), job.settings.train, job.run)
    return job


def fit_classical(model: Model, store: Store, protocol: Protocol) -> None:
    split = protocol.split(store.table)
    _note_split(protocol, split.train, [], split.test)
    walks = store.table.select(lambda walk: walk.subject in split.train).walks
    model.fit(store.clip(walk, model.needs_frames) for walk in track(walks, "Fitting", len(walks)))
    if model.state_dict():  # a method that learns nothing has met nobody
        _record_people(model, store, split.train)


def learn(
    model: Model, store: Store, protocol: Protocol, settings: Settings, run: Run, push: float | None
) -> None:
    split, rows = protocol.split(store.table), _rows_by_subject(store.table)
    validating = sorted(validation_people(split.train, settings.validation))
    training = sorted(split.train.difference(validating)) if settings.train.steps else []
    _note_split(protocol, training, validating, split.test)
    _record_people(model, store, [*training, *validating])

    own_rows = [rows[name] for name in training]
    job = _Job(model.config, store, own_rows, settings, run)
    equipment = job.equip(model) if settings.train.steps else None
    validation = Validation(store, [rows[name] for name in validating], protocol) if validating else None
    before = separation(model, store, own_rows) if push and equipment else None
    if equipment:
        from_first(job)
        fit(model, *equipment, validation, settings, run)
    if validation and len(model.networks) > 1 and not settings.model.weights:
        rank1 = validation.choose_weights(model)
        weights = ", ".join(f"{branch.backbone} {branch.weight:.2f}" for branch in model.config.branches)
        note(f"Fusing with weights {weights}, for validation rank-1 {rank1:.1f}.")
    if push and before:
        push = total_push(push, before, separation(model, store, own_rows))
        model.config = replace(model.config, pushed_apart=push)


def _note_split(protocol: Protocol, training: Sized, validating: Sized, test: Sized) -> None:
    note(
        f"Protocol {protocol.name}: {len(training):,} people train, {len(validating):,} validate and "
        f"{len(test):,} are left to test."
    )


def _record_people(model: Model, store: Store, subjects: Iterable[str]) -> None:
    seen = People(store.table.layout, tuple(subjects))
    model.config = replace(model.config, trained_on=merge_people([*model.config.trained_on, seen]))


@contextmanager
def memory_explained(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise GaitError(
            f"{device} ran out of memory. Lower batch.people or batch.walks with --set."
        ) from error


def _rows_by_subject(table: Table) -> dict[str, np.ndarray]:
    rows: dict[str, list[int]] = {}
    for row, walk in enumerate(table.walks):
        rows.setdefault(walk.subject, []).append(row)
    return {subject: np.array(own) for subject, own in rows.items()}
