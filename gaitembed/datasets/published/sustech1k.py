"""SUSTech1K: 1,050 people from 12 views, by camera and LiDAR. We read the camera's silhouettes."""

from pathlib import Path

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet
from gaitembed.walks.table import Walk


def _silhouettes(walks: list[Walk], root: Path) -> list[Walk]:
    """The raw release has a folder for each sensor and form of a walk."""
    folders = ((walk, Path(walk.path).name) for walk in walks)
    return [walk for walk, folder in folders if folder in (walk.view, "Sils_aligned")]


_WALK = r"(?P<subject>\d{4})/(?P<sequence>\d\d(?:-[a-z0-9]+)+)/(?P<view>\d{3}(?:-far|-near)?)"

DATA_SET = DataSet(
    "sustech1k",
    protocols=(
        Protocol(
            "sustech1k",
            gallery=("*00-nm*",),
            # A walk may have several attributes, and is then in several sets.
            probes={
                "Overall": ("*01*", "*02*", "*03*", "*04*"),
                "Normal": ("*01-nm*",),
                "Bag": ("*bg*",),
                "Clothing": ("*cl*",),
                "Carrying": ("*cr*",),
                "Umbrella": ("*ub*",),
                "Uniform": ("*uf*",),
                "Occlusion": ("*oc*",),
                "Night": ("*nt*",),
            },
            needs_list="SUSTech1K.json",
        ),
    ),
    frames=(rf"{_WALK}/(?:Sils_\w+|RGB_raw|PCDs\w*|Pose)",),
    pickles=(_WALK,),
    relabel=_silhouettes,
)
