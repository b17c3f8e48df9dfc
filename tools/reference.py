"""Writes docs/reference/ from the code: its docstrings, the commands' help, and the recipes' comments.

python tools/reference.py
"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, get_type_hints

import click
import griffe
from griffe2md import render_object_docs

from gaitembed.cli import main
from gaitembed.models import registry
from gaitembed.training.settings import Settings

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "reference"
NOTICE = "<!-- Written by `make docs` from the code. Edit the code, not this page. -->"

# By topic, as they are imported from gaitembed.
PUBLIC = {
    "Galleries": [
        "Gallery",
        "gallery.Added",
        "gallery.Result",
        "gallery.Match",
        "gallery.Query",
        "gallery.Audit",
    ],
    "Reading walks": [
        "open",
        "walks.table.Table",
        "walks.table.Walk",
        "walks.table.Recording",
        "walks.table.Track",
        "data.reader.read_clips",
        "walks.table.Clip",
        "walks.preprocessing.Preprocessing",
        "data.store.Store",
        "simulation.walk_masks",
    ],
    "Models": ["load", "Matcher", "Embedder", "models.saliency.attention_maps"],
    "Training": ["train", "training.runs.Run"],
    "Evaluating": [
        "evaluate",
        "evaluation.score",
        "evaluation.protocol_for",
        "evaluation.Evaluation",
        "evaluation.results.Cell",
        "evaluation.results.Diagnosis",
        "evaluation.results.Confusion",
    ],
    "Reports": ["report.write_search_report", "report.write_search_video", "report.write_evaluation_report"],
    "Extending": [
        "register_backbone",
        "register_loss",
        "register_model",
        "datasets.record.DataSet",
        "datasets.protocols.Protocol",
        "datasets.splits.numbered",
    ],
    "Errors": ["GaitError"],
}
# Members that only the package itself uses, although their names have no underscore.
INTERNAL = {
    "Table": "with_rows",
    "Recording": "of",
    "Track": "as_extra from_extra",
    "Clip": "from_frames",
    "Store": "__init__ require verify clip read_into prefetch",
    "Matcher": "stored_tensors adapted as_embedder describe_clips lacks_frames",
    "Embedder": "distances_to as_embedder describe_clips accept",
    "Run": "bundled own_stores source protocol started has_progress locked tidy is_stopped "
    "is_from_another_version has_old_loss_options recorded require_same record mark_latest",
    "DataSet": "layouts",
    "Protocol": "with_caveat split tasks roles submitted for_validation takes_first_walks",
}
_STYLE = {
    "summary": False,
    "members": False,
    "inherited_members": False,
    "show_docstring_attributes": False,
    "show_bases": False,
    "line_length": 1000,
}


@cache
def package() -> griffe.Module:
    options = {"returns_named_value": False, "returns_multiple_items": False, "warnings": False}
    return griffe.load("gaitembed", search_paths=[ROOT], docstring_parser="google", docstring_options=options)


def find(path: str) -> griffe.Object:
    found = package()[path]
    return found.final_target if found.is_alias else found


def public(path: str) -> tuple[griffe.Object, list[griffe.Object]]:
    """What a name of `PUBLIC` stands for, and its public members."""
    found = find(path)
    for name in INTERNAL.get(found.name, "").split():
        found.members.pop(name, None)
    return found, [member for name, member in found.members.items() if found.is_class and name[0] != "_"]


def _text(found: griffe.Object) -> str:
    """Its docstring's description, on one line."""
    return " ".join(found.docstring.parsed[0].value.split()) if found.docstring else ""


