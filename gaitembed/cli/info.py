"""`gaitembed info`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from gaitembed.cli.options import json_option, plugin_option
from gaitembed.wording import printable

_NAMES_SHOWN = 16
_PARTIAL = "whether it holds energy images alone, although its model also reads frames"


@click.command("info")
@click.argument("path", type=click.Path(path_type=Path))
@json_option
@plugin_option
def command(path: Path, as_json: bool) -> None:
    """Describe a source, a store, a model, a run or a gallery."""
    facts = _describe(path, as_json)
    if as_json:
        click.echo(json.dumps(facts))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        if name != "recipe" and value not in (None, [], {}):
            click.echo(f"{name.replace('_', ' '):{width}}  {_text(value)}")


def _describe(path: Path, as_json: bool) -> dict[str, Any]:
    from gaitembed.database import is_gallery
    from gaitembed.training.runs import Run

    if is_gallery(path):
        from gaitembed.gallery import Gallery

        with Gallery(path) as gallery:
            facts = {"kind": "gallery"} | gallery.info()
            if as_json:
                return facts
            return facts | {"partial": f"{_text(facts['partial'])} ({_PARTIAL})", "names": gallery.subjects}
    run = Run(path)
    if path.suffix == ".safetensors" or run.model.is_file():
        return _model(path)
    if run.started:
        return {"kind": "unfinished run", "path": str(path), "checkpoint": run.checkpoint.exists()}
    return _source(path)


def _model(path: Path) -> dict[str, Any]:
    from gaitembed.models import load

    model = load(path, "cpu")
    config = model.config
    return {
        "kind": "model",
        "path": model.name,
        "identity": model.identity,
        "networks": [branch.backbone for branch in config.branches],
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "preprocessing": asdict(config.preprocessing),
        "window": config.window,
        "mirror": config.mirror,
        "template": config.template if "template" in model.settings else None,
        "distance": "Euclidean" if model.euclidean else "its own",
        "trained_on": [{"layout": p.layout, "subjects": len(p.subjects)} for p in config.trained_on],
        "recipe": config.recipe,
    }


def _source(path: Path) -> dict[str, Any]:
    from gaitembed.data.sources import open_source
    from gaitembed.data.store import store_of
    from gaitembed.listing import natural
    from gaitembed.walks.table import Embedding

    table = open_source(path)
    store, present, split = store_of(table), set(table.subjects), table.split
    vectors = first if isinstance(first := table.rows[0].content, Embedding) else None
    facts: dict[str, Any] = {
        "kind": "store" if store else "vectors" if vectors else "source",
        "path": str(table.root),
        "layout": table.layout,
        "simulated": table.simulated,
        "subjects": len(present),
        "sequences": len(table.rows),
        "views": sorted({row.view for row in table.rows} - {""}, key=natural),
        "columns": sorted({column for row in table.rows for column in row.extra}),
        "train_subjects": len(split.train & present) if split else None,
        "test_subjects": len(split.test & present) if split else None,
        "segmenter": table.segmenter or None,
    }
    if table.preprocessing:
        facts["preprocessing"] = asdict(table.preprocessing)
    if store:
        facts |= {"frames": int(store.lengths.sum()), "fingerprint": store.fingerprint}
    if vectors:
        facts |= {"dimensions": len(vectors.vector), "model": vectors.model}
    return facts


def _text(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case dict():
            return ", ".join(f"{name.replace('_', ' ')} {_text(inner)}" for name, inner in value.items())
        case list():
            more = [f"and {len(value) - _NAMES_SHOWN:,} more"] if len(value) > _NAMES_SHOWN else []
            return ", ".join([*map(_text, value[:_NAMES_SHOWN]), *more])
    return printable(str(value))
