"""The page of `eval --report`."""

import math
import os
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from gaitembed.errors import GaitError
from gaitembed.evaluation.results import Cell, Confusion, Curve, Diagnosis, Evaluation, summarise
from gaitembed.report.charts import Axis, heat_map, line_chart
from gaitembed.report.notes import title_of
from gaitembed.report.page import table, tag, write_page
from gaitembed.report.tables import HEADINGS, of_method, probes_named

_VIEW_LINES = {
    "same_view": ("Same view", "blue"),
    "cross_view": ("Cross-view", "orange"),
    "all_views": ("All views", "blue"),
}
_METRIC_STYLES = {"rank1": "blue", "rank5": "orange", "chance": "dashed"}


def write_evaluation_report(path: str | os.PathLike[str], *folds: Evaluation) -> None:
    """Writes the page of `eval --report`: the tables, the curves and the worst confusions.

    Args:
        path: The HTML file. Only an earlier report is replaced.
        *folds: One evaluation, or several to average, each made with `diagnose=True`.

    Raises:
        GaitError: An evaluation has no curves, or `path` holds a file of another kind.

    Example:
        >>> write_evaluation_report("report.html", gaitembed.evaluate(model, "people/", diagnose=True))
    """
    if not folds or any(fold.diagnoses is None for fold in folds):
        raise GaitError(
            "a report needs an evaluation's curves. Give what `evaluate(..., diagnose=True)` returns."
        )
    scores = of_method(folds)
    parts = [tag("p.lead", scores.title)]
    parts += [tag("p.note", f"Data: {data}") for data in dict.fromkeys(fold.data for fold in folds) if data]
    for name, (heading, *rows) in scores.captioned:
        caption = [tag("h3", name)] if name else []
        parts.append(tag("section.scrolls", *caption, table(heading, rows, "scores")))
    parts += [tag("p.note", note) for note in scores.notes]
    for number, fold in enumerate(folds, 1):
        run = f"Run {number}. {title_of([fold])}" if len(folds) > 1 else ""
        for name, diagnosis in (fold.diagnoses or {}).items():
            if title := f"{run} {probes_named(name, len(fold.probe_sets))}".strip():
                parts.append(tag("h2", title))
            parts.append(tag("div.panels", *_panels(fold.probe_sets[name], diagnosis)))
    write_page(path, "Evaluation", *parts)


def _panels(cells: Sequence[Cell], diagnosis: Diagnosis) -> Iterator[Element]:
    views = list(dict.fromkeys(cell.probe_view for cell in cells))
    if not cells[0].pooled:
        yield _panel(
            "Rank-1 by view pair",
            "A row is the probes' view, and a column the gallery's. Darker is better.",
            heat_map(views, {(cell.probe_view, cell.gallery_view): cell.rank1 for cell in cells}),
        )
        yield _panel(
            "Accuracy by view difference",
            "The mean over the view pairs that far apart.",
            _by_difference(cells),
        )
    yield _panel("CMC", "Probes with a walk of the same person at this rank or better.", _cmc(diagnosis.cmc))
    yield _panel(
        "ROC", "Pairs of walks, as the threshold loosens. The mean over view pairs.", _roc(diagnosis.roc)
    )
    yield _panel(
        "Worst confusions",
        "The most frequent wrong answers, each with the search in which the right one fell furthest.",
        _confusions(diagnosis.confusions),
    )


def _panel(title: str, explanation: str, content: Element) -> Element:
    return tag("section", tag("h3", title), tag("p.note", explanation), content)


def _by_difference(cells: Sequence[Cell]) -> Element:
    summary = summarise(cells)
    lines = {
        (HEADINGS[metric], style): {
            float(angle): score
            for angle, score in summary[metric]["by_view_difference"].items()
            if score is not None
        }
        for metric, style in _METRIC_STYLES.items()
    }
    widest = max(cell.view_difference or 0 for cell in cells)
    step = 30 if widest > 90 else 15 if widest > 30 else 10
    return line_chart(
        lines, Axis("View difference (degrees)", range(0, math.ceil(widest) + step, step)), "Probes (%)"
    )


def _cmc(curves: dict[str, Curve]) -> Element:
    last = int(max(max(curve) for curve in curves.values()))
    ticks = range(1, last + 1) if last <= 10 else [1, *range(5, last, 5), last]
    return line_chart(_named(curves), Axis("Rank", ticks), "Probes (%)")


def _roc(curves: dict[str, Curve]) -> Element:
    if not curves:
        return tag("p", "No view pair has both pairs of one person and pairs of two people.")
    first = math.floor(math.log10(min(min(curve) for curve in curves.values())))
    rates = Axis("False accepts (%)", [10.0**power for power in range(first, 3)], logarithmic=True)
    return line_chart(_named(curves), rates, "True accepts (%)")


def _named(curves: dict[str, Curve]) -> dict[tuple[str, str], Curve]:
    return {_VIEW_LINES[kind]: curve for kind, curve in curves.items()}


def _confusions(confusions: Sequence[Confusion]) -> Element:
    if not confusions:
        return tag("p", "Nobody who was in the gallery was taken for another person.")
    heading = ("Person", "Taken for", "Searches", "Worst rank", "Probe view", "Gallery view")
    rows = []
    for each in confusions:
        times, rank = f"{each.times:,} of {each.searches:,}", f"{each.worst_rank:,}"
        rows.append((each.subject, each.taken_for, times, rank, each.probe_view, each.gallery_view))
    return tag("div.scrolls", table(heading, rows, "confusions"))
