"""The one path from any source to aligned clips, for training, evaluation, indexing and search alike."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import cast

from gaitembed.console import track
from gaitembed.data.decoding import Reading, Watch, decode_rows
from gaitembed.data.sources import Source, open_source
from gaitembed.data.store import require_usable
from gaitembed.datasets import data_set_of
from gaitembed.errors import GaitError
from gaitembed.video import DEFAULT_SEGMENTER
from gaitembed.walks.faults import Tally
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Embedding, Extras, Recording, Table, name_of

__all__ = ["Source", "Watch", "read_clips", "read_walks", "suited_preprocessing"]


def read_clips(
    source: Source,
    preprocessing: Preprocessing,
    frames: bool = True,
    *,
    segmenter: str | None = None,
    check: bool = True,
    watch: Watch | None = None,
    extras: Extras = frozenset(),
) -> Iterator[Clip]:
    """The usable walks of a source, in order. What is left out is summed up on stderr at the end.

    Args:
        source: Whatever `gaitembed.open` takes, except vectors.
        preprocessing: How the walks are aligned. A store must have been prepared so.
        frames: Keep each clip's frames. Otherwise it holds its GEI alone.
        segmenter: How people are found in video. By default, as the source remembers.
        check: Refuse masks that show no walking person. A published protocol takes its walks as they are.
        watch: Called with each recording and all that was found in it, outlines included.
        extras: Which of "pictures" and "joints" the clips of a recording should also hold.

    Returns:
        A clip for each walk. Files are read on all cores, a little ahead of the caller.

    Raises:
        GaitError: Nothing is usable, or a walk that was given by itself is not.

    Example:
        >>> geis = {clip.walk.path: clip.energy for clip in read_clips("people", Preprocessing())}
    """
    walks = read_walks(
        source, preprocessing, frames, None, segmenter=segmenter, check=check, watch=watch, extras=extras
    )
    return cast(Iterator[Clip], walks)


def read_walks(
    source: Source,
    preprocessing: Preprocessing,
    frames: bool,
    identity: str | None,
    *,
    segmenter: str | None = None,
    check: bool = True,
    watch: Watch | None = None,
    extras: Extras = frozenset(),
    note_unnamed: bool = True,
) -> Iterator[Clip | Embedding]:
    """As `read_clips`, for the model with this `identity`, whose own vectors pass through.

    A caller that asks for a pick itself turns off `note_unnamed`, so that the user gets one remedy.
    """
    table = open_source(source)
    require_usable(table, preprocessing, segmenter, identity)
    segmenter = segmenter or table.segmenter or DEFAULT_SEGMENTER
    reading, tally = Reading(preprocessing, frames, segmenter, check, bool(watch), extras), Tally()
    for are_vectors, run in groupby(table.rows, lambda row: isinstance(row.content, Embedding)):
        rows = list(run)
        if are_vectors:
            tally.rows += len(rows)
            yield from (replace(row.content, walk=replace(row, content=None)) for row in rows)
            continue
        for decoded, row in zip(track(decode_rows(rows, reading), "Reading", len(rows)), rows, strict=True):
            if watch and decoded.extracted:
                watch(Recording.of(row), decoded.extracted)
            name = name_of(row) if row.path or row.content is not None else "a walk with no files"
            # Results must not shift against a list of walks.
            if decoded.faults.reason and (row.content is not None or row.path in table.given_alone):
                raise GaitError(decoded.faults.explain(name))
            decoded.faults.unnamed &= note_unnamed
            tally.add(name, decoded.faults)
            yield from decoded.clips
    tally.conclude()


def suited_preprocessing(table: Table, default: Preprocessing) -> Preprocessing:
    """For a model that can take any: what the walks have already, or their data set's alignment."""
    data_set = data_set_of(table)
    return table.preprocessing or (replace(default, alignment=data_set.alignment) if data_set else default)
