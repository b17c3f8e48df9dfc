"""Finding a recipe, and layering what it extends, what it says and what the command line sets."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from gaitembed.errors import GaitError, about
from gaitembed.training.checking import WrongKey, parse
from gaitembed.training.settings import DEFAULT_LOSSES, Settings, Several

type Layer = dict[str, Any]
type Place = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent.parent
SHIPPED = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"
# These say where and how fast, not what is learnt, so a run may resume with others.
_INCIDENTAL = {
    "data": ("source", "segmenter", "store", "apply_at", "synth_layout"),
    "train": ("compile", "sync_batch_norm", "log_every", "checkpoint_seconds", "keep_every", "tensorboard"),
}
_LEARNING = ("batch", "augment", "losses", "train", "validation.every")
# Far beyond any real recipe. They bound the time and memory that reading one can take.
_LARGEST_FILE, _MOST_DOTS_IN_A_LINE, _DEEPEST, _MOST_FILES = 2**17, 500, 10, 50


class Origin(NamedTuple):
    """Where a key was written. A later layer overrides an earlier one."""

    layer: int
    name: str
    """A recipe's path, or the option of the command line."""


@dataclass(frozen=True)
class Recipe:
    path: Path
    settings: Settings
    stated: dict[str, Origin]
    """Each dotted key that was written, and the last place that wrote it."""

    @property
    def name(self) -> str:
        return self.path.stem

    def refuse_unread(self, keys: Sequence[str], causes: Sequence[str], because: str) -> None:
        """`causes` leave `keys` without effect. That is a mistake, unless a later layer set the cause."""
        since = max((origin.layer for key, origin in self.stated.items() if _under(key, causes)), default=0)
        for key, origin in self.stated.items():
            if origin.layer >= since and _under(key, keys) and not _under(key, causes):
                raise GaitError(f"{origin.name}: {key} has no effect, because {because}. Remove it.")

    def summary(self) -> dict[str, Any]:
        """What decides the result. It goes into the model file, so it holds no path of this machine."""
        summary = asdict(self.settings)
        for section, keys in _INCIDENTAL.items():
            for key in keys:
                del summary[section][key]
        summary["model"]["start_from"] = [Path(start).name for start in self.settings.model.start_from]
        if self.settings.data.protocol:
            summary["data"]["protocol"] = self.settings.data.protocol.partition(":")[0]  # less its ID lists
        return summary

    def as_begun(self, summary: dict[str, Any]) -> "Recipe":
        """With the schedule of a run's flat `summary`, wherever the user has not stated another.

        A new version may change a shipped recipe, and a run that an earlier one began must still resume.
        """
        settings = self.settings
        own = {key for key, origin in self.stated.items() if not Path(origin.name).is_relative_to(SHIPPED)}
        for section in ("batch", "augment", "train", "validation"):
            now = getattr(settings, section)
            begun = {
                key: summary.get(f"{section}.{key}", default)
                for key, default in asdict(type(now)()).items()
                if f"{section}.{key}" not in own and key not in _INCIDENTAL.get(section, ())
            }
            settings = replace(settings, **{section: parse(type(now), asdict(now) | begun, section)})
        return replace(self, settings=settings)


def read_recipe(name: Place, overrides: Sequence[str] = (), data: Place | None = None) -> Recipe:
    """`overrides` are `key=value`. `data` replaces the recipe's source or simulated people."""
    path = find_recipe(name)
    written = [
        *_files(path, []),
        ("--set", reduce(_merge, map(_override, overrides), {})),
    ]
    if data is not None:
        written.append(("--data", {"data": {"source": os.fspath(data)}}))
    merged = reduce(_merge, (layer for _, layer in written), {"losses": DEFAULT_LOSSES})
    stated = {
        key: Origin(index, origin)
        for index, (origin, layer) in enumerate(written)
        for key, value in flatten(layer).items()
        # What a later layer removed is no longer stated, but the removal is: it can leave other keys unread.
        if value is False or _holds(merged, key)
    }
    with naming_origins(stated):
        settings = settings_of(_one_source(merged, stated))
    recipe = Recipe(path, settings, stated)
    if settings.data.simulate:
        unread = ["data.source", "data.segmenter", "data.apply_at", "data.synth_layout"]
        recipe.refuse_unread(unread, ["data.simulate"], "data.simulate gives the people")
    if settings.model.start_from:
        recipe.refuse_unread(["model.networks"], ["model.start_from"], "model.start_from gives the networks")
    if settings.batch.frames == "unordered":
        unread = ["batch.skip", "augment.short_stretch", "augment.half_rate"]
        recipe.refuse_unread(unread, ["batch.frames"], "the frames are unordered")
    if not settings.augment.rotate:
        recipe.refuse_unread(["augment.rotate_share"], ["augment.rotate"], "augment.rotate is 0")
    if not settings.validation.share:
        recipe.refuse_unread(["validation"], ["validation.share"], "validation.share is 0")
    if not settings.train.steps:
        recipe.refuse_unread(_LEARNING, ["train.steps"], "train.steps is 0")
    return recipe


@contextmanager
def naming_origins(stated: dict[str, Origin]) -> Iterator[None]:
    """Names the file or option that set a wrong key. For a missing key, it is the one that set its table."""
    try:
        yield
    except WrongKey as error:
        names = set(error.key.split("."))
        _, origin = max((len(names.intersection(key.split("."))), stated[key]) for key in stated)
        raise GaitError(f"{origin.name}: {error}") from error


