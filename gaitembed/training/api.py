"""`train`: from a recipe to a finished run."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from gaitembed.console import note, track
from gaitembed.data.sources import Source, open_source
from gaitembed.data.store import Store
from gaitembed.datasets import Protocol, protocol_for
from gaitembed.errors import GaitError
from gaitembed.evaluation.calibration import after_whitening
from gaitembed.files import write_file
from gaitembed.hardware import pick_device
from gaitembed.models import Fusion, Matcher, NetworkMatcher, build, save
from gaitembed.models.config import People
from gaitembed.models.file import model_path
from gaitembed.training.loop import Job, fit
from gaitembed.training.losses import library_losses
from gaitembed.training.migrations import migrate_options
from gaitembed.training.monitor import Callback, require_tensorboard
from gaitembed.training.processes import from_first, joined, leads, process_count
from gaitembed.training.readout import fit_readout, require_readable
from gaitembed.training.recipe import (
    Place,
    Recipe,
    find_recipe,
    flatten,
    is_about_learning,
    naming_origins,
    read_recipe,
)
from gaitembed.training.runs import RUNS, Run, sparing
from gaitembed.training.settings import Settings, ValidationSettings
from gaitembed.training.setup_data import assign_roles, find_data, prepared, simulated
from gaitembed.training.setup_model import STARTS, merge_people, open_parents, starting_model
from gaitembed.training.validation import Validation
from gaitembed.training.whitening import whiten
from gaitembed.walks.table import Table, fingerprint_of

_MOST_NESTED_RECIPES = 8


@dataclass(frozen=True)
class _Request:
    """What a recipe shares with the recipes that it starts from."""

    source: Place | None
    given: Table | None
    """Walks from Python, where the data is no path."""
    device: torch.device
    callback: Callback | None


def train(
    recipe: Place,
    data: Source | None = None,
    out: Place | None = None,
    overrides: str | Sequence[str] = (),
    device: str | torch.device | None = None,
    *,
    segmenter: str | None = None,
    callback: Callback | None = None,
) -> Run:
    """Trains a recipe, or resumes it.

    Args:
        recipe: A TOML file, or the name of a shipped recipe such as "finetune".
        data: Walks with subjects, in place of the recipe's: whatever `gaitembed.open` takes, except vectors.
        out: The run's folder. Default: runs/<the recipe's name>.
        overrides: Changes to the recipe, each `key=value`, as for `--set`.
        device: "cpu", "cuda" or "cuda:N". Default: CUDA when present.
        segmenter: How people are found in video, "neural" or "background".
        callback: Called with each line of the metrics log as a dict of numbers, as `wandb.log` takes it.

    Returns:
        The finished run. Its `model` is the path of the model file.

    Raises:
        GaitError: The recipe or the data cannot be used, the folder holds another run, or the loss is NaN.
        KeyboardInterrupt: After Ctrl-C or `kill`, once the step is saved. The same call resumes.

    Example:
        >>> run = gaitembed.train("finetune", "people/", overrides=["train.steps=100"], callback=print)
        >>> model = gaitembed.load(run.model)
    """
    with joined(pick_device(device)) as chosen, _memory_explained(chosen):
        if leads():
            if data is None or isinstance(data, str | os.PathLike):
                request = _Request(data, None, chosen, callback)
            else:
                given = open_source(data)
                request = _Request(given.root, given, chosen, callback)
            overrides = [overrides] if isinstance(overrides, str) else [*overrides]
            overrides += [f"data.segmenter={segmenter}"] if segmenter else []
            folder = None if out is None else Path(out)
            return from_first(_train_with_parts(find_recipe(recipe), overrides, folder, request, []))
        while isinstance(message := from_first(), Job):  # until the first process sends the finished run
            model = build(message.config).to(chosen)
            assert isinstance(model, NetworkMatcher)
            fit(model, message)
        return message


def _train_with_parts(
    path: Path, overrides: Sequence[str], folder: Path | None, request: _Request, within: list[Path]
) -> Run:
    """Trains any recipes in `model.start_from`, and then this one. `within` are those that wait for it."""
    if path.resolve() in within:
        raise GaitError(f"{path} starts from itself. Remove it from model.start_from.")
    if len(within) > _MOST_NESTED_RECIPES:
        raise GaitError(
            f"{within[0]} nests more than {_MOST_NESTED_RECIPES} recipes. Train the inner ones first."
        )
    # A recipe that joins others takes no steps itself, so overrides such as train.steps go to them alone.
    recipe = read_recipe(path, [each for each in overrides if not is_about_learning(each)], request.source)
    starts = list(recipe.settings.model.start_from)
    if recipe.settings.train.steps or not any(start.endswith(".toml") for start in starts):
        recipe = read_recipe(path, overrides, request.source)
    shared = [each for each in overrides if not each.startswith("model.")]
    for place, start in enumerate(starts):
        if start.endswith(".toml"):
            part = find_recipe(start, path.parent)
            inner = folder and folder / part.stem
            trained = _train_with_parts(part, shared, inner, request, [*within, path.resolve()])
            starts[place] = str(trained.model)
    run = Run(folder or RUNS / recipe.name)
    with naming_origins(recipe.stated), sparing(recipe.settings.model.start_from, run.folder):
        return _train(recipe, starts, run, request)


def _train(recipe: Recipe, starts: Sequence[str], run: Run, request: _Request) -> Run:
    if run.is_stopped and run.is_from_another_version:
        recipe = recipe.as_begun(run.recorded("recipe"))
    recorded = None
    if run.has_old_loss_options:
        recipe, recorded = migrate_options(recipe, run.recorded("recipe"), library_losses())
    settings, summary = recipe.settings, flatten(recipe.summary())
    if settings.train.tensorboard:
        require_tensorboard()
    data = find_data(recipe, request.given)
    parents = open_parents(starts, run)
    model = starting_model(recipe, parents).to(request.device)

    with run.locked():
        run.require_same("recipe", summary, flatten(asdict(Settings())), recorded)
        if isinstance(data, Table):
            private = run.own_stores if parents else None
            store = prepared(data, bool(request.given), model.preprocessing, settings.data, private)
        else:
            stores = Path(settings.data.store).expanduser()
            store = simulated(data, model.preprocessing, stores, pictures="pictures" in model.extras)
        source: Path | None = store.path
        if isinstance(data, Table) and store.path.parent == run.own_stores.absolute():
            # This store is deleted at the end, and any templates go with it.
            source = None if request.given else data.root
            settings = replace(settings, data=replace(settings.data, store=str(run.own_stores)))
        default = "all" if settings.data.simulate else None
        protocol = protocol_for(store.table, settings.data.protocol or default)
        training_half = sorted(protocol.split(store.table).train)
        inputs = {
            "the fingerprint of the walks": store.fingerprint,
            "the fingerprint of the split": hashlib.sha256(ascii(training_half).encode()).hexdigest()[:16],
            STARTS: [parent.file_digest for parent in parents],
        }
        run.require_same("data", inputs, {})
        run.record(summary, inputs, source, protocol.name)

        if run.model.exists():
            note(f"{run.folder} has finished already, so there is nothing to train.")
        else:
            networks = " + ".join(branch.backbone for branch in model.config.branches)
            shown = source or "as given"
            note(f"Model: {networks} ({model.preprocessing}). Data: {shown}. Device: {model.device}.")
            if process_count() > 1:
                note(f"This is the first of {process_count()} processes.")
            if "bundled" in starts and not run.is_stopped:
                write_file(run.bundled, model_path("bundled").read_bytes())
            store.verify(promptly=True)
            if model.learning == "fit":
                _fit_in_one_pass(model, store, protocol)
            elif model.learning == "steps" and isinstance(model, NetworkMatcher):
                _fit_networks(model, len(parents), store, protocol, settings, run, request.callback)
            save(model, run.model)
        run.tidy()
        run.mark_latest()
    return run


def _fit_in_one_pass(model: Matcher, store: Store, protocol: Protocol) -> None:
    people = assign_roles(store, protocol, ValidationSettings(share=0)).training
    walks = store.table.select(lambda walk: walk.subject in people).walks
    model.fit(store.clip(walk, model.needs_frames) for walk in track(walks, "Fitting", len(walks)))
    _record_people(model, store, people)


def _fit_networks(
    model: NetworkMatcher,
    parents: int,
    store: Store,
    protocol: Protocol,
    settings: Settings,
    run: Run,
    callback: Callback | None,
) -> None:
    train = settings.train
    roles = assign_roles(store, protocol, settings.validation, learns=bool(train.steps or train.readout))
    rows = [*roles.training.values()]
    validation = Validation(store, [*roles.validation.values()], protocol) if roles.validation else None
    if train.readout:  # before the steps, which a refusal would waste
        require_readable(model, rows, train.readout)
    if rows:
        _record_people(model, store, roles.training | roles.validation)
    if train.steps:
        fit(model, Job(model.config, store, rows, settings, run), validation, callback)
    if train.readout:
        fit_readout(model, store, rows, settings)
    if rows and train.whiten and isinstance(model, Fusion):
        whiten(model, store, rows)
        model.config = replace(model.config, calibration=after_whitening(model.config.calibration))
    if not validation or not (rows or parents > 1):  # a copy of one model stays as it is
        return
    if isinstance(model, Fusion) and len(model.networks) > 1 and not settings.model.weights:
        _record_people(model, store, roles.validation)
        rank1 = validation.choose_weights(model)
        weights = ", ".join(f"{branch.backbone} {branch.weight:.2f}" for branch in model.config.branches)
        note(f"Fusing with weights {weights}, for validation rank-1 {rank1:.1f}.")
    if calibration := validation.calibration(model):
        model.config = replace(model.config, calibration=calibration)


def _record_people(model: Matcher, store: Store, people: dict[str, np.ndarray]) -> None:
    """By name, and by their walks' content. The simulator's own people are never tested on."""
    fingerprints = []
    for row in [] if store.table.layout == "simulated" else chain.from_iterable(people.values()):
        walk = store.table.walks[row]
        fingerprints.append(fingerprint_of(store.energy[row]))
        if walk.track and walk.source_fingerprint:  # another segmenter finds other masks in its video
            fingerprints.append(walk.source_fingerprint)
    seen = People(store.table.layout, tuple(people), tuple(each[:16] for each in fingerprints))
    model.config = replace(model.config, trained_on=merge_people([*model.config.trained_on, seen]))


@contextmanager
def _memory_explained(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise GaitError(
            f"{device} ran out of memory. Stop other programs on it, or lower batch.people or batch.walks."
        ) from error
