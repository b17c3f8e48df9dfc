"""The view-difference table of one evaluation, or of several folds, as text, CSV and LaTeX."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from itertools import chain

from gaitembed.evaluation.folds import summarise_folds
from gaitembed.evaluation.results import Cell, Evaluation, Summary, summarise
from gaitembed.listing import natural

HEADINGS = {
    "rank1": "Rank-1",
    "rank1_mated": "Rank-1 mated",
    "rank5": "Rank-5",
    "map": "mAP",
    "eer": "EER",
    "chance": "Chance",
}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
)


def as_text(folds: Sequence[Evaluation]) -> str:
    tables = (aligned(name, rows) for name, rows in tables_of(folds, " +- "))
    return "\n\n".join([title_of(folds), *tables, "\n".join(notes_on(folds))])


def aligned(probe_set: str, rows: Sequence[Sequence[str]]) -> str:
    """A table as text, under its probe set's name."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    lines.insert(1, "-" * len(lines[0]))
    return "\n".join([f"{probe_set} probes", *lines] if probe_set else lines)


def as_latex(folds: Sequence[Evaluation]) -> str:
    """One table for each probe set. It needs no package."""
    return "".join(
        latex_table(
            " ".join([title_of(folds), *([f"{name} probes."] if name else []), *notes_on(folds)]), rows
        )
        for name, rows in tables_of(folds, r" $\pm$ ")
    )


def latex_table(caption: str, rows: Sequence[Sequence[str]]) -> str:
    """The caption is plain text, and the entries are LaTeX."""
    heading, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_escaped(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        *(r"\hline", heading, r"\hline", *body, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def latex_escaped(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)


def as_csv(*methods: Sequence[Evaluation]) -> str:
    """Of each method's folds. The column `row` tells a view difference's means from one view pair's cell."""
    records: list[dict[str, object]] = []
    for folds in (folds for folds in methods if len(folds) > 1):
        # Among several methods, a mean carries its first model's name.
        whose = folds[0].model if len(methods) > 1 else None
        for name, (mean, spread) in summarise_folds(folds).items():
            records += _mean_records(mean, row="mean of folds", probe_set=name, model=whose)
            records += _mean_records(spread, row="spread of folds", probe_set=name, model=whose)
    for fold in chain.from_iterable(methods):
        run = {"model": fold.model, "protocol": fold.protocol, "caveat": fold.caveat}
        for name, cells in fold.probe_sets.items():
            records += _mean_records(summarise(cells), row="view difference", probe_set=name, **run)
        for cell in fold.cells:
            records.append(asdict(cell) | run | {"row": "view pair", "missing": _lacks([cell])})
    text = io.StringIO()
    writer = csv.DictWriter(text, ["row", "model", "protocol", *(f.name for f in fields(Cell)), "caveat"])
    writer.writeheader()
    writer.writerows({column: _inert(value) for column, value in record.items()} for record in records)
    return text.getvalue()


def _mean_records(summary: Summary, **labels: object) -> list[dict[str, object]]:
    return [labels | {"view_difference": label} | scores for label, scores in _rows(summary).items()]


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless it starts with an apostrophe."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*([=+@]|-(?![\d.]+$))", value) else value


def _rows(summary: Summary) -> dict[str, dict[str, float | None]]:
    """Row label -> metric -> score."""
    rows = {
        difference: {metric: summary[metric]["by_view_difference"][difference] for metric in summary}
        for difference in summary["rank1"]["by_view_difference"]
    }
    if summary["rank1"]["by_probe_view"]:  # there is more than one view
        for label, mean in (("Cross-view", "cross_view"), ("All views", "all_views")):
            rows[label] = {metric: summary[metric][mean] for metric in summary}
    return rows


def table_of(headings: Mapping[str, str], *summaries: Summary, between: str = "") -> list[list[str]]:
    """The rows by view difference, heading first. An entry has each summary's figure: a mean, its spread."""
    each = [_rows(summary) for summary in summaries]

    def entry(label: str, metric: str) -> str:
        scores = (rows[label][metric] for rows in each)
        return between.join(f"{score:.2f}" for score in scores if score is not None) or "n/a"

    body = [[label, *(entry(label, metric) for metric in headings)] for label in each[0]]
    return [["View difference", *headings.values()], *body]


def tables_of(folds: Sequence[Evaluation], plus_minus: str) -> Iterator[tuple[str, list[list[str]]]]:
    """Each probe set's name and table."""
    for name, (mean, spread) in summarise_folds(folds).items():
        yield name, table_of(HEADINGS, mean, spread, between=plus_minus)


def title_of(folds: Sequence[Evaluation]) -> str:
    runs = f" Mean and standard deviation of {len(folds)} runs." if len(folds) > 1 else ""
    return setting_of(folds) + runs


def setting_of(folds: Sequence[Evaluation]) -> str:
    protocols = ", ".join(dict.fromkeys(fold.protocol for fold in folds))
    models = ", ".join(dict.fromkeys(fold.model for fold in folds if fold.model))
    people = f"{_span(fold.people for fold in folds)} {'simulated ' if folds[0].simulated else ''}people"
    return f"Protocol {protocols}{f', model {models}' if models else ''}, {people}, in percent."


def notes_on(folds: Sequence[Evaluation]) -> list[str]:
    cells = [cell for fold in folds for cell in fold.cells]
    scored = [cell for cell in cells if not cell.missing]
    notes = [
        f"A view's gallery holds {_span(cell.gallery_walks for cell in scored)} walks of "
        f"{_span(cell.gallery_people for cell in scored)} people."
    ]
    probes = sum(cell.probes for cell in scored)
    if mateless := probes - sum(cell.mated_probes for cell in scored):
        notes.append(
            f"In {mateless:,} of {probes:,} searches the probe has no mate in the gallery: a miss, "
            "except in the mated column, which leaves it out."
        )
    if copies := sum(cell.copies for cell in scored):
        notes.append(f"Matches left out because the gallery walk is a copy of the probe: {copies:,}.")
    if empty := len(cells) - len(scored):
        notes.append(
            f"{empty} of {len(cells)} view pairs are not available, and in no mean: {_lacks(cells)}."
        )
    if any(fold.left_out for fold in folds):
        notes.append(
            f"People left out because the model was trained on them: {_span(f.left_out for f in folds)}."
        )
    if any(fold.absent for fold in folds):
        notes.append(f"Test people of whom the data has no usable walk: {_span(f.absent for f in folds)}.")
    if folds[0].z_norm:
        notes.append("The EER is of distances z-normalised for each probe.")
    return notes + list(dict.fromkeys(fold.caveat for fold in folds if fold.caveat))


def _lacks(cells: Sequence[Cell]) -> str:
    views: dict[str, set[str]] = defaultdict(set)
    for cell in cells:
        for what, view in cell.missing.items():
            views[what].add(view or "(none)")
    return "; ".join(f"no {what} in view {', '.join(sorted(views[what], key=natural))}" for what in views)


def _span(counts: Iterable[int]) -> str:
    ordered = sorted(counts)
    return " to ".join(f"{count:,}" for count in dict.fromkeys(ordered[:1] + ordered[-1:]))
