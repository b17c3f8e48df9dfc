"""From the rows of a table to clips. This is the one step that expands recordings into walks."""

import hashlib
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gaitembed.data import silhouettes
from gaitembed.data.picking import labelled, track_lines
from gaitembed.data.pickles import silhouettes_among
from gaitembed.errors import GaitError
from gaitembed.listing import (
    PICKLES,
    VIDEOS,
    contents,
    frame_number,
    frames_among,
    is_a,
    rival_series,
    spread,
)
from gaitembed.parallel import parallel_map
from gaitembed.video import DEFAULT_SEGMENTER
from gaitembed.walks import faults, masks
from gaitembed.walks.faults import Faults, Unusable
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Extras, Recording, Row, Walk, fingerprint_of
from gaitembed.wording import listed

if TYPE_CHECKING:
    from gaitembed.video.extraction import Extracted

type Watch = Callable[[Recording, "Extracted"], None]
"""Sees each recording and all that was found in it."""

_FILES_FINGERPRINTED = 4


@dataclass(frozen=True)
class Reading:
    """How rows are read."""

    preprocessing: Preprocessing
    frames: bool = True
    """Keep each clip's frames beside its GEI."""
    segmenter: str = DEFAULT_SEGMENTER
    check: bool = True
    """Look for a second person in masks, and refuse masks that show no walking person."""
    outlines: bool = False
    extras: Extras = frozenset()


@dataclass
class Decoded:
    """What one row gave."""

    clips: list[Clip] = field(default_factory=list)
    """Empty if the row is unusable."""
    faults: Faults = field(default_factory=Faults)
    extracted: "Extracted | None" = None
    """All that its recording holds, if outlines were asked for."""


def files_of(row: Row) -> list[str]:
    """The files that a row is read from, in order."""
    if not Path(row.path).is_dir():
        return [row.path]
    files = contents(row.path)[1]
    frames = frames_among(files)
    if isinstance(row, Walk) and row.span and not row.track:
        return [frame for frame in frames if row.span[0] <= frame_number(frame) <= row.span[1]]
    pickles = [file for file in files if is_a(file, PICKLES)]
    if pickles and len(frames) < 2:
        return [silhouettes_among(pickles)]
    return frames or [file for file in files if is_a(file, VIDEOS)]


def decode_rows(rows: Sequence[Row], reading: Reading) -> Iterator[Decoded]:
    """One result for each row, in order. Files are read on all cores, ahead of the caller."""
    for stored, run in groupby(rows, lambda row: isinstance(row, Walk) and row.is_read):
        if stored:
            yield from (Decoded([row.content.clip(row, reading.frames)]) for row in run)
            continue
        # A gallery lists each walk of a recording, and a manifest each person. It is read once for them all.
        groups = [list(group) for _, group in groupby(run, _shared_recording)]
        in_memory = any(group[0].content is not None for group in groups)
        for decoded in parallel_map(partial(_decode, reading=reading), groups, shares_memory=in_memory):
            yield from decoded


def _shared_recording(row: Row) -> object:
    if isinstance(row, Walk) and not row.track:
        return object()
    return row.path or (id(row.content), Recording.of(row).frame_rate)


def _decode(rows: Sequence[Row], reading: Reading) -> list[Decoded]:
    """Rows of one recording or walk. The first carries what befell the files."""
    whole = Decoded()
    try:
        clips = _read(rows[0], reading, whole)
    except Unusable as fault:
        if fault.reason == faults.UNDECODABLE and rows[0].path and not whole.faults.undecodable:
            whole.faults.undecodable.append(rows[0].path)
        whole.faults.refuse(fault)
        return [whole, *(Decoded([], Faults.of(fault)) for _ in rows[1:])]
    results = [whole, *(Decoded() for _ in rows[1:])]
    for row, result in zip(rows, results, strict=True):
        try:
            walks = labelled(row, [clip.walk for clip in clips])
        except Unusable as fault:
            result.faults.refuse(fault)
            continue
        result.faults.unnamed = any(walk.subject != row.subject for walk in walks.values())
        result.faults.poor = _why_poor(list(walks.values()))
        result.clips = [
            replace(clips[place], walk=walk, frames=clips[place].frames if reading.frames else None)
            for place, walk in walks.items()
        ]
    return results


def _why_poor(walks: Sequence[Walk]) -> str:
    """Each cause, with the tracks and seconds that have it."""
    causes = []
    for cause in dict.fromkeys(walk.poor for walk in walks if walk.poor):
        when = "; ".join(track_lines([walk for walk in walks if walk.poor == cause]))
        causes.append(f"{cause} ({when})" if when else cause)
    return "; ".join(causes)


def _read(row: Row, reading: Reading, result: Decoded) -> list[Clip]:
    """Every walk in the row's files or content, still without labels."""
    segmenter = fingerprint = ""
    if row.content is None:
        material = _existing_files(row)
        fingerprint, filmed = _fingerprint(row, material), masks.is_footage(material)
    else:
        material = row.content
        filmed = isinstance(row, Recording) and (hasattr(material, "read") or masks.are_photographs(material))
    if filmed:
        from gaitembed.data.footage import walks_in

        extracted, segmenter = walks_in(material, Recording.of(row).frame_rate, reading, result.faults)
        if extracted.refusal and isinstance(material, Sized) and len(material) > 1:
            details = filter(None, [faults.PHOTOGRAPH, extracted.refusal.detail])
            extracted.refusal = Unusable(extracted.refusal.reason, "; ".join(details))
        result.extracted = extracted if reading.outlines else None
        clips = silhouettes.clips_found(extracted, result.faults)
    else:
        read = silhouettes.from_files if row.content is None else silhouettes.from_array
        clips = read(material, reading.preprocessing, reading.check, result.faults)
    if not fingerprint and clips[0].walk.track:  # so that the tracks of two recordings in memory stay apart
        fingerprint = fingerprint_of(np.stack([clip.energy for clip in clips]))
    return [
        replace(clip, walk=replace(clip.walk, segmenter=segmenter, source_fingerprint=fingerprint))
        for clip in clips
    ]


def _existing_files(row: Row) -> list[str]:
    if not row.path or not Path(row.path).exists():
        raise Unusable(faults.NO_FRAMES, "it does not exist")
    try:
        files = files_of(row)
    except OSError as error:
        raise Unusable(faults.UNDECODABLE, str(error.strerror)) from error
    if not files:
        raise Unusable(faults.NO_FRAMES)
    if rivals := rival_series(files):
        # A segmenter often leaves its masks beside the photographs that it was given.
        of_masks = [series for series in rivals if not masks.are_photographs(series)]
        if len(of_masks) != 1:
            raise Unusable(faults.SEVERAL_SERIES, listed([Path(series[0]).name for series in rivals]))
        return of_masks[0]
    return files


def _fingerprint(row: Row, files: list[str]) -> str:
    """Of a whole file, or of a few frames, which show as well as all that a recording was replaced."""
    digest = hashlib.sha256()
    for path in map(Path, spread(files, _FILES_FINGERPRINTED)):
        with suppress(OSError):  # decoding reports it
            if path.is_file():
                with path.open("rb", buffering=0) as file:
                    hashlib.file_digest(file, lambda: digest)
    fingerprint = digest.hexdigest()[:32]
    if isinstance(row, Walk) and row.source_fingerprint not in ("", fingerprint):
        raise GaitError(
            f"{row.path} has been replaced or changed since {row.subject} was enrolled from it, and may show "
            "someone else. Put the original back, or index the files themselves instead of the gallery."
        )
    return fingerprint
