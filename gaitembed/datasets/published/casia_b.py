"""CASIA-B: 124 people from 11 views, walking normally, with a bag and in a coat."""

from dataclasses import replace

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet
from gaitembed.datasets.splits import numbered

_SPLITS = {
    size: numbered(train=range(1, last + 1), test=range(last + 1, 125), spelling="{:03d}")
    for size, last in (("st", 24), ("mt", 62), ("lt", 74))
}
_PROTOCOL = Protocol(
    "casia-b",
    gallery=("nm-01", "nm-02", "nm-03", "nm-04"),
    probes={"NM": ("nm-05", "nm-06"), "BG": ("bg-01", "bg-02"), "CL": ("cl-01", "cl-02")},
    views=tuple(f"{view:03d}" for view in range(0, 181, 18)),
    people=_SPLITS["lt"],
)
_SUBJECT, _SEQUENCE, _VIEW = r"(?P<subject>\d{3})", r"(?P<sequence>(?:nm|bg|cl)-\d\d)", r"(?P<view>\d{3})"

DATA_SET = DataSet(
    "casia-b",
    protocols=(
        _PROTOCOL,
        *(
            replace(_PROTOCOL, name=f"casia-b-{size}", people=_SPLITS[size], fixed_split=True)
            for size in _SPLITS
        ),
    ),
    frames=(f"{_SUBJECT}/{_SEQUENCE}/{_VIEW}",),
    pickles=(f"{_SUBJECT}/{_SEQUENCE}/{_VIEW}",),
    geis=(rf"{_SUBJECT}/{_SEQUENCE}/(?P=subject)-(?P=sequence)-{_VIEW}\.png",),
    file_name=rf"{_SUBJECT}-{_SEQUENCE}-{_VIEW}(?:-\d{{3}})?",
)
