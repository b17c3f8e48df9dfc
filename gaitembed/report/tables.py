"""The tables of one method's evaluation, as text, LaTeX and CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from itertools import chain
from pathlib import Path

from gaitembed.evaluation.folds import Averaged, average
from gaitembed.evaluation.intervals import CONFIDENCE
from gaitembed.evaluation.results import Cell, Evaluation, Summary, headline, means_of, summarise
from gaitembed.report.notes import lacks, notes_on, range_of, title_of
from gaitembed.wording import counted, printable

HEADINGS = {
    "rank1": "Rank-1",
    "rank1_mated": "Rank-1 mated",
    "rank5": "Rank-5",
    "map": "mAP",
    "eer": "EER",
    "chance": "Chance",
}
POOLED_HEADINGS = {
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "rank10": "Rank-10",
    "rank20": "Rank-20",
    "map": "mAP",
    "minp": "mINP",
    "eer": "EER",
    "chance": "Chance",
}
INTERVAL_HEADING = f"Rank-1, {CONFIDENCE}% interval"
# How the files that we write begin, so that no other kind is replaced.
CSV_START = rb"row,model,protocol,probe_set,"
LATEX_START = rb"\\begin\{table\}\n\\centering\n\\caption\{[^\n]*Protocol "
SUBMISSION_START = rb"videoId,rank1,"

Rows = Sequence[Sequence[str]]
"""A table's entries as plain text, heading first."""

_VERDICTS = {
    "named_rightly": "Named rightly",
    "named_wrongly": "Named wrongly",
    "unknown": "Unknown",
    "uncalibrated": "Uncalibrated",
}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "*": "{*}"}  # either would change the line break before a row's label
)


def as_text(folds: Sequence[Evaluation]) -> str:
    tables = (aligned(caption, rows) for caption, rows in tables_of(folds))
    return "\n\n".join([title_of(folds), *tables, "\n".join(notes_on(folds))])


def searches_as_text(evaluation: Evaluation, verdicts: Mapping[tuple[str, str, str], Counter[str]]) -> str:
    """Rank-1 beside the share of each verdict. `verdicts` is by probe set, probe view and gallery view."""
    tables, sets = [], evaluation.probe_sets
    for name, cells in sets.items():
        tallies = [(c, verdicts[name, c.probe_view, c.gallery_view]) for c in cells if not c.missing]
        summary = {"rank1": means_of([(cell, cell.rank1) for cell, _ in tallies])} | {
            verdict: means_of([(cell, 100 * tally[verdict] / tally.total()) for cell, tally in tallies])
            for verdict in _VERDICTS
        }
        if tallies:
            tables.append(
                aligned(probes_named(name, len(sets)), table_of({"rank1": "Rank-1"} | _VERDICTS, summary))
            )
    searches = counted(sum(tally.total() for tally in verdicts.values()), "search", "searches")
    people = max(cell.gallery_people for cell in evaluation.cells)
    title = (
        f"{searches}, in percent. The gallery holds {counted(people, 'person', 'people')}, "
        f"so a guess has a rank-1 of {100 / people:.2f}."
    )
    return "\n\n".join([title, *tables])


