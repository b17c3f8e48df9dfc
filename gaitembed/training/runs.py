"""A run's folder, and which run finished last. Imports no torch, so bare `index` and `search` can ask."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gaitembed.errors import GaitError
from gaitembed.files import write_file

RUNS = Path("runs")
_FINISHED = RUNS / ".finished"
_LOCK = ".lock"
_RECORD = "run.json"
_FORMAT = 2  # of the record. The first had no number, and the options of pytorch-metric-learning 2.
_OTHER = {"recipe": "another recipe", "data": "other data"}
_ELSEWHERE = "Give another folder with --out, or delete this one to start again."


class _Taken(GaitError):
    """The folder cannot take this training."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {_ELSEWHERE}{advice}")
        self.cause = cause


@contextmanager
def sparing(starts: Sequence[str], folder: Path) -> Iterator[None]:
    """A refusal does not advise deleting a folder that holds a model of `model.start_from`."""
    try:
        yield
    except _Taken as error:
        for start in starts:
            is_model = start != "bundled" and not start.endswith(".toml")
            if is_model and Path(start).expanduser().resolve().is_relative_to(folder.resolve()):
                raise GaitError(
                    f"{error.cause} The recipe starts from {start}, so keep it, and give the new run another "
                    f"folder, as in --out {shlex.quote(f'{folder}-2')}."
                ) from error
        raise


