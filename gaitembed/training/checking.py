"""TOML values into dataclasses and constructors. Pydantic checks them, and this words its first finding."""

import difflib
import inspect
import json
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import is_dataclass
from typing import Any, Unpack, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from gaitembed.errors import GaitError

_STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "finite",
    "string_type": "text",
    "dict_type": "a table",
    "dataclass_type": "a table",
    "literal_error": "{expected}",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than_equal": "at most {le:g}",
}
_SHARES_OF_STEPS = ("train.drops", "train.warmup")
# What other toolkits call our keys, where the spelling is no guide.
_SYNONYMS = {
    "lr": "learning_rate",
    "solver": "optimizer",
    "total_iter": "steps",
    "milestones": "drops",
    "log_iter": "log_every",
    "save_iter": "keep_every",
    "dataset_root": "source",
    "dataset_partition": "protocol",
}


class WrongKey(GaitError):
    """A mistake at a recipe's dotted `key`, by which the file that set it can be named."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


def parse(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as the annotated type `kind`, or a `WrongKey`. `key` is its dotted name, for the message."""
    # In a list, because only then does the config reach a plain dataclass. As JSON, because strict mode
    # otherwise wants the dataclass itself in place of a table.
    adapter = TypeAdapter(list[kind], config=_STRICT)
    try:
        return adapter.validate_json(json.dumps([value], default=str))[0]
    except ValidationError as error:
        # A misspelt key comes first, since it is also the cause of a missing one.
        found = min(error.errors(), key=lambda found: found["type"] == "missing")
    path = [part for part in found["loc"] if isinstance(part, str)]
    name = ".".join(filter(None, [key, *path]))
    if found["type"] == "missing":
        raise WrongKey(f"{name} is missing. Add it.", name)
    if found["type"] == "unexpected_keyword_argument":
        keys = _keys_at(kind, path[:-1])
        meant = _SYNONYMS.get(path[-1], path[-1])
        deeper = [f"{each}.{meant}" for each in keys if meant in _keys_at(kind, [*path[:-1], each])]
        raise _unknown(path[-1], deeper or keys, name.removesuffix(path[-1]))
    expected = _EXPECTED.get(found["type"], "valid").format(**found.get("ctx", {}))
    message = f"{name} must be {expected}, not {found['input']!r:.60}."
    if name in _SHARES_OF_STEPS:
        message += " It is given in shares of the steps, so divide by train.steps: 20000 of 80000 is 0.25."
    raise WrongKey(message, name)


def _keys_at(kind: Any, path: Sequence[str]) -> list[str]:
    """The keys of the table that `path` leads to."""
    if not path:
        return list(get_type_hints(kind)) if is_dataclass(kind) else []
    inner = get_args(kind)[1] if get_origin(kind) is dict else get_type_hints(kind)[path[0]]
    optional = type(None) in get_args(inner)
    return _keys_at(get_args(inner)[0] if optional else inner, path[1:])


def parameters_of(build: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The named arguments of a function or class, with those that it hands on to its base classes."""
    found: dict[str, inspect.Parameter] = {}
    handed_on: Collection[str] | None = None  # None for any
    for layer in inspect.getmro(build) if inspect.isclass(build) else (build,):
        parameters = _signature(layer).parameters.values()
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        found = {each.name: each for each in named if handed_on is None or each.name in handed_on} | found
        if len(named) == len(parameters):
            break
        for each in parameters:
            if handed_on is None and each.kind is each.VAR_KEYWORD and get_origin(each.annotation) is Unpack:
                (table,) = get_args(each.annotation)
                handed_on = table.__required_keys__ | table.__optional_keys__
    return found


def _signature(build: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info < (3, 14):
        return inspect.signature(build)
    from annotationlib import Format

    # A plugin's annotations may name what it imports only for type checkers.
    return inspect.signature(build, annotation_format=Format.FORWARDREF)


def check_options(
    build: Callable[..., Any], options: dict[str, Any], key: str, beside: Collection[str] = ()
) -> None:
    """Each must be an argument of `build`, of its default's kind. `beside` are the table's other keys."""
    parameters = parameters_of(build)
    for name, value in options.items():
        if name not in parameters:
            raise _unknown(name, [*parameters, *beside], f"{key}.")
        kind = type(parameters[name].default)
        if kind in (bool, int, float):
            whole = parameters[name].annotation is int  # an unannotated `margin=1` takes 0.5 as well
            parse(float if kind is int and not whole else kind, value, f"{key}.{name}")


def suggestion(name: str, valid: Collection[str], prefix: str = "") -> str:
    name = _SYNONYMS[name] if _SYNONYMS.get(name) in valid else name
    nearest = difflib.get_close_matches(name, valid, n=1, cutoff=0)
    return f"The nearest valid one is {prefix}{nearest[0]}." if nearest else "Remove it."


def _unknown(name: str, valid: Collection[str], prefix: str) -> WrongKey:
    return WrongKey(f"unknown key {prefix}{name}. {suggestion(name, valid, prefix)}", prefix + name)
