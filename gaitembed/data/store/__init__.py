"""The packed store: every aligned frame in one memory-mapped array, with the table beside it."""

from gaitembed.data.store.preparing import prepare, write_store
from gaitembed.data.store.reading import HEADER, Store, is_store, require_usable, store_of

__all__ = ["HEADER", "Store", "is_store", "prepare", "require_usable", "store_of", "write_store"]
