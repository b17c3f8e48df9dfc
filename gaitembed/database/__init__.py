"""The SQLite file of a gallery. It lies below the reader, since a gallery is also a source."""
