"""Opening a store, and checking what is read from it."""

import hashlib
import json
import math
import os
import weakref
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gaitembed.console import track
from gaitembed.data.journal import Entry, Journal, checksum, walk_from
from gaitembed.data.stamps import digest
from gaitembed.errors import GaitError
from gaitembed.files import write_file
from gaitembed.parallel import parallel_map
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Embedding, Split, Table, Walk

FORMAT_VERSION = 2
HEADER = "gaitembed-store.json"

_CHECKED_PROMPTLY = 2**29  # bytes of frames


@dataclass(frozen=True)
class Header:
    """Replacing this file is what finishes a store."""

    preprocessing: Preprocessing
    layout: str
    source: str
    """Empty where the clips came from no files."""
    generation: int = 0
    """Of the finished files; 0 until there are any."""
    fingerprint: str = ""
    simulated: bool = False
    split: list[Any] = field(default_factory=lambda: [None, None])
    checksum: str = ""
    """Of the rest of this file and of the table. Format 1 has none."""

    @classmethod
    def read(cls, folder: Path) -> "Header":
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
        write_file(folder / HEADER, json.dumps({"version": FORMAT_VERSION} | asdict(self)).encode())

    def checksum_with(self, table: bytes) -> str:
        return digest([asdict(replace(self, checksum="")), hashlib.sha256(table).hexdigest()])

    def journal(self, folder: Path, ahead: int = 0) -> Journal:
        return Journal(folder, self.generation + ahead, self.preprocessing.shape)


