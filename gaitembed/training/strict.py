"""TOML values into dataclasses and constructors, refusing whatever they do not declare."""

import difflib
import inspect
import math
from collections.abc import Callable, Collection
from dataclasses import MISSING, dataclass, fields, is_dataclass
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from gaitembed.errors import GaitError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Range:
    """Inclusive bounds, for `Annotated`."""

    low: float
    high: float = math.inf

    def __str__(self) -> str:
        return f"at least {self.low:g}" if self.high == math.inf else f"from {self.low:g} to {self.high:g}"


def parse(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as the annotated type `kind`. `key` is its dotted name, for errors."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin in (Union, UnionType):  # `X | None`: TOML has no null, so a stated value is an X
        return parse(arguments[0], value, key)
    if origin is Annotated:
        number, bounds = parse(arguments[0], value, key), arguments[1]
        _require(bounds.low <= number <= bounds.high, key, str(bounds), value)
        return number
    if origin is Literal:
        _require(value in arguments, key, " or ".join(map(repr, arguments)), value)
        return value
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(parse(arguments[0], item, key) for item in items)
    if origin is dict or is_dataclass(kind):
        _require(isinstance(value, dict), key, "a table", value)
        if origin is dict:
            return {name: parse(arguments[1], item, f"{key}.{name}") for name, item in value.items()}
        return _parse_dataclass(kind, value, f"{key}." if key else "")
    _require(type(value) is kind or (kind is float and type(value) is int), key, _KINDS[kind], value)
    _require(kind is not float or math.isfinite(value), key, "finite", value)
    return kind(value)


def _parse_dataclass(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    """A field named `options` takes the keys that no other field does."""
    hints = get_type_hints(kind, include_extras=True)
    values: dict[str, Any] = {"options": {}} if hints.pop("options", None) else {}
    for name, value in table.items():
        if name in hints:
            values[name] = parse(hints[name], value, prefix + name)
        elif "options" in values:
            values["options"][name] = value
        else:
            raise unknown("key", name, hints, prefix)
    for declared in fields(kind):
        if declared.name not in values and declared.default is declared.default_factory is MISSING:
            raise GaitError(f"{prefix}{declared.name} is missing. Add it to the recipe.")
    return kind(**values)


def parameters_of(build: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The named arguments of a function or class, with those that it hands on to its base classes."""
    found: dict[str, inspect.Parameter] = {}
    for layer in inspect.getmro(build) if inspect.isclass(build) else (build,):
        parameters = inspect.signature(layer).parameters.values()
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        found = {each.name: each for each in named} | found
        if len(named) == len(parameters):
            break
    return found


def check_options(
    build: Callable[..., Any], options: dict[str, Any], key: str, beside: Collection[str] = ()
) -> None:
    """Each must be an argument of `build`, of its default's kind. `beside` are the table's other keys."""
    parameters = parameters_of(build)
    for name, value in options.items():
        if name not in parameters:
            raise unknown("key", name, [*parameters, *beside], f"{key}.")
        kind = type(parameters[name].default)
        if kind in (bool, int, float):
            whole = parameters[name].annotation is int  # an unannotated `margin=1` takes 0.5 as well
            parse(float if kind is int and not whole else kind, value, f"{key}.{name}")


def unknown(what: str, name: str, valid: Collection[str], prefix: str = "") -> GaitError:
    nearest = difflib.get_close_matches(name, valid, n=1, cutoff=0)
    hint = f"The nearest valid one is {prefix}{nearest[0]}." if nearest else "Remove it."
    return GaitError(f"unknown {what} {prefix}{name}. {hint}")


def _require(holds: bool, key: str, expected: str, value: Any) -> None:
    if not holds:
        raise GaitError(f"{key} must be {expected}, not {value!r}.")
