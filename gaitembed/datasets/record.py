"""The record that describes a data set."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from gaitembed.datasets.protocols import Protocol
from gaitembed.listing import PICKLES, is_a
from gaitembed.walks.table import Split, Walk


@dataclass(frozen=True, eq=False)
class DataSet:
    """All that we know of one data set. Each file in `published/` defines one, as `DATA_SET`.

    A pattern is a regular expression for the names from the data set's root down to one walk, joined by `/`.
    Its groups `subject`, `view` and `sequence` give the walk's labels.

    Example:
        >>> days = Protocol("corridor", gallery=("day1",), probes={"": ("day2",)})
        >>> DATA_SET = DataSet("corridor", (days,), frames=("person(?P<subject>.+)/(?P<sequence>day[12])",))
    """

    name: str
    """In lower case. It is the `layout` of its tables."""
    protocols: tuple[Protocol, ...]
    """The first is the default."""
    frames: tuple[str, ...] = ()
    """The patterns of a folder of silhouettes."""
    pickles: tuple[str, ...] = ()
    """The patterns of a folder that holds a walk as a pickled array."""
    geis: tuple[str, ...] = ()
    """The patterns of a gait energy image."""
    alignment: Literal["robust", "standard"] = "standard"
    """For methods that bring none of their own. Papers use the standard one."""
    file_name: str = ""
    """The pattern of a file's name, where that repeats the labels, so that a copied walk still has them."""
    ignored: tuple[str, ...] = ()
    """Folders in the root that no protocol uses."""
    lists: Mapping[str, Callable[[Path], Split]] = field(default_factory=dict)
    """The file name of its own list of people, in lower case, and its reader. OpenGait's JSON needs none."""
    relabel: Callable[[list[Walk], Path], list[Walk]] | None = None
    """Takes the walks as the patterns label them, and the root, where the patterns cannot say everything."""

    @cached_property
    def layouts(self) -> tuple["Layout", ...]:
        return (
            Layout(self, self.frames),
            Layout(self, self.pickles, pickled=True),
            Layout(self, self.geis, energy=True),
        )


@dataclass(frozen=True, eq=False)
class Layout:
    """One form in which a data set lies on disk."""

    data_set: DataSet
    patterns: tuple[str, ...]
    pickled: bool = False
    energy: bool = False
    """A walk is one gait energy image, not a folder."""

    @property
    def name(self) -> str:
        return self.data_set.name

    @cached_property
    def by_depth(self) -> dict[int, list[re.Pattern[str]]]:
        """The patterns by how many names they span, the most first."""
        depths = {pattern: pattern.count("/") + 1 for pattern in self.patterns}
        return {
            depth: [re.compile(pattern, re.IGNORECASE) for pattern in depths if depths[pattern] == depth]
            for depth in sorted(set(depths.values()), reverse=True)
        }

    def walk(self, path: str, depth: int) -> Walk | None:
        """The walk at `path`, if its last `depth` names are those of one."""
        names = "/".join(path.rsplit(os.sep, depth)[1:])
        for pattern in self.by_depth.get(depth, ()):
            if match := pattern.fullmatch(names):
                return labelled(path, match)
        return None

    def depth_of(self, file: Path) -> int:
        """How far below the root lies the walk that `file` belongs to. 0 if it is no file of this layout."""
        if is_a(file.name, PICKLES) != self.pickled:
            return 0
        path = str(file if self.energy else file.parent)
        return next((depth for depth in self.by_depth if self.walk(path, depth)), 0)


def labelled(path: str, match: re.Match[str]) -> Walk:
    labels = match.groupdict("")
    return Walk(path, labels.get("subject", ""), labels.get("view", ""), labels.get("sequence", ""))
