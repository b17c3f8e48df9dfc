"""Several methods in one table, a row for each. Only the seeds and folds of one method are averaged."""

from collections.abc import Iterator

from gaitembed.evaluation.folds import Methods, average, differences, name_of
from gaitembed.evaluation.intervals import CONFIDENCE
from gaitembed.report.notes import facts_of, range_of, setting_of
from gaitembed.report.tables import (
    HEADINGS,
    INTERVAL_HEADING,
    POOLED_HEADINGS,
    Rows,
    aligned,
    has_views,
    headlines_of,
    latex_table,
    probes_named,
    table_of,
)
from gaitembed.wording import printable


def comparison_as_text(methods: Methods) -> str:
    tables = (aligned(caption, rows) for caption, rows in _tables(methods))
    return "\n\n".join([*tables, "\n".join(_notes(methods))])


def comparison_as_latex(methods: Methods) -> str:
    notes = " ".join(_notes(methods))
    return "".join(latex_table(f"{caption} {notes}", rows) for caption, rows in _tables(methods))


def _tables(methods: Methods) -> Iterator[tuple[str, Rows]]:
    """Each probe set's headlines, its rank-1 and EER by view difference, and last the paired differences."""
    averages = [average(runs) for runs in methods]
    heading = ["Model", "Alignment", "People"]
    labels = [
        [name_of(runs), (runs[0].preprocessing or "").partition(" ")[0], f"{min(r.people for r in runs):,}"]
        for runs in methods
    ]
    names = dict.fromkeys(name for each in averages for name in each)
    for name in names:
        having = [(label, each[name]) for label, each in zip(labels, averages, strict=True) if name in each]
        probes = f" of {named}" if (named := probes_named(name, len(names))) else ""
        if not any(has_views(own) for _, own in having):
            headings = POOLED_HEADINGS if methods[0][0].cells[0].pooled else HEADINGS
            rows = ([*label, *headlines_of(own, headings)] for label, own in having)
            yield f"Scores{probes}.", [[*heading, *headings.values(), INTERVAL_HEADING], *rows]
            continue
        for metric in ("rank1", "eer"):
            scores = [
                {row[0]: row[1] for row in table_of({metric: ""}, o.mean, o.spread)[1:]} for _, o in having
            ]
            columns = [*dict.fromkeys(column for own in scores for column in own if own[column] != "n/a")]
            table = [[*heading, *columns]] + [
                [*label, *(own.get(column, "n/a") for column in columns)]
                for (label, _), own in zip(having, scores, strict=True)
            ]
            if metric == "rank1":
                intervals = [f"Cross-view, {CONFIDENCE}% interval"]
                intervals += [range_of(own.interval(metric)) for _, own in having]
                table = [[*row, interval] for row, interval in zip(table, intervals, strict=True)]
            yield f"{HEADINGS[metric]}{probes} by view difference.", table
    gains = (
        [
            each["method"],
            each["probe_set"] or "All",
            f"{each['rank1']['difference']:+.2f}",
            range_of(each["rank1"]["interval"]),
        ]
        for each in differences(methods)
    )
    caption = f"Rank-1 less that of {printable(name_of(methods[0]))}, paired by person."
    yield caption, [["Model", "Probes", "Difference", f"{CONFIDENCE}% interval"], *gains]


def _notes(methods: Methods) -> list[str]:
    everyone = [run for runs in methods for run in runs]
    notes = [setting_of(everyone)]
    if len(everyone) > len(methods):
        notes.append("A method with several runs has their mean and standard deviation.")
    return notes + list(dict.fromkeys(note for runs in methods for note in facts_of(runs)))
