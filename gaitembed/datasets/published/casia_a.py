"""CASIA-A: 20 people, who walk in three directions. Direction 00 is the side view."""

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet

DATA_SET = DataSet(
    "casia-a",
    protocols=(Protocol("casia-a", gallery=("1", "2"), probes={"": ("3", "4")}, views=("00", "45", "90")),),
    frames=(r"(?P<subject>.+)/(?P<view>00|45|90)_(?P<sequence>[1-4])",),
    file_name=r"(?P<subject>[a-z]+)-(?P<view>00|45|90)_(?P<sequence>[1-4])-\d{3}",
    alignment="robust",
)