def _rendered(found: griffe.Object, heading: str) -> str:
    """griffe2md's Markdown, without the HTML and the links that suit only a built site."""
    text = render_object_docs(found, _STYLE)
    text = re.sub(r"\A#+ .*", heading, text)
    text = re.sub(r"\[\w+\[(\w+)\]\]\(#[\w.]+\[\1\]\)", r"\1", text)  # a type parameter
    text = re.sub(r"\[([^\[\]]+)\]\(#[\w.]+\)", r"\1", text)
    text = re.sub(r"</?code>", "`", text)
    text = re.sub(r"\*\*(\*+\w+)\*\*", r"**`\1`**", text)  # *args and **options
    example = r"<details.*\n<summary>(.*)</summary>\n\n((?s:.*?))\n\n</details>"
    text = re.sub(example, r"**\1:**\n\n```pycon\n\2\n```", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _attributes(owner: griffe.Object, members: list[griffe.Object]) -> Iterator[str]:
    """Each is described by its own docstring, or by its class's."""
    listed = [section.value for section in owner.docstring.parsed if section.kind.value == "attributes"]
    described = {each.name: each.description for each in chain(*listed)}
    for member in members:
        kind = f" (`{member.annotation}`)" if member.annotation else ""
        meaning = described.get(member.name, _text(member))
        yield f"- **{member.name}**{kind}" + (f" – {meaning}" if meaning else "")  # noqa: RUF001


def python() -> Iterator[str]:
    yield "# Python reference"
    yield "\n".join(
        f"- **{topic}:** " + ", ".join(f"[`{name}`](#{name.lower()})" for name in map(_last, paths))
        for topic, paths in PUBLIC.items()
    )
    for topic, paths in PUBLIC.items():
        yield f"## {topic}"
        for path in paths:
            (found, members), name = public(path), _last(path)
            text = _rendered(found, f"### {name}\n\n`gaitembed.{path}`")
            yield text.replace(f"```python\n{found.name}(", f"```python\n{name}(")
            if attributes := [member for member in members if member.is_attribute]:
                yield "**Attributes:**\n\n" + "\n".join(_attributes(found, attributes))
            yield from (_rendered(each, f"#### {name}.{each.name}") for each in members if each.is_function)


def _last(path: str) -> str:
    return path.rpartition(".")[2]


def commands() -> Iterator[str]:
    yield "# Command reference"
    yield "Results go to stdout, and notes and progress to stderr. A mistake gives a non-zero exit status."
    top = click.Context(
        main, None, "gaitembed", terminal_width=110, max_content_width=110, **main.context_settings
    )
    for name in main.list_commands(top):
        command = main.get_command(top, name)
        yield f"## {name}"
        yield f"```text\n{command.get_help(click.Context(command, top, name))}\n```"


def _table(header: list[str], rows: list[list[str]]) -> str:
    first, *rest = (
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]
    )
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def _toml(value: Any) -> str:
    if not isinstance(value, bool | int | float | str):
        return ""
    return f"`{str(value).lower()}`" if isinstance(value, bool) else f"`{value}`"


def _source_of(defined: Any) -> griffe.Object:
    return find(f"{defined.__module__}.{defined.__qualname__}".removeprefix("gaitembed."))


def recipe_keys() -> dict[str, dict[str, tuple[Any, str]]]:
    """For each table of a recipe, its keys with their defaults and meanings."""
    return {
        name: {f"{name}.{key.name}": (key.default, _text(_source_of(kind)[key.name])) for key in fields(kind)}
        for name, kind in get_type_hints(Settings).items()
        if is_dataclass(kind)
    }


def recipes() -> Iterator[str]:
    yield "# Recipe reference"
    yield "[Training](../training.md) explains how recipes are written, and how to choose their losses."
    yield "## Keys"
    for name, keys in recipe_keys().items():
        yield f"### {name}"
        yield _text(_source_of(get_type_hints(Settings)[name]))
        rows = [[f"`{key}`", _toml(default), meaning] for key, (default, meaning) in keys.items()]
        yield _table(["Key", "Default", "Meaning"], rows)
    yield "## Shipped recipes"
    rows = []
    for file in sorted((ROOT / "recipes").rglob("*.toml"), key=lambda file: (len(file.parts), file)):
        name = file.relative_to(ROOT / "recipes").with_suffix("").as_posix()
        comment = takewhile(lambda line: line.startswith("#"), file.read_text().splitlines())
        if (about := " ".join(line.lstrip("# ") for line in comment)) and not name.startswith("parts/"):
            rows.append([f"[`{name}`](../../recipes/{name}.toml)", about])
    yield _table(["Recipe", "What it trains"], rows)


def methods() -> Iterator[str]:
    yield "# Method reference"
    yield (
        "These are the names that a recipe takes under `model.networks`, with their options. "
        "[Methods](../methods.md) says how to run them. Sizes are this project's choice, unless they are "
        "said to be the source's."
    )
    for name, backbone in registry._BACKBONES.items():
        if name == "plain_gei":  # the name of `gei` inside model files
            continue
        yield f"## {name}"
        yield _source_of(backbone.build).docstring.value
        options = [
            f"`{option.name}`" + (f" (default {_toml(option.default)})" if _toml(option.default) else "")
            for option in inspect.signature(backbone.build).parameters.values()
            if option.name not in ("height", "channels", "window")  # the model supplies these
        ]
        if backbone.ready:
            yield f"It learns nothing, so `--model {name}` works."
        if options:
            yield f"Options: {', '.join(options)}."


def pages() -> dict[Path, str]:
    return {
        FOLDER / f"{page.__name__}.md": "\n\n".join(filter(None, [NOTICE, *page()])) + "\n"
        for page in (commands, python, recipes, methods)
    }


if __name__ == "__main__":
    for file, text in pages().items():
        file.write_text(text)
