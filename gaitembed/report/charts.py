"""Charts of percentages: lines as inline SVG, and a heat map as a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from gaitembed.evaluation.results import Curve
from gaitembed.report.colours import ACCURACY, coloured
from gaitembed.report.page import tag

_WIDTH, _HEIGHT = 480, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 464, 10, 256
_MOST_MARKED_POINTS = 20
_DARK_FROM = 72


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: Sequence[float]
    """Ascending. The first and the last are the axis's ends."""
    logarithmic: bool = False

    def place(self, value: float, start: float, end: float) -> float:
        scale = math.log if self.logarithmic else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return start + (end - start) * ((scale(value) - low) / (high - low) if high > low else 0.5)


def line_chart(lines: Mapping[tuple[str, str], Curve], across: Axis, up_label: str) -> Element:
    """Each line is keyed by its name and its style: `blue`, `orange` or `dashed`."""
    up = Axis(up_label, range(0, 101, 20))
    marks, legend = [], []
    for (name, style), curve in lines.items():
        points = [(across.place(x, _LEFT, _RIGHT), up.place(y, _BOTTOM, _TOP)) for x, y in curve.items()]
        dots = [
            tag("circle", tag("title", f"{name} at {x:g}: {y:.2f}%"), cx=cx, cy=cy, r=3)
            for (x, y), (cx, cy) in zip(curve.items(), points, strict=True)
            if len(points) <= _MOST_MARKED_POINTS
        ]
        line = tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
        marks.append(tag(f"g.{style}", line, *dots))
        legend.append(tag("span", tag(f"i.{style}"), name))
    label = f"{up.label} against {across.label}"
    drawing = tag(
        "svg", *_axes(across, up), *marks, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=label
    )
    return tag("div", drawing, tag("p.legend", *legend))


def heat_map(views: Sequence[str], scores: Mapping[tuple[str, str], float | None]) -> Element:
    """`scores` is by row and then column."""
    names = [view or "(none)" for view in views]
    rows = (
        tag("tr", tag("th", name, title=name), *(_heat_cell(scores[row, column]) for column in views))
        for row, name in zip(views, names, strict=True)
    )
    heading = tag("tr", tag("th"), *(tag("th", name, title=name) for name in names))
    return tag("div.scrolls", tag("table.heat", heading, *rows, style=f"--views:{len(views)}"))


def _heat_cell(score: float | None) -> Element:
    if score is None:
        return tag("td.empty", "n/a")
    colour = coloured(score / 100, ACCURACY).tobytes().hex()
    selector = "td.dark" if score >= _DARK_FROM else "td"
    return tag(selector, f"{score:.0f}", title=f"{score:.2f}%", style=f"background:#{colour}")


def _axes(across: Axis, up: Axis) -> list[Element]:
    parts = [
        tag("text.title", across.label, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6),
        tag("text.title", up.label, transform=f"translate(14 {(_TOP + _BOTTOM) / 2}) rotate(-90)"),
    ]
    for tick in across.ticks:
        x = across.place(tick, _LEFT, _RIGHT)
        parts += [tag("line", x1=x, x2=x, y1=_TOP, y2=_BOTTOM), tag("text", f"{tick:g}", x=x, y=_BOTTOM + 18)]
    for tick in up.ticks:
        y = up.place(tick, _BOTTOM, _TOP)
        parts += [
            tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y),
            tag("text.end", f"{tick:g}", x=_LEFT - 8, y=y + 4),
        ]
    return parts
