"""The one path from any source to aligned clips, for training, indexing and search alike."""

import os
from collections.abc import Iterator

import numpy as np

from gaitembed.console import track
from gaitembed.data.decoding import decode_array, decode_walks
from gaitembed.data.sources import open_source
from gaitembed.data.store import store_of
from gaitembed.errors import GaitError
from gaitembed.walks.faults import Tally
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Table


def read_clips(table: Table, preprocessing: Preprocessing, frames: bool = True) -> Iterator[Clip]:
    """The table's usable walks, in order. What is left out is summed up on stderr at the end.

    With `frames=False` the clips hold energy images alone.
    """
    store = store_of(table)
    if store and table.walks:
        store.require(preprocessing)
        for walk in track(table.walks, "Reading", len(table.walks)):
            yield store.clip(walk, frames)
        return
    tally = Tally()
    rows = decode_walks(table.walks, preprocessing, frames)
    for decoded, walk in zip(track(rows, "Reading", len(table.walks)), table.walks, strict=True):
        tally.add(walk.path, decoded.faults)
        yield from decoded.clips
    tally.conclude()


def clips_of(
    item: np.ndarray | str | os.PathLike[str], preprocessing: Preprocessing, frames: bool = True
) -> Iterator[Clip]:
    """A source, masks (time, height, width), a list of masks, or one energy image (height, width).

    An item that is one walk gives a clip or raises, so that results never shift against their inputs.
    """
    if isinstance(item, str | os.PathLike):
        yield from read_clips(open_source(item), preprocessing, frames)
        return
    decoded = decode_array(item, preprocessing, frames)
    if not decoded.clips:
        raise GaitError(decoded.faults.explain("the array"))
    yield from decoded.clips
