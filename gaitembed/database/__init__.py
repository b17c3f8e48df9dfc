"""The SQLite file of a gallery. It lies below the reader, since a gallery is also a source."""

from gaitembed.database.connection import is_gallery
from gaitembed.database.source import gallery_table

__all__ = ["gallery_table", "is_gallery"]
