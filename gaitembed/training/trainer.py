"""One run, from a recipe to its model file."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from gaitembed.console import note, track
from gaitembed.data.store import Store
from gaitembed.data.table import Table
from gaitembed.errors import GaitError
from gaitembed.evaluation import Protocol, protocol_for
from gaitembed.hardware import pick_device
from gaitembed.models import Model, load, save, to_bytes
from gaitembed.models.config import ModelConfig, People
from gaitembed.training.batches import Batches
from gaitembed.training.loop import assist, fit
from gaitembed.training.losses import Objective
from gaitembed.training.processes import from_first, joined, leads, process_count
from gaitembed.training.recipe import Place, Recipe, find_recipe, flatten, is_about_learning, read_recipe
from gaitembed.training.runs import RUNS, Run
from gaitembed.training.separation import earlier_push, separation, total_push
from gaitembed.training.settings import Settings
from gaitembed.training.sourcing import find_data, prepared
from gaitembed.training.starting import branch_sizes, merge_people, starting_model
from gaitembed.training.validation import Validation, validation_people


def train(
    recipe: Place,
    data: Place | None = None,
    out: Place | None = None,
    overrides: Sequence[str] = (),
    device: str | torch.device | None = None,
) -> Run:
    """Trains a recipe, given by path or name, or resumes it. `overrides` are `key=value`, as for `--set`."""

    def train_with_parts(
        path: Path, folder: Path | None, overrides: Sequence[str], within: list[Path]
    ) -> Run:
        if path.resolve() in within:
            raise GaitError(f"{path} starts from itself. Remove it from model.start_from.")
        # Where a recipe starts from other recipes, it is they that learn.
        recipe = read_recipe(path, [each for each in overrides if not is_about_learning(each)], data)
        starts = recipe.settings.model.start_from
        if not any(start.endswith(".toml") for start in starts):
            recipe = read_recipe(path, overrides, data)
        shared = [each for each in overrides if not each.startswith("model.")]
        parents = []
        for start in starts:
            if start.endswith(".toml"):
                part = find_recipe(start, path.parent)
                run = train_with_parts(part, folder and folder / part.stem, shared, [*within, path.resolve()])
                start = str(run.model)
            parents.append(load(None if start == "bundled" else Path(start).expanduser(), "cpu"))
        return _train(recipe, parents, Run(folder or RUNS / recipe.name), chosen)

    with joined(pick_device(device)) as chosen:
        if not leads():
            return _follow(chosen)
        return from_first(
            train_with_parts(find_recipe(recipe), None if out is None else Path(out), overrides, [])
        )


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
            self.settings.losses, branch_sizes(model), len(self.rows), batches.people, batches.walks
        )
        return objective.to(model.device), batches


def _follow(device: torch.device) -> Run:
    """Under torchrun, helps with each job that the first process sends, until it sends the finished run."""
    while isinstance(job := from_first(), _Job):
        model = Model(job.config).to(device)
        with _memory_explained(device):
            assist(model, *job.equip(model), job.settings.train, job.run)
    return job


def _train(recipe: Recipe, parents: Sequence[Model], run: Run, device: torch.device) -> Run:
    settings, summary = recipe.settings, flatten(recipe.summary())
    data = find_data(recipe)
    model = starting_model(recipe, parents).to(device)
    if model.is_classical:
        unread = ["batch", "augment", "losses", "train", "validation"]
        recipe.refuse_unread(
            unread, ["model.networks", "model.start_from"], "a classical method takes no steps"
        )
    with run.locked():
        run.require_same("recipe", summary, flatten(asdict(Settings())))
        store = prepared(data, model.preprocessing, Path(settings.data.store).expanduser())
        simulated = settings.data.simulate is not None
        protocol = protocol_for(store.table, settings.data.protocol or ("all" if simulated else None))
        inputs = {
            "the fingerprint of the walks": store.fingerprint,
            "the fingerprint of the split": _digest(
                ascii(sorted(protocol.split(store.table).train)).encode()
            ),
            "the fingerprint of start_from": [_digest(to_bytes(parent)) for parent in parents],
        }
        run.require_same("data", inputs, {})
        run.record(summary, inputs, store.path, protocol.name)
        if run.model.exists():
            note(f"{run.folder} has finished already, so there is nothing to train.")
        else:
            networks = " + ".join(branch.backbone for branch in model.config.branches)
            note(f"Model: {networks} ({model.preprocessing}). Data: {store.path}. Device: {model.device}.")
            if process_count() > 1:
                note(f"This is the first of {process_count()} processes.")
            if model.is_classical:
                _fit_classical(model, store, protocol)
            else:
                with _memory_explained(model.device):
                    _learn(model, store, protocol, settings, run, earlier_push(parents))
            save(model, run.model)
            run.checkpoint.unlink(missing_ok=True)
        run.mark_latest()
    return run


def _fit_classical(model: Model, store: Store, protocol: Protocol) -> None:
    split = protocol.split(store.table)
    _note_split(protocol, split.train, [], split.test)
    walks = store.table.select(lambda walk: walk.subject in split.train).walks
    model.fit(store.clip(walk, model.needs_frames) for walk in track(walks, "Fitting", len(walks)))
    if model.state_dict():  # a method that learns nothing has met nobody
        _record_people(model, store, split.train)


def _learn(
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
    if validation and len(model.networks) > 1:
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
def _memory_explained(device: torch.device) -> Iterator[None]:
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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
