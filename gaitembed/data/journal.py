"""The files of a store as they grow: pixels, and a line for each row that says what the pixels are.

Everything is appended, so after a kill the rows whose pixels all arrived are still good.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitembed.data.decoding import Decoded
from gaitembed.walks.faults import Faults
from gaitembed.walks.table import Clip, Track, Walk


@dataclass(frozen=True, slots=True)
class Entry:
    """What one row of the source gave."""

    stamp: str
    """Changes when the row or its files do."""
    digest: str
    """Of the labels and pixels."""
    walks: list[list[Any]]
    lengths: list[int]
    faults: Faults
    checksums: list[list[int]]
    """Of each walk's GEI and frames, which can then be checked alone."""
    ends: tuple[int, int, int] = (0, 0, 0)
    """How many frames, GEIs and bytes of the journal there are, up to and with this row."""

    @classmethod
    def of(cls, stamp: str, decoded: Decoded) -> "Entry":
        walks = [walk_fields(clip.walk) for clip in decoded.clips]
        lengths = [0 if clip.frames is None else len(clip.frames) for clip in decoded.clips]
        # Paths stay out of the digest: the same data in another place is the same data.
        digest = hashlib.sha256(json.dumps([[walk[1:6] for walk in walks], lengths]).encode())
        for clip in decoded.clips:
            digest.update(_bytes(clip.frames))
            digest.update(_bytes(clip.energy))
        checksums = [[checksum(clip.energy), checksum(clip.frames)] for clip in decoded.clips]
        return cls(stamp, digest.hexdigest()[:32], walks, lengths, decoded.faults, checksums)

    def after(self, before: tuple[int, int, int], line: bytes) -> "Entry":
        return replace(
            self, ends=(before[0] + sum(self.lengths), before[1] + len(self.lengths), before[2] + len(line))
        )


def checksum(images: np.ndarray | None) -> int:
    return zlib.crc32(_bytes(images))


def walk_fields(walk: Walk) -> list[Any]:
    labels = [walk.path, walk.subject, walk.view, walk.sequence, walk.span, dict(walk.extra)]
    return [*labels, walk.segmenter, walk.source_fingerprint, walk.poor]


def walk_from(fields: Sequence[Any], row: int | None = None, content: object = None) -> Walk:
    path, subject, view, sequence, span, extra, *later = fields
    span = span and tuple(span)
    track = Track.from_extra(span, extra)
    # Format 1 lacks the later fields, and knew only one segmenter.
    segmenter, fingerprint, poor = later or ("background" if track else "", "", "")
    return Walk(path, subject, view, sequence, span, extra, row, track, segmenter, fingerprint, poor, content)


class Journal:
    """One generation of a store. A changed source makes the next, so that open maps stay valid."""

    def __init__(self, folder: Path, generation: int, shape: tuple[int, int]) -> None:
        self.generation, self.shape = generation, shape
        self.frames = folder / f"frames-{generation}.u8"
        self.energy = folder / f"energy-{generation}.u8"
        self.lines = folder / f"journal-{generation}.jsonl"
        self.table = folder / f"table-{generation}.json"

    def entries(self) -> Iterator[Entry]:
        """The rows that were written whole."""
        pixels = self.shape[0] * self.shape[1]
        ends = (0, 0, 0)
        with suppress(FileNotFoundError, ValueError, TypeError), self.lines.open("rb") as lines:
            frames, images = self.frames.stat().st_size // pixels, self.energy.stat().st_size // pixels
            for line in lines:
                stamp, digest, walks, lengths, faults = json.loads(line)
                entry = Entry(stamp, digest, walks, lengths, Faults(**faults), []).after(ends, line)
                ends = entry.ends
                if not line.endswith(b"\n") or ends[0] > frames or ends[1] > images:
                    return
                yield entry

    def ends_with(self, entry: Entry) -> bool:
        """Do the files end where this entry does?"""
        pixels = self.shape[0] * self.shape[1]
        sizes = [path.stat().st_size for path in (self.frames, self.energy)]
        return sizes == [count * pixels for count in entry.ends[:2]]

    def checked(self, entry: Entry) -> Entry | None:
        """With its checksums. None if its labels or pixels are not those that were written."""
        try:
            again = Entry.of(entry.stamp, self.read(entry))
        except (ValueError, TypeError):
            return None
        return replace(again, ends=entry.ends) if again.digest == entry.digest else None

    def read(self, entry: Entry) -> Decoded:
        frames = self._images(self.frames, entry.ends[0], sum(entry.lengths))
        energy = self._images(self.energy, entry.ends[1], len(entry.lengths))
        parts = np.split(frames, np.cumsum(entry.lengths, dtype=int))
        clips = zip(entry.walks, energy, parts, strict=False)
        return Decoded([Clip(walk_from(w), e, f if len(f) else None) for w, e, f in clips], entry.faults)

    def extend(self, kept: list[Entry], rows: Iterable[tuple[str, Decoded]]) -> list[Entry]:
        """Cuts the files back to their first entries, `kept`, and appends the rows with their stamps."""
        entries = list(kept)
        ends = kept[-1].ends if kept else (0, 0, 0)
        pixels = self.shape[0] * self.shape[1]
        sizes = {self.frames: ends[0] * pixels, self.energy: ends[1] * pixels, self.lines: ends[2]}
        with ExitStack() as stack:
            frames, energy, lines = files = [
                stack.enter_context(open(path, "ab", opener=_private)) for path in sizes
            ]
            for file, size in zip(files, sizes.values(), strict=True):
                file.truncate(size)
            for stamp, decoded in rows:
                for clip in decoded.clips:
                    self._check_shape(clip)
                    frames.write(_bytes(clip.frames))
                    energy.write(_bytes(clip.energy))
                entry = Entry.of(stamp, decoded)
                fields = [stamp, entry.digest, entry.walks, entry.lengths, vars(entry.faults)]
                line = json.dumps(fields).encode() + b"\n"
                lines.write(line)
                for file in files:
                    file.flush()
                entries.append(entry.after(ends, line))
                ends = entries[-1].ends
            for file in files:
                os.fsync(file.fileno())
        return entries

    def delete(self) -> None:
        for path in (self.frames, self.energy, self.lines, self.table):
            with suppress(PermissionError):  # Windows keeps a file while it is mapped; a later run deletes it
                path.unlink(missing_ok=True)

    def _check_shape(self, clip: Clip) -> None:
        for images in (clip.energy, clip.frames):
            if images is not None and (images.dtype != np.uint8 or images.shape[-2:] != self.shape):
                raise ValueError(
                    f"a store takes uint8 images of {self.shape}, not {images.dtype} {images.shape}"
                )

    def _images(self, path: Path, end: int, count: int) -> np.ndarray:
        pixels = self.shape[0] * self.shape[1]
        content = np.fromfile(path, np.uint8, count * pixels, offset=(end - count) * pixels)
        return content.reshape(count, *self.shape)


def _bytes(images: np.ndarray | None) -> bytes | memoryview:
    return b"" if images is None else np.ascontiguousarray(images).data


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
