"""Vectors as a source: the file that `gaitembed embed` writes, and the same arrays in memory."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.files import atomic_write
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Embedding, Split, Table, Track, Walk, fingerprint_of

FORMAT_VERSION = 1

_TEXTS = ("path", "subject", "view", "sequence", "segmenter", "source_fingerprint", "poor")
_COLUMNS = ("split", "role", "condition")  # as in a manifest
_LABELS = ("embeddings", "path", "subject", "view", "sequence")  # all that 0.1.0 and 0.2.0 wrote
_WRITTEN = {*_LABELS, *_TEXTS, "span", "track", "tracks", "seconds", "extra", "fingerprint", "partial"}
_WRITTEN |= {"standalone", "model", "about"}
_LARGEST_UNPACKED = 2**34


def write_vectors(
    path: Path, embeddings: Sequence[Embedding], table: Table, preprocessing: Preprocessing
) -> None:
    """Writes the vectors of one model, with all that is needed to enrol, search and score them."""
    walks = [each.walk for each in embeddings]
    tracks = [walk.track or Track(0, 0, np.nan, np.nan) for walk in walks]
    about = {
        "version": FORMAT_VERSION,
        "layout": table.layout,
        "simulated": table.simulated,
        "split": table.split and table.split.as_json(),
        "preprocessing": asdict(preprocessing),
    }
    arrays: dict[str, Any] = {
        "embeddings": np.stack([each.vector for each in embeddings]),
        **{name: [getattr(walk, name) for walk in walks] for name in _TEXTS},
        "span": [walk.span or (-1, -1) for walk in walks],
        "track": [track.number for track in tracks],
        "tracks": [track.people for track in tracks],
        "seconds": [(track.start, track.end) for track in tracks],
        "extra": [json.dumps(dict(walk.extra)) for walk in walks],
        "fingerprint": [each.fingerprint for each in embeddings],
        "partial": [each.partial for each in embeddings],
        "standalone": all(each.standalone for each in embeddings),
        "model": embeddings[0].model,
        "about": json.dumps(about),
    }
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def holds_vectors(file: Path) -> bool:
    return "embeddings" in _array_names(file)


def is_ours(file: Path) -> bool:
    """Did some version of `embed` write it, with nothing added since?"""
    return set(_LABELS) <= _array_names(file) <= _WRITTEN


def _array_names(file: Path) -> set[str]:
    try:
        with zipfile.ZipFile(file) as archive:
            return {name.removesuffix(".npy") for name in archive.namelist()}
    except zipfile.BadZipFile:
        return set()


def read_vectors(file: Path) -> Table:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            if sum(member.file_size for member in arrays.zip.infolist()) > _LARGEST_UNPACKED:
                raise GaitError(f"{file} unpacks to over 16 GiB. Embed its walks into several files.")
            if "model" not in arrays:
                raise GaitError(
                    f"{file} does not say which model made it. Write it again with `gaitembed embed`."
                )
            return table_of_vectors(arrays, file)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, RuntimeError) as error:
        raise GaitError(f"{file} is damaged. Write it again with `gaitembed embed`.") from error


def are_unit_vectors(array: np.ndarray) -> bool:
    """One vector, or a row for each walk. No image is like this."""
    if array.ndim not in (1, 2) or array.dtype.kind != "f" or not array.size:
        return False
    return bool(np.all(np.abs(np.einsum("...i,...i", array, array) - 1) < 0.01))


def table_of_vectors(arrays: Mapping[str, Any], file: Path | None = None) -> Table:
    """From `embeddings`, any other arrays that `write_vectors` writes, and a protocol's columns."""
    name = file or "the dict"
    vectors = np.asarray(arrays.get("embeddings", ()))
    if not are_unit_vectors(vectors):
        raise GaitError(
            f"{name} needs `embeddings`: a row of finite floats for each walk, of length 1. "
            "Give what a model's `embed` returns."
        )
    if not file and (unknown := set(arrays) - _WRITTEN - set(_COLUMNS)):
        raise GaitError(
            f"the dict has the unknown key {unknown.pop()!r}. Use {', '.join(_LABELS + _COLUMNS)} or model."
        )
    vectors = np.atleast_2d(vectors).astype(np.float32, copy=False)
    try:
        about = json.loads(str(arrays.get("about", "{}")))
        if about.get("version", FORMAT_VERSION) > FORMAT_VERSION:
            raise GaitError(f"{name} was written by a newer gaitembed. Upgrade to open it.")
        return Table(
            str(about.get("layout", "manifest")),
            file or Path(),
            tuple(replace(each.walk, content=each) for each in _embeddings(vectors, arrays)),
            Split.from_json(about["split"]) if about.get("split") else None,
            bool(about.get("simulated")),
            Preprocessing(**about["preprocessing"]) if "preprocessing" in about else None,
        )
    except (ValueError, TypeError, AttributeError) as error:
        raise GaitError(
            f"the labels in {name} do not fit its {len(vectors):,} vectors. Give one for each vector."
        ) from error


def _embeddings(vectors: np.ndarray, arrays: Mapping[str, Any]) -> list[Embedding]:
    def column(name: str, default: Any) -> list[Any]:
        values = np.asarray(arrays.get(name, default), np.asarray(default).dtype.type)
        return np.broadcast_to(values, (len(vectors), *np.shape(default))).tolist()

    columns = {name: column(name, "") for name in _COLUMNS if name in arrays}
    walks = [
        Walk(
            span=None if span == [-1, -1] else (span[0], span[1]),
            extra={key: str(value) for key, value in (json.loads(extra) if extra else {}).items()}
            | {name: cells[row] for name, cells in columns.items()},
            track=Track(track, people, *seconds) if track else None,
            **dict(zip(_TEXTS, texts, strict=True)),
        )
        for row, span, extra, track, people, seconds, *texts in zip(
            range(len(vectors)),
            column("span", (-1, -1)),
            column("extra", ""),
            column("track", 0),
            column("tracks", 1),
            column("seconds", (0.0, 0.0)),
            *(column(name, "") for name in _TEXTS),
            strict=True,
        )
    ]
    model, standalone = str(arrays.get("model", "")), bool(arrays.get("standalone", True))
    return [
        Embedding(walk, vector, model, fingerprint or fingerprint_of(vector), partial, standalone)
        for walk, vector, fingerprint, partial in zip(
            walks, vectors, column("fingerprint", ""), column("partial", False), strict=True
        )
    ]
