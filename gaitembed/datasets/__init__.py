"""The published data sets: how each is laid out, who is tested, and by which protocol."""

from gaitembed.datasets.catalogue import DATA_SETS, data_set_of, named_walk, protocol_for, recognise
from gaitembed.datasets.protocols import Protocol, Task
from gaitembed.datasets.record import DataSet, Layout
from gaitembed.datasets.trees import list_walks

__all__ = [
    "DATA_SETS",
    "DataSet",
    "Layout",
    "Protocol",
    "Task",
    "data_set_of",
    "list_walks",
    "named_walk",
    "protocol_for",
    "recognise",
]