def find_recipe(name: Place, beside: Path = Path()) -> Path:
    """A file, or else a shipped recipe: `x`, `x.toml` or `recipes/x.toml`."""
    path = Path(name)
    if path.suffix.lower() in (".yaml", ".yml"):
        raise GaitError(
            f"{beside / path} is YAML, and a recipe is TOML. To rewrite an OpenGait config, use the table of "
            'keys in docs/opengait.md, under "Your config as a recipe".'
        )
    shipped = SHIPPED / (path.relative_to("recipes") if path.is_relative_to("recipes") else path)
    for candidate in (beside / path, shipped, Path(f"{shipped}.toml")):
        if candidate.is_file():
            return candidate
    files = (file.relative_to(SHIPPED).with_suffix("") for file in SHIPPED.rglob("*.toml"))
    names = sorted(file.as_posix() for file in files if file.parts[0] != "parts")
    alike = [each for each in names if Path(each).name == path.stem.lower()]
    choice = f"the shipped {' or '.join(alike)}" if alike else f"one of these names: {', '.join(names)}"
    raise GaitError(f"no recipe at {beside / path}. Give a TOML file, or {choice}.")


def is_about_learning(override: str) -> bool:
    """Does this `key=value` matter only to a recipe that takes steps?"""
    return _under(override.partition("=")[0].strip(), _LEARNING)


def flatten(table: Layer, prefix: str = "") -> Layer:
    """Values by dotted key."""
    flat: Layer = {}
    for key, value in table.items():
        nested = isinstance(value, dict) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _files(path: Path, opened: list[Path], extending: tuple[Path, ...] = ()) -> Iterator[tuple[str, Layer]]:
    """What the recipe extends, and then the recipe itself. `opened` gathers every file that is read."""
    if path.resolve() in extending:
        raise GaitError(f"{path} extends itself, directly or through other recipes. Remove one `extends`.")
    opened.append(path)
    if len(opened) > _MOST_FILES:
        raise GaitError(f"{opened[0]} extends more than {_MOST_FILES} files, the limit. Merge some of them.")
    if path.stat().st_size > _LARGEST_FILE:
        raise GaitError(
            f"{path} is over {_LARGEST_FILE // 1024} KiB, the limit for a recipe. Check the path."
        )
    try:
        table = _read_toml(path.read_text(encoding="utf-8-sig"), str(path))
    except ValueError as error:
        raise GaitError(
            f"{path} is not valid TOML in UTF-8: {error}. Correct it, and save it as UTF-8."
        ) from error
    with about(path):
        bases = [
            find_recipe(base, path.parent)
            for base in parse(Several[str], table.pop("extends", []), "extends")
        ]
    for base in bases:
        yield from _files(base, opened, (*extending, path.resolve()))
    yield str(path), table


def _read_toml(text: str, origin: str) -> Layer:
    def fits(value: Any, levels: int) -> bool:
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return levels >= 0 and all(fits(each, levels - 1) for each in inner)

    # The parser's memory grows with the square of a dotted key's length.
    if all(line.count(".") <= _MOST_DOTS_IN_A_LINE for line in text.split("\n")):
        with suppress(RecursionError):
            if fits(table := tomllib.loads(text), _DEEPEST):
                return table
    raise GaitError(
        f"{origin} nests tables or lists more than {_DEEPEST} deep. No key needs that, so flatten them."
    )


def _override(setting: str) -> Layer:
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not (key and equals):
        raise GaitError(f"--set takes key=value, as in train.steps=20, not {setting!r}.")
    try:
        value = _read_toml(f"value = {text}", "--set")["value"]
    except ValueError:
        value = text  # the shell has eaten the quotes
    for name in reversed(key.split(".", _DEEPEST)):
        value = {name: value}
    return value


def _merge(base: Layer, layer: Layer) -> Layer:
    """Tables merge key by key, and `false` in place of a table removes it."""
    merged = dict(base)
    for key, value in layer.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _merge(base[key], value)
        elif isinstance(base.get(key), dict) and value is False:
            del merged[key]
        else:
            merged[key] = value
    return merged


def _one_source(merged: Layer, stated: dict[str, Origin]) -> Layer:
    """A source given later replaces simulated people."""
    simulated = [origin for key, origin in stated.items() if _under(key, ["data.simulate"])]
    if simulated and "data.source" in stated and stated["data.source"] > max(simulated):
        return merged | {"data": {key: value for key, value in merged["data"].items() if key != "simulate"}}
    return merged


def settings_of(merged: Layer) -> Settings:
    """The arguments of a loss or a miner are written among our own keys, and go under `options`."""

    def apart(table: Any, own: Sequence[str]) -> Any:
        if not isinstance(table, dict):
            return table
        ours = {
            key: apart(table[key], ["name"]) if key == "miner" else table[key] for key in own if key in table
        }
        return ours | {"options": {key: value for key, value in table.items() if key not in own}}

    if isinstance(losses := merged.get("losses"), dict):
        merged = merged | {
            "losses": {name: apart(loss, ["weight", "miner"]) for name, loss in losses.items()}
        }
    return parse(Settings, merged)


def _holds(merged: Layer, key: str) -> bool:
    return any(_under(kept, [key]) for kept in flatten(merged))


def _under(key: str, tables: Sequence[str]) -> bool:
    return any(key == table or key.startswith(f"{table}.") for table in tables)
