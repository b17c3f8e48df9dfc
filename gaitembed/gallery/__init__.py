"""Enrolled people, and the search among them. Importing this loads neither torch nor faiss."""

from gaitembed.database import is_gallery
from gaitembed.gallery.api import Gallery
from gaitembed.gallery.results import Added, Audit, Match, Query, Result

__all__ = ["Added", "Audit", "Gallery", "Match", "Query", "Result", "is_gallery"]
