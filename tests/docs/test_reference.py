"""The generated reference is current, and says all that a caller needs about each public name."""

import ast
import doctest
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import gaitembed


@pytest.fixture
def reference(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    return import_module("reference")


def entries(reference):
    return [(path, *reference.public(path)) for paths in reference.PUBLIC.values() for path in paths]


def lacks(found):
    """What a docstring leaves out. A dataclass needs only a description, and a method no example."""
    if not found.docstring:
        return ["a docstring"]
    if "dataclass" in found.labels:
        return []
    sections = {section.kind.value: section.value for section in found.docstring.parsed}
    function = found if found.is_function else found.members.get("__init__")
    missing = []
    if function:
        described = {each.name.lstrip("*") for each in sections.get("parameters", ())}
        taken = {each.name for each in function.parameters} - {"self", "cls"}
        missing += [f"the argument {name}" for name in sorted(taken ^ described)]
        if str(function.returns) != "None" and not {"returns", "yields"} & sections.keys():
            missing.append("its result")
        if "raise GaitError" in function.source and "raises" not in sections:
            missing.append("its errors")
    examples = doctest.DocTestParser().get_examples(found.docstring.value)
    for each in examples:
        ast.parse(each.source)
    return missing if examples or found.parent.is_class else [*missing, "an example"]


def test_the_pages_are_what_the_code_gives(reference):
    for file, text in reference.pages().items():
        assert file.read_text() == text, f"{file.name} is stale: run make docs"


def test_every_name_of_the_package_is_listed_and_every_listed_name_imports(reference):
    paths = [path for path, _, _ in entries(reference)]
    assert {*gaitembed.__all__, "open"} <= set(paths)
    for path in paths:
        module, _, name = f"gaitembed.{path}".rpartition(".")
        assert callable(resolve_name(f"{module}:{name}"))


def test_each_public_name_documents_its_arguments_result_errors_and_an_example(reference):
    gaps = {}
    for path, found, members in entries(reference):
        gaps[path] = lacks(found)
        gaps |= {f"{path}.{method.name}": lacks(method) for method in members if method.is_function}
    assert [f"{name} lacks {', '.join(missing)}" for name, missing in gaps.items() if missing] == []


def test_every_recipe_key_is_explained(reference):
    keys = {key: meaning for table in reference.recipe_keys().values() for key, (_, meaning) in table.items()}
    assert "train.steps" in keys
    assert [key for key, meaning in keys.items() if not meaning] == []
