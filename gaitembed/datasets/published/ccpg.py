"""CCPG: 200 people in several outfits, seen by 10 cameras."""

from dataclasses import replace
from pathlib import Path

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet
from gaitembed.datasets.splits import numbered
from gaitembed.walks.table import Walk


def _cameras(walks: list[Walk], root: Path) -> list[Walk]:
    """A view that is a bare number would be taken for an angle."""
    return [replace(walk, view=f"cam{walk.view}") for walk in walks]


# The sets change all the clothes, the top, the trousers, and only add a bag.
_GAIT = Protocol(
    "ccpg",
    probes={"CL": ("U0_D0", "U0_D0_BG"), "UP": ("U3_D3",), "DN": ("U1_D0",), "BG": ("U0_D0_BG",)},
    galleries={"CL": ("U1_D1", "U2_D2", "U3_D3"), "UP": ("U0_D3",), "DN": ("U1_D1",), "BG": ("U0_D0",)},
    people=numbered(train=range(100), test=range(100, 200), spelling="{:03d}"),
)
_WALK = r"(?P<subject>\d{3})/(?P<sequence>U\d_D\d(?:_BG)?)/(?P<view>\d+)_\d+"

DATA_SET = DataSet(
    "ccpg",
    protocols=(
        _GAIT,
        replace(_GAIT, name="ccpg-reid", pooled=True, other_view_mates=True, skips_mateless=True),
    ),
    frames=(_WALK,),
    pickles=(_WALK,),
    relabel=_cameras,
)
