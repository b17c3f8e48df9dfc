"""The published data sets: how each is laid out, and its protocols."""
