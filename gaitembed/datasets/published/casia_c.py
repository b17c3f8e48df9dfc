"""CASIA-C: 153 people from the side, at night in thermal video, at three paces and with a bag."""

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet

_WALK = r"(?P<subject>\d{3})/(?P<sequence>f[nsqb]\d\d)"
_IN_AN_INNER_FOLDER = r"(?P<subject>\d{3})/(?P=subject)/(?P<sequence>f[nsqb]\d\d)"

DATA_SET = DataSet(
    "casia-c",
    protocols=(
        Protocol(
            "casia-c",
            gallery=("fn00", "fn01"),
            probes={"Normal": ("fn02", "fn03"), "Slow": ("fs*",), "Fast": ("fq*",), "Bag": ("fb*",)},
        ),
    ),
    frames=(_WALK, _IN_AN_INNER_FOLDER),
    pickles=(_WALK, f"{_WALK}/.+"),  # OpenGait wants a folder for the view, though there is only one
    alignment="robust",
)
