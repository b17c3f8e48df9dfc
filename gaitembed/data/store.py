"""The packed store: every aligned frame in one memory-mapped array, with the table beside it."""

import hashlib
import json
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from gaitembed.console import note, track
from gaitembed.data.decoding import Decoded, decode_walks, files_of
from gaitembed.data.journal import Entry, Journal, walk_fields, walk_from
from gaitembed.errors import GaitError
from gaitembed.files import atomic_write
from gaitembed.parallel import parallel_map
from gaitembed.walks.faults import Tally
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Split, Table, Walk

FORMAT_VERSION = 1
HEADER = "gaitembed-store.json"
_LOCK = f".{HEADER}.lock"


@dataclass(frozen=True)
class _Header:
    """Replacing this file is what finishes a store."""

    preprocessing: Preprocessing
    layout: str
    source: str
    """Empty where the clips came from no files."""
    generation: int = 0
    """Of the finished files; 0 until there are any."""
    fingerprint: str = ""
    simulated: bool = False
    split: list[list[str] | None] = field(default_factory=lambda: [None, None])

    @classmethod
    def read(cls, folder: Path) -> "_Header":
        try:
            fields = json.loads((folder / HEADER).read_bytes())
            if fields.pop("version") > FORMAT_VERSION:
                raise GaitError(f"{folder} was prepared by a newer gaitembed. Upgrade to open it.")
            return cls(**fields | {"preprocessing": Preprocessing(**fields["preprocessing"])})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GaitError(
                f"{folder / HEADER} is empty, cut short or damaged. Delete the store and prepare it again."
            ) from error

    def write(self, folder: Path) -> None:
        with atomic_write(folder / HEADER) as file:
            file.write(json.dumps({"version": FORMAT_VERSION} | asdict(self)).encode())

    def journal(self, folder: Path, ahead: int = 0) -> Journal:
        return Journal(folder, self.generation + ahead, self.preprocessing.shape)


