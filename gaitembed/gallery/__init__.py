"""Enrolled people, and the search among them. Importing this loads neither torch nor faiss."""

from gaitembed.gallery.api import Gallery
from gaitembed.gallery.database import is_gallery
from gaitembed.gallery.results import Added, Match, Query, Result
from gaitembed.gallery.sources import open_table

__all__ = ["Added", "Gallery", "Match", "Query", "Result", "is_gallery", "open_table"]
