"""FAISS indexes that shortlist walks: every vector while there are few, compressed codes when many."""

import math
import os
import sys
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gaitembed.database.contents import Contents, Rows
from gaitembed.gallery.templates import Templates

LARGEST_EXACT = 20_000

# Vectors that spread over many axes need more of them kept, and their neighbours lie in more lists.
_FEW_AXES, _MANY_AXES, _VARIANCE_KEPT, _SCANNING_FOR_MANY = 128, 192, 0.9, 1.9
_CODE_BITS = 4  # what fast-scan needs: a table of 16 distances fits one SIMD register
_MOST_WITH_LONG_CODES = 5_000_000  # those of twice as many walks just fit SQLite's largest value, 1 GB
_TRAINING_WALKS_PER_LIST = 40
_CODES_SCANNED, _LISTS_SCANNED = 60_000, 120  # at least, for one query
_LISTS_IN_PARALLEL = 14  # FAISS's number for it. By default it shares out queries, so one uses one core.
_ERRORS_IN_DOUBT = 3
_ERROR_QUERIES, _ERROR_NEIGHBOURS = 256, 8
_LARGEST_GPU_SHORTLIST = 2048
_CHUNK = 16_384


class ExactIndex:
    depth = 24
    """Walks to measure again: FAISS loses precision near zero, and templates come in another order."""
    doubt = 0.0

    def __init__(self, contents: Contents, rows: Rows, gpu: int | None = None) -> None:
        self.rows = rows
        self.templates = Templates(rows)
        self._flat = _faiss().IndexFlatL2(contents.vectors(rows.ids[:1]).shape[1])
        for ids in _chunks(rows.ids):
            self._flat.add(contents.vectors(ids))
        self._gpu = None if gpu is None else _on_gpu(self._flat, gpu)

    def shortlist(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """(queries, length) squared distances and positions in `rows`, nearest first."""
        _faiss()
        index = self._gpu if self._gpu and length <= _LARGEST_GPU_SHORTLIST else self._flat
        return index.search(queries, length)

    def vectors(self, positions: np.ndarray) -> np.ndarray:
        _faiss()
        return self._flat.reconstruct_batch(positions)


@dataclass(frozen=True)
class Codes:
    """PCA, inverted lists and a product quantiser, with each walk's code.

    Kept as plain arrays, because FAISS's own file format is not safe to read from a stranger.
    """

    projection: np.ndarray
    """(dimensions, reduced)"""
    centroids: np.ndarray
    """(lists, reduced)"""
    codebook: np.ndarray
    size_at_training: np.ndarray
    ids: np.ndarray
    people: np.ndarray
    templates: np.ndarray
    codes: np.ndarray
    """(walks, bytes): the list's number, then the quantised vector."""
    error: np.ndarray = field(default_factory=lambda: np.array([0.04]))  # where a file lacks it
    """The standard deviation of the codes' squared distances about the true ones, among near walks."""

    @classmethod
    def train(cls, contents: Contents) -> "Codes":
        """Holds no walks yet."""
        faiss = _faiss()
        ids = contents.rows().ids
        lists = max(1, min(round(2 * len(ids) ** 0.5), len(ids) // _TRAINING_WALKS_PER_LIST))
        count = min(len(ids), lists * _TRAINING_WALKS_PER_LIST)
        sample = contents.vectors(np.sort(np.random.default_rng(0).choice(ids, count, replace=False)))
        projection = _principal_axes(sample, many_allowed=2 * len(ids) <= _MOST_WITH_LONG_CODES)
        axes = projection.shape[1]
        index = _untrained_index(lists, axes, axes if len(ids) <= _MOST_WITH_LONG_CODES else axes // 2)
        index.train(sample @ projection)
        centroids, codebook = index.quantizer.reconstruct_n(), faiss.vector_to_array(index.pq.centroids)
        no_codes = np.empty((0, index.sa_code_size()), np.uint8)
        error = np.array([_error(index, sample, projection)])
        none = ids[:0]
        return cls(projection, centroids, codebook, np.array([len(ids)]), none, none, none, no_codes, error)

    def with_new_walks(self, contents: Contents) -> "Codes":
        new = contents.rows(after=int(self.ids.max(initial=0)))
        if not len(new.ids):
            return self
        encode = self._empty_index().sa_encode
        codes = [encode(contents.vectors(ids) @ self.projection) for ids in _chunks(new.ids)]
        return replace(
            self,
            ids=np.concatenate([self.ids, new.ids]),
            people=np.concatenate([self.people, new.people]),
            templates=np.concatenate([self.templates, new.templates]),
            codes=np.concatenate([self.codes, *codes]),
        )

    def only(self, rows: Rows) -> "Codes":
        return replace(self, **vars(rows), codes=self.codes[np.isin(self.ids, rows.ids)])

    def fast_scan_index(self) -> Any:
        faiss = _faiss()
        index = self._empty_index()
        positions = np.arange(len(self.codes))  # held here, since FAISS before 1.14 would free it too soon
        index.add_sa_codes(self.codes, positions)
        fast: Any = faiss.IndexIVFPQFastScan(index)
        fast.referenced_objects = [index]  # it borrows the quantiser
        return fast

    def decoded_index(self) -> Any:
        """A flat index of what the codes stand for, which a GPU can take without the vectors being read."""
        flat, decode = _faiss().IndexFlatL2(self.centroids.shape[1]), self._empty_index().sa_decode
        for codes in _chunks(self.codes):
            flat.add(decode(codes))
        return flat

    def projector(self) -> Any:
        """In FAISS, because NumPy's threads would go on spinning, and take cores from the scan."""
        faiss = _faiss()
        transform = faiss.LinearTransform()
        transform.d_in, transform.d_out = self.projection.shape
        faiss.copy_array_to_vector(self.projection.T.ravel(), transform.A)
        transform.is_trained = True
        return transform

    def _empty_index(self) -> Any:
        faiss = _faiss()
        lists, dimensions = self.centroids.shape
        is_long = 8 * self.codes.shape[1] >= _CODE_BITS * dimensions
        index = _untrained_index(lists, dimensions, dimensions if is_long else dimensions // 2)
        index.quantizer.add(self.centroids)
        faiss.copy_array_to_vector(self.codebook.reshape(index.pq.centroids.size()), index.pq.centroids)
        index.is_trained = True
        return index


class ApproximateIndex:
    depth = 20
    """Walks to measure exactly, since the codes give only a rough order."""

    def __init__(self, contents: Contents, codes: Codes, gpu: int | None = None) -> None:
        self.rows = Rows(codes.ids, codes.people, codes.templates)
        self.templates = Templates(self.rows)
        self.doubt = _ERRORS_IN_DOUBT * float(codes.error[0])
        """A walk that seems this much further than the nearest may still be nearer."""
        self._contents = contents
        self._projector = codes.projector()
        self._index = codes.fast_scan_index()
        self._gpu = None if gpu is None else _on_gpu(codes.decoded_index(), gpu)

    def shortlist(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """(queries, length) rough squared distances and positions in `rows`, padded with -1.

        A longer list looks into more inverted lists, and the longest into all.
        """
        _faiss()
        reduced = self._projector.apply(queries)
        if self._gpu and length <= _LARGEST_GPU_SHORTLIST:
            return self._gpu.search(reduced, length)
        lists, effort = self._index.nlist, _SCANNING_FOR_MANY if self._index.d > _FEW_AXES else 1
        wanted = max((_CODES_SCANNED + 8 * length) / len(self.rows.ids) * lists, _LISTS_SCANNED)
        self._index.nprobe = min(math.ceil(effort * wanted), lists)
        self._index.implem = _LISTS_IN_PARALLEL if len(queries) == 1 else 0
        return self._index.search(reduced, length)

    def vectors(self, positions: np.ndarray) -> np.ndarray:
        return self._contents.vectors(self.rows.ids[positions])


Index = ExactIndex | ApproximateIndex


def faiss_has_gpu() -> bool:
    return _faiss().get_num_gpus() > 0


def _faiss() -> Any:
    """Call it in each thread before FAISS works, because OpenMP keeps its number of threads by thread.

    On macOS the wheels of torch and faiss each bring an OpenMP runtime, and two abort the process.
    """
    if on_macos := sys.platform == "darwin":
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    import faiss

    if on_macos:
        faiss.omp_set_num_threads(1)
    return faiss


def _on_gpu(index: Any, gpu: int) -> Any:
    return _faiss().index_cpu_to_gpus_list(index, gpus=[gpu])


def _untrained_index(lists: int, dimensions: int, parts: int) -> Any:
    faiss = _faiss()
    index = faiss.IndexIVFPQ(faiss.IndexFlatL2(dimensions), dimensions, lists, parts, _CODE_BITS)
    index.by_residual = False
    return index


def _principal_axes(sample: np.ndarray, many_allowed: bool) -> np.ndarray:
    """Rotated at random, so that each part of the code carries an equal share of the variance."""
    centred = sample - sample.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    many = many_allowed and variances[-_FEW_AXES:].sum() < _VARIANCE_KEPT * variances.sum()
    count = _MANY_AXES if many else _FEW_AXES
    axes, rotation = axes[:, -count:], np.linalg.qr(np.random.default_rng(0).normal(size=(count, count)))[0]
    return (axes @ rotation[: axes.shape[1]]).astype(np.float32)


def _error(index: Any, sample: np.ndarray, projection: np.ndarray) -> float:
    faiss = _faiss()
    queries, others = np.split(sample, [min(_ERROR_QUERIES, len(sample) // 2)])
    near = faiss.knn(queries, others, min(_ERROR_NEIGHBOURS, len(others)))
    coded = index.sa_decode(index.sa_encode(others[near[1].ravel()] @ projection))
    differences = coded.reshape(*near[1].shape, -1) - (queries @ projection)[:, None]
    return float(np.std(np.vecdot(differences, differences) - near[0]))


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
