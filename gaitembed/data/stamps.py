"""Telling which rows of a source have changed since a store was prepared, without reading them."""

import hashlib
import json
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress

from gaitembed.console import track
from gaitembed.data.decoding import files_of
from gaitembed.parallel import parallel_map
from gaitembed.walks.table import Recording, Row, Walk


def stamps_of(rows: Sequence[Row], segmenter: str) -> list[str]:
    """Each changes with its row's labels, files or segmenter."""
    on_disk = [row for row in rows if row.content is None]
    checked = parallel_map(_file_states, on_disk)
    states = iter(list(track(checked, "Checking files", len(on_disk))))
    stamps = []
    for row in rows:
        span = row.span if isinstance(row, Walk) else None
        parts: list[object] = [[row.path, row.subject, row.view, row.sequence, span, dict(row.extra)]]
        if row.content is None:
            parts.append(next(states))
        elif isinstance(row, Walk) and row.is_read:
            parts += [row.content.fingerprint, row.row]
        else:
            parts.append(uuid.uuid4().hex)  # what is in memory is read anew
        # What stores of format 1 took for granted is left out, so that their stamps still hold.
        if isinstance(row, Recording) and (row.frame_rate or row.pick != row.extra.get("track", "")):
            parts += [row.pick, row.frame_rate]
        if segmenter != "background" and (isinstance(row, Recording) or row.segmenter):
            parts.append(segmenter)
        stamps.append(digest(parts))
    return stamps


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def _file_states(row: Row) -> list[tuple[str, int, int, int]]:
    states = []
    with suppress(OSError):  # decoding reports it
        for file in files_of(row) if row.path else ():
            with suppress(OSError):
                status = os.stat(file)  # noqa: PTH116 - millions of calls, and Path would triple their cost
                states.append((file, status.st_size, status.st_mtime_ns, status.st_mode))
    return states
