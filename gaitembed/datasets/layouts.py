"""The published layouts, each as the last few names in the path of one walk."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gaitembed.listing import PICKLES, is_a
from gaitembed.walks.table import Walk


@dataclass(frozen=True)
class Layout:
    name: str
    pattern: str
    """Names from the data set's root down to a walk, with a group for each label."""
    energy: bool = False
    """A walk is one energy image, not a folder."""
    pickled: bool = False

    @cached_property
    def depth(self) -> int:
        return self.pattern.count("/") + 1

    @cached_property
    def _names(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE)

    def walk(self, path: str) -> Walk | None:
        match = self._names.fullmatch("/".join(path.rsplit(os.sep, self.depth)[1:]))
        return Walk(path, **match.groupdict()) if match else None  # type: ignore[arg-type]

    def root_of(self, file: Path) -> Path | None:
        """The root of the data set, if `file` is one of its frames, pickles or energy images."""
        path = file if self.energy else file.parent
        if is_a(file.name, PICKLES) != self.pickled or not self.walk(str(path)):
            return None
        return path.parents[self.depth - 1]


_CASIA_B = r"(?P<subject>\d{3})/(?P<sequence>(?:nm|bg|cl)-\d\d)/(?P<view>\d{3})"

CASIA_A = Layout("casia-a", r"(?P<subject>.+)/(?P<view>00|45|90)_(?P<sequence>[1-4])")
OPENGAIT = Layout("opengait", r"(?P<subject>.+)/(?P<sequence>.+)/(?P<view>.+)", pickled=True)

# The first that fits is taken.
LAYOUTS = (
    Layout("oumvlp", r"Silhouette_(?P<view>\d{3})-(?P<sequence>0[01])/(?P<subject>\d{5})"),
    Layout("oumvlp", r"(?P<view>\d{3})-(?P<sequence>0[01])/(?P<subject>\d{5})\.png", energy=True),
    Layout("oumvlp", r"(?P<subject>\d{5})/(?P<sequence>0[01])/(?P<view>\d{3})", pickled=True),
    # OpenGait's rearrangement of the raw files, before it pickles them.
    Layout("oumvlp", r"(?P<subject>\d{5})/(?P<sequence>0[01])/(?P<view>\d{3})"),
    Layout("oulp", r"Seq(?P<sequence>0[01])/(?P<subject>\d{7})"),
    Layout("casia-b", _CASIA_B),
    Layout("casia-b", _CASIA_B, pickled=True),
    Layout(
        "casia-b",
        r"(?P<subject>\d{3})/(?P<sequence>(?:nm|bg|cl)-\d\d)/(?P=subject)-(?P=sequence)-(?P<view>\d{3})\.png",
        energy=True,
    ),
    CASIA_A,
    OPENGAIT,
)


def recognise(file: Path) -> tuple[Layout, Path] | None:
    """The layout that a file belongs to, and the root of its data set."""
    return next(((layout, root) for layout in LAYOUTS if (root := layout.root_of(file))), None)


# CASIA repeats the labels in each file's name, so a walk that was copied elsewhere still tells them.
_FILE_NAMES = {
    "casia-a": re.compile(r"(?P<subject>[a-z]+)-(?P<view>00|45|90)_(?P<sequence>[1-4])-\d{3}"),
    "casia-b": re.compile(r"(?P<subject>\d{3})-(?P<sequence>(?:nm|bg|cl)-\d\d)-(?P<view>\d{3})(?:-\d{3})?"),
}


def named_walk(path: str, file: Path) -> tuple[str, Walk] | None:
    """The layout and labels that the name of one of the walk's files gives."""
    for name, pattern in _FILE_NAMES.items():
        if match := pattern.fullmatch(file.stem):
            return name, Walk(path, match["subject"], match["view"], match["sequence"])
    return None
