"""Enrolled people, and the search among them. Importing this loads neither torch nor faiss."""

from gaitembed.gallery.database import is_gallery
from gaitembed.gallery.sources import open_table

__all__ = ["is_gallery", "open_table"]
