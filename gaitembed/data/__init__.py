"""From files on disk to one table of walks, and from its rows to aligned frames."""
