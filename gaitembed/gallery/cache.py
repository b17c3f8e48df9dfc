"""The index's codes and the calibration: slow to compute, so every write leaves them ready in the file."""

from typing import TypeVar

from gaitembed.database.rows import Rows, Store
from gaitembed.gallery import index
from gaitembed.gallery.index import ApproximateIndex, Codes, ExactIndex, Index
from gaitembed.gallery.threshold import Calibration

Cached = TypeVar("Cached", Codes, Calibration)

# Give one a new name when its meaning changes: older files then have it computed afresh.
_NAMES = {Codes: "codes-1", Calibration: "calibration-1"}
_GROWTH_BEFORE_RETRAINING = 2


def index_kind(walks: int) -> str:
    return "exact" if walks <= index.LARGEST_EXACT else "approximate"


def refresh(store: Store) -> None:
    """Call in the transaction that changed the walks, so that the cache is never out of date."""
    size, codes = store.size(), _read(store, Codes)
    store.clear_cache()
    if index_kind(size) == "approximate":
        if codes is None or size > _GROWTH_BEFORE_RETRAINING * codes.size_at_training[0]:
            codes = Codes.train(store)
        store.cache(_NAMES[Codes], vars(codes.with_new_walks(store)))
    if size:
        store.cache(_NAMES[Calibration], vars(calibration(store)))


def open_index(store: Store, rows: Rows | None = None, on_gpu: bool = False) -> Index:
    """Over the given rows, or all."""
    if on_gpu or index_kind(len(rows.ids) if rows else store.size()) == "exact":
        return ExactIndex(store, rows or store.rows(), on_gpu)
    codes = _read(store, Codes) or Codes.train(store).with_new_walks(store)
    return ApproximateIndex(store, codes.only(rows) if rows else codes)


def calibration(store: Store) -> Calibration:
    """Of the whole gallery."""
    return _read(store, Calibration) or Calibration.measure(
        open_index(store), store.trained_people(), store.pushed_apart()
    )


def _read(store: Store, kind: type[Cached]) -> Cached | None:
    arrays = store.cached(_NAMES[kind])
    return kind(**arrays) if arrays else None