class Store:
    """Walk `i` of `table` is `frames[starts[i] : starts[i] + lengths[i]]`, and `energy[i]`."""

    def __init__(self, path: Path, header: _Header) -> None:
        self.path = path
        self.preprocessing = header.preprocessing
        self.fingerprint = header.fingerprint
        self._header = header
        files = header.journal(path)
        try:
            columns = json.loads(files.table.read_bytes())
            self.lengths = np.array(columns["lengths"], np.int64)
            self._columns: list[list[Any]] = columns["walks"]
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise _damaged(files.table) from error
        self.starts = self.lengths.cumsum() - self.lengths
        self.energy = self._map(files.energy, len(self.lengths))
        self.frames = self._map(files.frames, int(self.lengths.sum())) if self.lengths.any() else None
        if self.frames is not None:
            self._descriptor = os.open(files.frames, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Store":
        folder = Path(path).absolute()
        if not is_store(folder):
            raise GaitError(f"{path} is not a store. Make one with `gaitembed prepare SOURCE --out {path}`.")
        header = _Header.read(folder)
        if not header.generation:
            raise GaitError(
                f"the store {path} is unfinished. Run the command that began it again, to resume."
            )
        return cls(folder, header)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files for itself, and is never sent their content."""
        return Store.open, (self.path,)

    @cached_property
    def table(self) -> Table:
        walks = tuple(
            walk_from(list(fields), row) for row, fields in enumerate(zip(*self._columns, strict=True))
        )
        train, test = self._header.split
        split = None if train is None else Split(frozenset(train), frozenset(test or ()))
        return Table(self._header.layout, self.path, walks, split, self._header.simulated)

    def require(self, preprocessing: Preprocessing) -> None:
        if preprocessing != self.preprocessing:
            raise GaitError(
                f"the store {self.path} was prepared with {self.preprocessing}, "
                f"but this needs {preprocessing}. Give the original files, or prepare them again with "
                f"--alignment {preprocessing.alignment} --height {preprocessing.height}."
            )

    def clip(self, walk: Walk, frames: bool = True) -> Clip:
        """One of `table`'s walks, copied into memory."""
        row, paths = walk.row, self._columns[0]
        if row is None or row >= len(paths) or paths[row] != walk.path:
            raise GaitError(
                f"{walk.path} is not in the store {self.path}, or the store has changed. Open it again."
            )
        clip = Clip(walk, np.array(self.energy[row]))
        if not frames or self.frames is None or not self.lengths[row]:
            return clip
        return replace(clip, frames=self._read(self.starts[row], self.lengths[row]))

    def take(self, index: np.ndarray, out: np.ndarray) -> None:
        """Fills `out` with `frames[index]`, where each row of `index` lies within one walk."""
        firsts, counts, size = index.min(1), np.ptp(index, axis=1) + 1, out[0, 0].size
        if hasattr(os, "posix_fadvise"):  # the disk then works on all the walks at once
            for first, count in zip(firsts, counts, strict=True):
                os.posix_fadvise(self._descriptor, first * size, count * size, os.POSIX_FADV_WILLNEED)
        for wanted, first, count, walk in zip(index, firsts, counts, out, strict=True):
            self._read(first, count).take(wanted - first, 0, walk, "clip")  # the default mode copies twice

    def _read(self, first: int, count: int) -> np.ndarray:
        """Past the map, which reads far around each page, and counts what it has read as our memory."""
        assert self.frames is not None
        if not hasattr(os, "preadv"):
            return np.array(self.frames[first : first + count])
        frames = np.empty((count, *self.preprocessing.shape), np.uint8)
        if os.preadv(self._descriptor, [frames.data], first * frames[0].size) < frames.size:
            raise _damaged(self._header.journal(self.path).frames)
        return frames

    def _map(self, path: Path, count: int) -> np.ndarray:
        height, width = self.preprocessing.shape
        if not count or not path.is_file() or path.stat().st_size != count * height * width:
            raise _damaged(path)
        return np.memmap(path, np.uint8, "r", shape=(count, height, width))


def is_store(path: Path) -> bool:
    return (path / HEADER).is_file()


def store_of(table: Table) -> Store | None:
    """The whole store that the table was read or selected from. `Walk.row` indexes its arrays."""
    return Store.open(table.root) if is_store(table.root) else None


def prepare(table: Table, out: Path, preprocessing: Preprocessing) -> Store:
    """Decodes and aligns on all cores. Run again, it decodes only what is missing or has changed."""
    if origin := store_of(table):
        origin.require(preprocessing)
        if out.resolve() == origin.path.resolve():
            return origin
    split = [
        None if people is None else sorted(people) for people in (table.train_subjects, table.test_subjects)
    ]
    wanted = _Header(
        preprocessing, table.layout, str(table.root.resolve()), simulated=table.simulated, split=split
    )
    with _claim(out, wanted) as header:
        finished, draft = header.journal(out), header.journal(out, ahead=1)
        if origin:
            stamps = [f"{origin.fingerprint}:{walk.row}" for walk in table.walks]
        else:
            checked = parallel_map(_stamp, table.walks, releases_lock=True)
            stamps = list(track(checked, "Checking files", len(table.walks)))
        entries = list(finished.entries())
        if [entry.stamp for entry in entries] == stamps and stamps and finished.table.is_file():
            draft.delete()
            return _finish(out, wanted, finished, entries)
        reusable = {entry.stamp: entry for entry in entries}
        pairs = zip(draft.entries(), stamps, strict=False)
        kept = [entry for entry, _ in takewhile(lambda pair: pair[0].stamp == pair[1], pairs)]
        todo = list(zip(stamps, table.walks, strict=True))[len(kept) :]
        fresh = [walk for stamp, walk in todo if stamp not in reusable]
        if origin:
            decoded: Iterator[Decoded] = (Decoded([origin.clip(walk)]) for walk in fresh)
        else:
            decoded = decode_walks(fresh, preprocessing)
        rows = (
            (stamp, finished.read(reusable[stamp]) if stamp in reusable else next(decoded))
            for stamp, _ in todo
        )
        entries = draft.extend(kept, track(rows, "Preparing", len(todo)))
        next(decoded, None)  # lets the workers go
        tally = Tally()
        for walk, entry in zip(table.walks, entries, strict=True):
            tally.add(walk.path, entry.faults)
        tally.conclude()
        return _finish(out, wanted, draft, entries)


def write_store(clips: Iterable[Clip], out: Path, preprocessing: Preprocessing, layout: str) -> Store:
    """A store of clips that have no files. It replaces an earlier one written here with the same settings."""
    wanted = _Header(preprocessing, layout, "", simulated=layout == "simulated")
    with _claim(out, wanted) as header:
        draft = header.journal(out, ahead=1)
        entries = draft.extend([], (("", Decoded([clip])) for clip in clips))
        if not entries:
            raise GaitError(f"there is no walk to write to {out}.")
        return _finish(out, wanted, draft, entries)


@contextmanager
def _claim(out: Path, wanted: _Header) -> Iterator[_Header]:
    """Locks `out`, which is new, empty or this same store, and gives its header."""
    foreign = out.is_file() or any(not path.name.startswith(f".{HEADER}") for path in out.glob("*"))
    if foreign and not is_store(out):
        raise GaitError(f"{out} exists and is not a store. Choose a new or empty folder.")
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o700)
    lock = FileLock(out / _LOCK, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(f"Waiting for another process that is writing {out}.")
        lock.acquire()
    try:
        if not is_store(out):
            wanted.write(out)
        header = _Header.read(out)
        if (header.source, header.preprocessing) != (wanted.source, wanted.preprocessing):
            if header.generation or any(entry.lengths for entry in header.journal(out, ahead=1).entries()):
                raise GaitError(
                    f"{out} is a store of {header.source or header.layout + ' walks'} "
                    f"with {header.preprocessing}. Choose another folder, or delete this one."
                )
            header.journal(out, ahead=1).delete()  # an attempt that stored nothing has no claim
            wanted.write(out)
            header = wanted
        yield header
    finally:
        lock.release()


def _finish(out: Path, header: _Header, files: Journal, entries: list[Entry]) -> Store:
    walks = [walk for entry in entries for walk in entry.walks]
    lengths = [length for entry in entries for length in entry.lengths]
    with atomic_write(files.table) as file:
        file.write(json.dumps({"lengths": lengths, "walks": list(zip(*walks, strict=True))}).encode())
    content = [str(header.preprocessing), header.split, [entry.digest for entry in entries if entry.walks]]
    header = replace(header, generation=files.generation, fingerprint=_digest(content))
    header.write(out)
    header.journal(out, ahead=-1).delete()
    return Store.open(out)


def _stamp(walk: Walk) -> str:
    states = []
    with suppress(OSError):  # decoding reports it
        for file in files_of(walk):
            with suppress(OSError):
                status = os.stat(file)  # noqa: PTH116 - millions of calls, and Path would triple their cost
                states.append((file, status.st_size, status.st_mtime_ns, status.st_mode))
    return _digest([walk_fields(walk), states])


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def _damaged(path: Path) -> GaitError:
    return GaitError(
        f"{path} is missing, empty or cut short. Run `gaitembed prepare` again to repair the store."
    )
