"""Who walked when in a recording: a lane for each person, and a bar for each walk."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from gaitembed.report.page import tag
from gaitembed.walks.table import Track

_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


@dataclass(frozen=True)
class Lane:
    """One person in the recording."""

    name: str
    verdict: str
    walks: Sequence[Track]
    anchor: str | None
    """The id of their block on the page, if they have one."""


def timeline(title: str, lanes: Sequence[Lane]) -> Element:
    last = max(walk.end for lane in lanes for walk in lane.walks)
    step = next((step for step in _TICK_SECONDS if last <= 8 * step), _TICK_SECONDS[-1])
    length = step * (int(last // step) + 1)
    ticks = (
        tag("span", clock(time), style=f"left:{time / length:.2%}") for time in range(0, length + 1, step)
    )
    rows = [part for lane in lanes for part in _lane(lane, length)]
    grid = tag("div.lanes", *rows, tag("div.axis", *ticks), style=f"--tick:{step / length:.4%}")
    return tag("section.timeline", tag("h3", "Who walked when in ", tag("bdi", title)), grid)


def clock(seconds: float, decimals: int = 0) -> str:
    """As a player shows it: 1:05, or 1:05.2."""
    minutes, seconds = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{seconds:0{2 + decimals + bool(decimals)}.{decimals}f}"


def times_of(walk: Track) -> str:
    return f"{clock(walk.start, 1)} to {clock(walk.end, 1)}"


def _lane(lane: Lane, length: float) -> list[Element]:
    link = {"href": f"#{lane.anchor}"} if lane.anchor else {}
    bars = (
        tag(
            f"a.{lane.verdict}",
            title=times_of(walk),
            style=f"left:{walk.start / length:.2%};width:{(walk.end - walk.start) / length:.2%}",
            **link,
        )
        for walk in lane.walks
    )
    name = tag("a", tag("span", f"Track {lane.walks[0].number} "), tag("bdi", lane.name), **link)
    return [name, tag("div.lane", *bars)]
