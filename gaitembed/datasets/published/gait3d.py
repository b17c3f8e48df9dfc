"""Gait3D: 4,000 people in a supermarket, seen by 39 cameras."""

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet

_WALK = r"(?P<subject>.+)/(?P<sequence>(?P<view>camid\d+)_videoid\d+/seq\d+)"

DATA_SET = DataSet(
    "gait3d",
    protocols=(
        Protocol("gait3d", pooled=True, listed_probes=True, skips_mateless=True, needs_list="Gait3D.json"),
    ),
    frames=(_WALK,),
    pickles=(_WALK,),
)
