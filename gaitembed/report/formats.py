"""Tables of scores as text and LaTeX, and every figure of an evaluation as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from itertools import chain
from pathlib import Path

from gaitembed.evaluation.folds import average
from gaitembed.evaluation.results import Cell, Evaluation, Summary, summarise
from gaitembed.evaluation.scoring import SUBMITTED_RANKS
from gaitembed.report.notes import lacks
from gaitembed.report.tables import Rows, Tables, by_view_difference
from gaitembed.wording import printable

# How the files that we write begin, so that no other kind is replaced.
CSV_START = rb"row,model,protocol,probe_set,"
LATEX_START = rb"\\begin\{table\}\n\\centering\n\\caption\{[^\n]*Protocol "
SUBMISSION_START = rb"videoId,rank1,"

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "*": "{*}"}  # either would change the line break before a row's label
)


def as_text(tables: Tables) -> str:
    blocks = [tables.title, *(_aligned(*table) for table in tables.captioned), "\n".join(tables.notes)]
    return "\n\n".join(filter(None, blocks))


def as_latex(tables: Tables) -> str:
    """It needs no package. Each table's caption has the title and the notes, so that it can stand alone."""
    return "".join(
        _latex_table(" ".join(filter(None, [tables.title, caption and f"{caption}.", *tables.notes])), rows)
        for caption, rows in tables.captioned
    )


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
    heading = ["videoId", *(f"rank{rank}" for rank in range(1, SUBMITTED_RANKS + 1))]
    rows = (
        [Path(walk.path).name, *(person.lstrip("0") for person in people)]
        for walk, people in evaluation.submission
    )
    return _csv([heading, *rows], "\n")


def _aligned(caption: str, rows: Rows) -> str:
    rows = [[printable(entry).replace(" ± ", " +- ") for entry in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    lines.insert(1, "-" * len(lines[0]))
    return "\n".join([caption, *lines] if caption else lines)


def _latex_table(caption: str, rows: Rows) -> str:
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


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX_ESCAPES)


def _mean_records(summary: Summary, **labels: object) -> list[dict[str, object]]:
    return [
        labels | {"view_difference": label} | scores for label, scores in by_view_difference(summary).items()
    ]


def _csv(rows: Iterable[Iterable[object]], line_end: str = "\r\n") -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless it starts with an apostrophe."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*([=+@]|-(?![\d.]+$))", value) else value