def aligned(caption: str, rows: Rows) -> str:
    rows = [[printable(entry).replace(" ± ", " +- ") for entry in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    lines.insert(1, "-" * len(lines[0]))
    return "\n".join([caption, *lines] if caption else lines)


def as_latex(folds: Sequence[Evaluation]) -> str:
    """It needs no package."""
    return "".join(
        latex_table(
            " ".join([title_of(folds), *([f"{caption}."] if caption else []), *notes_on(folds)]), rows
        )
        for caption, rows in tables_of(folds)
    )


def latex_table(caption: str, rows: Rows) -> str:
    heading, *body = (" & ".join(map(_latex, row)) + r" \\" for row in rows)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        *(r"\hline", heading, r"\hline", *body, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(*methods: Sequence[Evaluation]) -> str:
    """Of each method's folds. The column `row` tells a view difference's means from one view pair's cell."""
    records: list[dict[str, object]] = []
    for folds in (folds for folds in methods if len(folds) > 1):
        # Among several methods, a mean carries its first model's name.
        whose = {"model": folds[0].model if len(methods) > 1 else None, "name": folds[0].name}
        for name, own in average(folds).items():
            records += _mean_records(own.mean, row="mean of folds", probe_set=name, **whose)
            records += _mean_records(own.spread, row="spread of folds", probe_set=name, **whose)
    for fold in chain.from_iterable(methods):
        run = {"model": fold.model, "protocol": fold.protocol, "caveat": fold.caveat, "name": fold.name}
        for name, cells in fold.probe_sets.items():
            records += _mean_records(summarise(cells), row="view difference", probe_set=name, **run)
        for cell in fold.cells:
            records.append(asdict(cell) | run | {"row": "view pair", "missing": lacks([cell])})
    columns = ["row", "model", "protocol", *(field.name for field in fields(Cell)), "caveat", "name"]
    return _csv([columns, *([record.get(column) for column in columns] for record in records)])


def as_submission(evaluation: Evaluation) -> str:
    """GREW's form: each probe's folder, and the numbers of the people of its 20 nearest gallery walks."""
    heading = ["videoId", *(f"rank{rank}" for rank in range(1, 21))]
    rows = (
        [Path(walk.path).name, *(person.lstrip("0") for person in people)]
        for walk, people in evaluation.submission
    )
    return _csv([heading, *rows], "\n")


def tables_of(folds: Sequence[Evaluation]) -> Iterator[tuple[str, Rows]]:
    """Each table and its caption: the probe sets' headlines, and then each set by view difference."""
    sets, pooled = average(folds), folds[0].cells[0].pooled
    if pooled or len(sets) > 1:
        headings = POOLED_HEADINGS if pooled else HEADINGS
        rows = ([name or "All", *headlines_of(own, headings)] for name, own in sets.items())
        caption = "Cross-view means" if any(map(has_views, sets.values())) else ""
        yield caption, [["Probes", *headings.values(), INTERVAL_HEADING], *rows]
    for name, own in sets.items():
        if not pooled and (len(sets) == 1 or has_views(own)):
            yield probes_named(name, len(sets)), table_of(HEADINGS, own.mean, own.spread)


def has_views(own: Averaged) -> bool:
    return bool(own.mean["rank1"]["by_probe_view"])


def probes_named(name: str, sets: int) -> str:
    return f"{printable(name) or 'All'} probes" if name or sets > 1 else ""


def headlines_of(own: Averaged, metrics: Iterable[str]) -> list[str]:
    """The entries of one row, and the interval of its rank-1."""
    entries = [_entry(headline(own.mean[metric]), headline(own.spread[metric])) for metric in metrics]
    return [*entries, range_of(own.interval("rank1"))]


def table_of(headings: Mapping[str, str], *summaries: Summary) -> Rows:
    """By view difference. An entry has each summary's figure: a mean, and its spread."""
    each = [_by_label(summary) for summary in summaries]
    body = [
        [label, *(_entry(*(own[label][metric] for own in each)) for metric in headings)] for label in each[0]
    ]
    return [["View difference", *headings.values()], *body]


def _by_label(summary: Summary) -> dict[str, dict[str, float | None]]:
    """Row label -> metric -> score."""
    differences, views = (summary["rank1"][means] for means in ("by_view_difference", "by_probe_view"))
    rows = {
        difference: {metric: summary[metric]["by_view_difference"][difference] for metric in summary}
        for difference in differences
    }
    if views:
        rows["Cross-view"] = {metric: summary[metric]["cross_view"] for metric in summary}
    if views or not differences:
        rows["All views"] = {metric: summary[metric]["all_views"] for metric in summary}
    return rows


def _entry(*figures: float | None) -> str:
    return " ± ".join(f"{figure:.2f}" for figure in figures if figure is not None) or "n/a"


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX_ESCAPES)


def _mean_records(summary: Summary, **labels: object) -> list[dict[str, object]]:
    return [labels | {"view_difference": label} | scores for label, scores in _by_label(summary).items()]


def _csv(rows: Iterable[Iterable[object]], line_end: str = "\r\n") -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless it starts with an apostrophe."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*([=+@]|-(?![\d.]+$))", value) else value
