"""FAISS indexes that shortlist walks: every vector while there are few, compressed codes when many.

faiss is imported where it is used: on macOS, its OpenMP runtime and torch's can crash one process.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gaitembed.database.rows import Rows, Store

LARGEST_EXACT = 20_000

_REDUCED_DIMENSIONS = 128
_CODE_BITS = 4  # what fast-scan needs: a table of 16 distances fits one SIMD register
_MOST_WITH_LONG_CODES = 6_000_000  # those of twice as many walks just fit SQLite's largest value, 1 GB
_TRAINING_WALKS_PER_LIST = 40
_CODES_SCANNED, _LISTS_SCANNED = 60_000, 120  # at least, for one query
_ERRORS_IN_DOUBT = 3
_ERROR_QUERIES, _ERROR_NEIGHBOURS = 256, 8
_LARGEST_GPU_SHORTLIST = 2048
_CHUNK = 16_384


class ExactIndex:
    depth = 8
    """Walks to measure again, since FAISS's squared distances lose precision near zero."""
    doubt = 0.0

    def __init__(self, store: Store, rows: Rows, on_gpu: bool = False) -> None:
        import faiss

        self.rows = rows
        self._flat = faiss.IndexFlatL2(store.vectors(rows.ids[:1]).shape[1])
        for ids in _chunks(rows.ids):
            self._flat.add(store.vectors(ids))
        self._gpu = faiss.index_cpu_to_all_gpus(self._flat) if on_gpu else None

    def shortlist(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """(queries, length) squared distances and positions in `rows`, nearest first."""
        index = self._gpu if self._gpu and length <= _LARGEST_GPU_SHORTLIST else self._flat
        return index.search(queries, length)

    def vectors(self, positions: np.ndarray) -> np.ndarray:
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
    codes: np.ndarray
    """(walks, bytes): the list's number, then the quantised vector."""
    error: np.ndarray = field(default_factory=lambda: np.array([0.04]))  # where a file lacks it
    """The standard deviation of the codes' squared distances about the true ones, among near walks."""

    @classmethod
    def train(cls, store: Store) -> "Codes":
        """Holds no walks yet."""
        import faiss

        ids = store.rows().ids
        lists = max(1, min(round(2 * len(ids) ** 0.5), len(ids) // _TRAINING_WALKS_PER_LIST))
        count = min(len(ids), lists * _TRAINING_WALKS_PER_LIST)
        sample = store.vectors(np.sort(np.random.default_rng(0).choice(ids, count, replace=False)))
        projection = _principal_axes(sample)
        parts = _REDUCED_DIMENSIONS // (1 if len(ids) <= _MOST_WITH_LONG_CODES else 2)
        index = _untrained_index(lists, _REDUCED_DIMENSIONS, parts)
        index.train(sample @ projection)
        centroids, codebook = index.quantizer.reconstruct_n(), faiss.vector_to_array(index.pq.centroids)
        no_codes = np.empty((0, index.sa_code_size()), np.uint8)
        error = np.array([_error(index, sample, projection)])
        return cls(projection, centroids, codebook, np.array([len(ids)]), ids[:0], ids[:0], no_codes, error)

    def with_new_walks(self, store: Store) -> "Codes":
        new = store.rows(after=int(self.ids.max(initial=0)))
        encode = self._empty_index().sa_encode
        codes = [encode(store.vectors(ids) @ self.projection) for ids in _chunks(new.ids)]
        return replace(
            self,
            ids=np.concatenate([self.ids, new.ids]),
            people=np.concatenate([self.people, new.people]),
            codes=np.concatenate([self.codes, *codes]),
        )

    def only(self, rows: Rows) -> "Codes":
        return replace(self, ids=rows.ids, people=rows.people, codes=self.codes[np.isin(self.ids, rows.ids)])

    def fast_scan_index(self) -> Any:
        import faiss

        index = self._empty_index()
        index.add_sa_codes(self.codes, np.arange(len(self.codes)))
        fast: Any = faiss.IndexIVFPQFastScan(index)
        fast.referenced_objects = [index]  # it borrows the quantiser
        return fast

    def projector(self) -> Any:
        """In FAISS, because NumPy's threads would go on spinning, and take cores from the scan."""
        import faiss

        transform = faiss.LinearTransform()
        transform.d_in, transform.d_out = self.projection.shape
        faiss.copy_array_to_vector(self.projection.T.ravel(), transform.A)
        transform.is_trained = True
        return transform

    def _empty_index(self) -> Any:
        import faiss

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

    def __init__(self, store: Store, codes: Codes) -> None:
        self.rows = Rows(codes.ids, codes.people)
        self.doubt = _ERRORS_IN_DOUBT * float(codes.error[0])
        """A walk that seems this much further than the nearest may still be nearer."""
        self._store = store
        self._projector = codes.projector()
        self._index = codes.fast_scan_index()

    def shortlist(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """(queries, length) rough squared distances and positions in `rows`, padded with -1.

        A longer list looks into more inverted lists, and the longest into all.
        """
        share = min(1, (_CODES_SCANNED + 8 * length) / len(self.rows.ids))
        self._index.nprobe = min(max(math.ceil(share * self._index.nlist), _LISTS_SCANNED), self._index.nlist)
        return self._index.search(self._projector.apply(queries), length)

    def vectors(self, positions: np.ndarray) -> np.ndarray:
        return self._store.vectors(self.rows.ids[positions])


Index = ExactIndex | ApproximateIndex


def faiss_has_gpu() -> bool:
    import faiss

    return faiss.get_num_gpus() > 0


def _untrained_index(lists: int, dimensions: int, parts: int) -> Any:
    import faiss

    index = faiss.IndexIVFPQ(faiss.IndexFlatL2(dimensions), dimensions, lists, parts, _CODE_BITS)
    index.by_residual = False
    return index


def _principal_axes(sample: np.ndarray) -> np.ndarray:
    """Rotated at random, so that each part of the code carries an equal share of the variance."""
    centred = sample - sample.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -_REDUCED_DIMENSIONS:]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(_REDUCED_DIMENSIONS,) * 2))[0]
    return (axes @ rotation[: axes.shape[1]]).astype(np.float32)


def _error(index: Any, sample: np.ndarray, projection: np.ndarray) -> float:
    import faiss

    queries, others = np.split(sample, [min(_ERROR_QUERIES, len(sample) // 2)])
    near = faiss.knn(queries, others, min(_ERROR_NEIGHBOURS, len(others)))
    coded = index.sa_decode(index.sa_encode(others[near[1].ravel()] @ projection))
    differences = coded.reshape(*near[1].shape, -1) - (queries @ projection)[:, None]
    return float(np.std(np.vecdot(differences, differences) - near[0]))


def _chunks(ids: np.ndarray) -> list[np.ndarray]:
    return [ids[start : start + _CHUNK] for start in range(0, len(ids), _CHUNK)]