@dataclass(frozen=True)
class Run:
    """The folder of one training, and the files in it. `gaitembed.train` returns one.

    Example:
        >>> run = gaitembed.train("finetune", "people/")
        >>> model, log = gaitembed.load(run.model), run.metrics.read_text()
    """

    folder: Path
    """`runs/<the recipe's name>`, or what `out` named."""

    @property
    def model(self) -> Path:
        """The model file, which exists once the run has finished."""
        return self.folder / "model.safetensors"

    @property
    def checkpoint(self) -> Path:
        """The state from which a stopped run resumes."""
        return self.folder / "checkpoint.safetensors"

    @property
    def metrics(self) -> Path:
        """The log of losses and times, with a JSON object on each line."""
        return self.folder / "metrics.jsonl"

    @property
    def last_good(self) -> Path:
        """The last checkpoint as a model file, written if the loss turns NaN."""
        return self.folder / "last_good.safetensors"

    def model_at(self, step: int) -> Path:
        """Finds a model that `train.keep_every` kept on the way.

        Args:
            step: A multiple of `train.keep_every`.

        Returns:
            The path of its file.
        """
        return self.folder / f"step-{step:07d}.safetensors"

    @property
    def tensorboard(self) -> Path:
        """The folder that `train.tensorboard` writes."""
        return self.folder / "tensorboard"

    @property
    def bundled(self) -> Path:
        """An unfinished run's copy of the bundled model that it starts from, which an upgrade may replace."""
        return self.folder / ".bundled.safetensors"

    @property
    def own_stores(self) -> Path:
        """Where fine-tuning keeps its people's frames until it has finished."""
        return self.folder / ".stores"

    @property
    def source(self) -> Path:
        """What it trained from, test people included: the store, or the original files if that is gone."""
        if (source := self._record()["source"]) is None:
            raise GaitError(
                f"the run in {self.folder} did not keep the walks that Python gave it. Name a source, as in "
                f"`gaitembed index people/ --out office.gallery --model {self.folder}`."
            )
        return Path(source)

    @property
    def protocol(self) -> str:
        """The name of the protocol that chose its training people."""
        return self._record()["protocol"]

    @property
    def started(self) -> bool:
        return (self.folder / _RECORD).is_file()

    @property
    def has_progress(self) -> bool:
        """Until it has, the folder holds no training to protect, and a corrected recipe may take it."""
        return self.started and (self.checkpoint.exists() or self.model.exists())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Takes the folder for one training. The system frees the lock however the process ends."""
        if not self.started and any(path.exists() for path in (self.model, self.checkpoint, self.metrics)):
            raise _Taken(f"{self.folder} holds a model or a log, but no record of its run.")
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise GaitError(
                f"another training is using {self.folder}. Wait for it, or give another folder with --out."
            ) from None
        try:
            files = self.model, self.checkpoint, self.last_good, self.bundled
            for name in (_RECORD, "step-*.safetensors", *(file.name for file in files)):
                for temporary in self.folder.glob(f".{name}.????????"):  # a kill left it half written
                    temporary.unlink()
            yield
        except Exception:
            if not self.checkpoint.exists():  # there is nothing to resume
                self.tidy()
            raise
        finally:
            lock.release()

    def tidy(self) -> None:
        """Deletes what only an unfinished run needs."""
        self.checkpoint.unlink(missing_ok=True)
        self.bundled.unlink(missing_ok=True)
        if self.own_stores.exists():
            shutil.rmtree(self.own_stores)

    @property
    def is_stopped(self) -> bool:
        return self.started and self.checkpoint.exists()

    @property
    def is_from_another_version(self) -> bool:
        return self._record().get("version") != version("gaitembed")

    @property
    def has_old_loss_options(self) -> bool:
        return self.has_progress and "format" not in self._record()

    def recorded(self, what: str) -> dict[str, Any]:
        """The "recipe" or the "data" that it began with."""
        return self._record()[what]

    def require_same(
        self,
        what: str,
        settings: dict[str, Any],
        defaults: dict[str, Any],
        recorded: dict[str, Any] | None = None,
    ) -> None:
        """Refuses a folder whose training so far came from another `what`: "recipe" or "data".

        A key that did not exist when the run began had the effect of its value in `defaults`.
        `recorded` stands in for a record that had to be migrated.
        """
        if not self.has_progress:
            return
        now, unstated = json.loads(json.dumps([settings, defaults]))
        before = {key: value for key, value in unstated.items() if key in now} | (
            recorded or self.recorded(what)
        )
        keys = before.keys() | now.keys()
        # A table that was empty and now has keys is told by those keys.
        for key in sorted(key for key in keys if not any(other.startswith(f"{key}.") for other in keys)):
            if before.get(key) != now.get(key):
                was, is_now = (repr(each[key]) if key in each else "not set" for each in (before, now))
                raise _Taken(
                    f"{self.folder} was trained with {_OTHER[what]}: {key} was {was} and is now {is_now}.",
                    self._way_to_go_on(key),
                )

    def _way_to_go_on(self, changed: str) -> str:
        if not self.model.exists() or changed.startswith(("model.", "preprocessing.")):
            return ""
        start, out = (shlex.quote(text) for text in (f"model.start_from={self.folder}", f"{self.folder}-2"))
        return (
            f" To train its model further, add --set {start} --out {out}, and train.steps counts from there."
        )

    def record(
        self, recipe: dict[str, Any], data: dict[str, Any], source: Path | None, protocol: str
    ) -> None:
        begun_by = self._record().get("version") if self.has_progress else version("gaitembed")
        record = {"format": _FORMAT, "version": begun_by, "recipe": recipe, "data": data}
        if (
            self.has_old_loss_options
        ):  # they stay, so that the recipe that began it is known the next time too
            record = {"version": begun_by, "recipe": self.recorded("recipe"), "data": data}
        record |= {"source": source and str(_portable(source)), "protocol": protocol}
        write_file(self.folder / _RECORD, json.dumps(record, indent=2).encode())

    def mark_latest(self) -> None:
        with suppress(OSError):  # a run in another folder has succeeded even if this one is read-only
            RUNS.mkdir(exist_ok=True)
            with _FINISHED.open("ab") as file:
                file.write(os.fsencode(_portable(self.folder)) + b"\n")

    def _record(self) -> dict[str, Any]:
        try:
            return json.loads((self.folder / _RECORD).read_bytes())
        except ValueError as error:
            raise _Taken(f"{self.folder / _RECORD} is damaged.") from error


def _portable(path: Path) -> Path:
    """Relative where it is inside the working directory, so that the whole can move to another machine."""
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def latest_run() -> Run:
    """The last run that finished from this working directory and still exists, wherever its folder is."""
    lines = _FINISHED.read_bytes().splitlines() if _FINISHED.is_file() else []
    for line in reversed(lines):
        run = Run(Path(os.fsdecode(line)))
        if run.started and run.model.is_file():
            return run
    raise GaitError(
        f"no training has finished in {Path.cwd()}. Run `gaitembed train RECIPE` here first, or name your "
        "own data, as in `gaitembed index people/ --out office.gallery`."
    )