class Store:
    """Walks that `gaitembed prepare` has aligned and packed. It is a source, and its arrays are mapped.

    Attributes:
        path: Its folder.
        preprocessing: How its walks were aligned.
        fingerprint: The same for two stores only if they hold the same walks, labels and split.
        frames: Every walk's frames, (frames, height, width) uint8. None if it holds GEIs alone.
        starts: Walk `i` of `table` is `frames[starts[i] : starts[i] + lengths[i]]`.
        lengths: How many frames each walk has.
        energy: Each walk's GEI, (walks, height, width) uint8.

    Example:
        >>> store = Store.open("casia.store")
        >>> first = store.frames[store.starts[0] :][: store.lengths[0]]
    """

    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self.preprocessing = header.preprocessing
        self.fingerprint = header.fingerprint
        self._header = header
        self._files = files = header.journal(path)
        try:
            content = files.table.read_bytes()
            columns = json.loads(content)
            self.lengths = np.array(columns["lengths"], np.int64)
            self._columns: list[list[Any]] = columns["walks"]
            self._checksums: list[list[int]] = columns.get("checksums", [])
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise _damaged(files.table) from error
        if header.checksum not in ("", header.checksum_with(content)):
            raise _damaged(files.table)
        self.starts = self.lengths.cumsum() - self.lengths
        self._checked = self.lengths == 0  # for each walk's frames
        self.energy = self._map(files.energy, len(self.lengths))
        self.frames = self._map(files.frames, int(self.lengths.sum())) if self.lengths.any() else None
        if self.frames is not None:
            self._descriptor = os.open(files.frames, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Store":
        """Opens a store, without reading its frames.

        Args:
            path: The folder that `gaitembed prepare` wrote.

        Returns:
            The store.

        Raises:
            GaitError: It is no store, or is unfinished, cut short or of a newer format.

        Example:
            >>> Store.open("casia.store").table.subjects
        """
        folder = Path(path).absolute()
        if not is_store(folder):
            raise GaitError(f"{path} is not a store. Make one with `gaitembed prepare SOURCE --out {path}`.")
        header = Header.read(folder)
        if not header.generation:
            raise GaitError(
                f"the store {path} is unfinished. Run the command that began it again, to resume."
            )
        return cls(folder, header)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files for itself, and is never sent their content."""
        return Store.open, (self.path,)

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def table(self) -> Table:
        """Its walks and their labels. A walk's `row` is its place in the arrays."""
        header = self._header
        walks = tuple(
            walk_from(fields, row, self) for row, fields in enumerate(zip(*self._columns, strict=True))
        )
        split = None
        if header.split[0] is not None:  # format 1 has only the two lists of people
            split = Split.from_json([*header.split, [], "the store's list"][:4])
        return Table(header.layout, self.path, walks, split, header.simulated, self.preprocessing)

    def require(self, preprocessing: Preprocessing) -> None:
        """Raises `GaitError` unless its frames are what `preprocessing` would give."""
        own = self.preprocessing
        if own != preprocessing and self._header.source and not any(walk.track for walk in self.table.walks):
            own = replace(own, frame_rate=preprocessing.frame_rate)  # plain masks are never resampled
        if preprocessing != own:
            raise GaitError(
                f"the store {self.path} was prepared with {self.preprocessing}, "
                f"but this needs {preprocessing}. Give the original files, or prepare them into a new "
                f"folder with --alignment {preprocessing.alignment} --height {preprocessing.height} "
                f"--frame-rate {preprocessing.frame_rate:g}."
            )

    def verify(self, promptly: bool = False) -> None:
        """Raises `GaitError` if any pixel is not as it was written.

        `promptly` stops after the GEIs and half a gigabyte of frames. `read_into` checks the other walks.
        """
        if [checksum(gei) for gei in np.asarray(self.energy)] != [pair[0] for pair in self._sums()]:
            raise _damaged(self._files.energy)
        soon = self.starts * self.energy[0].size < _CHECKED_PROMPTLY if promptly else True
        rows = np.flatnonzero(~self._checked & soon).tolist()
        checked = parallel_map(self._frames_of, rows, shares_memory=True)
        for _ in track(checked, "Checking the store", len(rows)):
            pass

    def clip(self, walk: Walk, frames: bool = True) -> Clip:
        """One of `table`'s walks, copied into memory and checked."""
        row, paths = walk.row, self._columns[0]
        if row is None or row >= len(paths) or paths[row] != walk.path:
            raise GaitError(
                f"{walk.path} is not in the store {self.path}, or the store has changed. Open it again."
            )
        clip = Clip(replace(walk, content=None), np.array(self.energy[row]))
        if checksum(clip.energy) != self._sums()[row][0]:
            raise _damaged(self._files.energy)
        return replace(clip, frames=self._frames_of(row)) if frames and self.lengths[row] else clip

    def read_into(self, first: int, out: np.ndarray) -> None:
        """Fills `out`, which is contiguous, with `frames[first : first + len(out)]`, all of one walk.

        A walk is read whole and checked the first time, so that no damaged pixel is ever given out.
        """
        if self._checked[row := self._row_of(first)]:
            self._read(first, out)
        else:
            out[:] = self._frames_of(row)[first - self.starts[row] :][: len(out)]

    def prefetch(self, first: int, count: int) -> None:
        """Tells the disk that `read_into` will ask for these, so that it works on many walks at once."""
        if not self._checked[row := self._row_of(first)]:
            first, count = self.starts[row], self.lengths[row]
        if hasattr(os, "posix_fadvise"):
            size = math.prod(self.preprocessing.shape)
            os.posix_fadvise(self._descriptor, first * size, count * size, os.POSIX_FADV_WILLNEED)

    def _row_of(self, frame: int) -> int:
        return int(self.starts.searchsorted(frame, "right")) - 1

    def _frames_of(self, row: int) -> np.ndarray:
        pixels = np.empty((self.lengths[row], *self.preprocessing.shape), np.uint8)
        self._read(self.starts[row], pixels)
        if checksum(pixels) != self._sums()[row][1]:
            raise _damaged(self._files.frames)
        self._checked[row] = True
        return pixels

    def _read(self, first: int, out: np.ndarray) -> None:
        """Past the map, which reads far around each page and counts what it has read as our memory."""
        assert self.frames is not None
        if not hasattr(os, "preadv"):
            out[:] = self.frames[first : first + len(out)]
        elif os.preadv(self._descriptor, [out.data], first * out[0].size) < out.size:
            raise _damaged(self._files.frames)

    def _sums(self) -> list[list[int]]:
        """The checksums of each walk's GEI and frames. Format 1 has only the digests in its journal."""
        if not self._checksums:
            checked = intact(self._files, list(self._files.entries()))
            if [length for entry in checked for length in entry.lengths] != self.lengths.tolist():
                raise _damaged(self._files.frames if self.frames is not None else self._files.energy)
            self._checksums = [pair for entry in checked for pair in entry.checksums]
        return self._checksums

    def _map(self, path: Path, count: int) -> np.ndarray:
        height, width = self.preprocessing.shape
        if not count or not path.is_file() or path.stat().st_size != count * height * width:
            raise _damaged(path)
        return np.memmap(path, np.uint8, "r", shape=(count, height, width))


def is_store(path: Path) -> bool:
    return (path / HEADER).is_file()


def store_of(table: Table) -> Store | None:
    """The whole store that the table was read or selected from. `Walk.row` indexes its arrays."""
    first = table.rows[0].content if table.rows else None
    return first if isinstance(first, Store) and all(row.content is first for row in table.rows) else None


def require_usable(
    table: Table, preprocessing: Preprocessing, segmenter: str | None, identity: str | None = None
) -> None:
    """What was read earlier must have been read as it would be now. Only a model's own vectors fit it."""
    read = [row for row in table.rows if isinstance(row, Walk) and row.is_read]
    for store in {row.content for row in read if isinstance(row.content, Store)}:
        store.require(preprocessing)
    models = {row.content.model for row in read if isinstance(row.content, Embedding)}
    name = table.root if table.root.name else "the array"
    if models and identity is None:
        raise GaitError(
            f"{name} holds vectors, and this needs frames. Give the walks that they were made from."
        )
    if others := models - {"", identity}:
        raise GaitError(
            f"{name} holds vectors of another model ({min(others)}, and this one is {identity}). "
            "Search a gallery that holds that model, or name it to `eval` or `index` with --model. "
            "Otherwise give the videos or masks that they were made from."
        )
    if segmenter and (others := {row.segmenter for row in read} - {"", segmenter}):
        raise GaitError(
            f"the people in {name} were found with --segmenter {min(others)}, but this needs {segmenter}, "
            f"whose masks differ. Give the original videos, or read them again with --segmenter {segmenter}."
        )


def intact(files: Journal, entries: list[Entry]) -> list[Entry]:
    """Those that are as they were written."""
    checked = parallel_map(files.checked, entries, shares_memory=True)
    return list(filter(None, track(checked, "Checking the store", len(entries))))


def _damaged(path: Path) -> GaitError:
    return GaitError(
        f"{path} is missing, empty or cut short, or is damaged. "
        "Run `gaitembed prepare` again to repair the store, or delete it if `train` made it."
    )
