"""One run, from a recipe to its model file."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from gaitembed.console import note
from gaitembed.errors import GaitError
from gaitembed.evaluation import protocol_for
from gaitembed.hardware import pick_device
from gaitembed.models import Model, load, save, to_bytes
from gaitembed.training.learning import fit_classical, follow, learn, memory_explained
from gaitembed.training.processes import from_first, joined, leads, process_count
from gaitembed.training.recipe import Place, Recipe, find_recipe, flatten, is_about_learning, read_recipe
from gaitembed.training.runs import RUNS, Run
from gaitembed.training.separation import earlier_push
from gaitembed.training.settings import Settings
from gaitembed.training.sourcing import find_data, prepared
from gaitembed.training.starting import starting_model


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
            return follow(chosen)
        return from_first(
            train_with_parts(find_recipe(recipe), None if out is None else Path(out), overrides, [])
        )


def _train(recipe: Recipe, parents: Sequence[Model], run: Run, device: torch.device) -> Run:
    settings, summary = recipe.settings, flatten(recipe.summary())
    data = find_data(recipe)
    model = starting_model(recipe, parents).to(device)
    if model.is_classical:
        # A limit on the steps is met, so that `--set train.steps` suits every recipe.
        unread = ["batch", "augment", "losses", "validation"]
        unread += [f"train.{key}" for key in asdict(settings.train) if key != "steps"]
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
                fit_classical(model, store, protocol)
            else:
                with memory_explained(model.device):
                    learn(model, store, protocol, settings, run, earlier_push(parents))
            save(model, run.model)
            run.checkpoint.unlink(missing_ok=True)
        run.mark_latest()
    return run


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
