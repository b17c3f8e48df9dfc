"""Which figures are shown, in which tables: of one method, of several, and of a gallery's searches."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gaitembed.evaluation.folds import Averaged, Methods, average, differences, name_of
from gaitembed.evaluation.intervals import CONFIDENCE
from gaitembed.evaluation.results import Evaluation, Summary, headline, means_of
from gaitembed.report.notes import facts_of, notes_on, range_of, setting_of, title_of
from gaitembed.wording import counted, printable

HEADINGS = {
    "rank1": "Rank-1",
    "rank1_mated": "Rank-1 mated",
    "rank5": "Rank-5",
    "map": "mAP",
    "eer": "EER",
    "chance": "Chance",
}
_POOLED_HEADINGS = {
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "rank10": "Rank-10",
    "rank20": "Rank-20",
    "map": "mAP",
    "minp": "mINP",
    "eer": "EER",
    "chance": "Chance",
}
_VERDICTS = {
    "named_rightly": "Named rightly",
    "named_wrongly": "Named wrongly",
    "unknown": "Unknown",
    "uncalibrated": "Uncalibrated",
}
_INTERVAL = f"{CONFIDENCE}% interval"

type Rows = Sequence[Sequence[str]]
"""A table's entries as plain text, heading first."""


@dataclass(frozen=True)
class Tables:
    """What a terminal, a LaTeX file and a page all show."""

    title: str
    captioned: Sequence[tuple[str, Rows]]
    notes: Sequence[str] = ()


def of_method(folds: Sequence[Evaluation]) -> Tables:
    """The probe sets' headlines, and then each set by view difference."""
    sets, pooled = average(folds), folds[0].cells[0].pooled
    captioned: list[tuple[str, Rows]] = []
    if pooled or len(sets) > 1:
        rows = _headlines(["Probes"], [([name or "All"], own) for name, own in sets.items()], pooled)
        captioned.append(("Cross-view means" if any(map(_has_views, sets.values())) else "", rows))
    for name, own in sets.items():
        if not pooled and (len(sets) == 1 or _has_views(own)):
            captioned.append((probes_named(name, len(sets)), _view_table(HEADINGS, own.mean, own.spread)))
    return Tables(title_of(folds), captioned, notes_on(folds))


def of_methods(methods: Methods) -> Tables:
    """A row for each method, and last the paired differences. Only one method's runs are averaged."""
    if len(methods) == 1:
        return of_method(methods[0])
    gains = [["Model", "Probes", "Difference", _INTERVAL]]
    for each in differences(methods):
        gain, interval = each["rank1"]["difference"], each["rank1"]["interval"]
        gains.append([each["method"], each["probe_set"] or "All", f"{gain:+.2f}", range_of(interval)])
    caption = f"Rank-1 minus that of {printable(name_of(methods[0]))}, paired by person"
    everyone = [run for runs in methods for run in runs]
    notes = list(dict.fromkeys(note for runs in methods for note in facts_of(runs)))
    if len(everyone) > len(methods):
        notes.insert(0, "A method with several runs has their mean and standard deviation.")
    return Tables(setting_of(everyone), [*_side_by_side(methods), (caption, gains)], notes)


def of_searches(evaluation: Evaluation, verdicts: Mapping[tuple[str, str, str], Counter[str]]) -> Tables:
    """Rank-1 beside the share of each verdict. `verdicts` is by probe set, probe view and gallery view."""
    tables, sets, headings = [], evaluation.probe_sets, {"rank1": "Rank-1"} | _VERDICTS
    for name, cells in sets.items():
        tallies = [(c, verdicts[name, c.probe_view, c.gallery_view]) for c in cells if not c.missing]
        summary = {"rank1": means_of([(cell, cell.rank1) for cell, _ in tallies])} | {
            verdict: means_of([(cell, 100 * tally[verdict] / tally.total()) for cell, tally in tallies])
            for verdict in _VERDICTS
        }
        if tallies:
            tables.append((probes_named(name, len(sets)), _view_table(headings, summary)))
    searches = counted(sum(tally.total() for tally in verdicts.values()), "search", "searches")
    people = max(cell.gallery_people for cell in evaluation.cells)
    title = (
        f"{searches}, in percent. The gallery holds {counted(people, 'person', 'people')}, "
        f"so a guess has a rank-1 of {100 / people:.2f}."
    )
    return Tables(title, tables)


def probes_named(name: str, sets: int) -> str:
    return f"{printable(name) or 'All'} probes" if name or sets > 1 else ""


def by_view_difference(summary: Summary) -> dict[str, dict[str, float | None]]:
    """Each metric's score at each view difference, then across views, and over all of them."""
    angles, views = (summary["rank1"][means] for means in ("by_view_difference", "by_probe_view"))
    rows = {
        angle: {key: own["by_view_difference"][angle] for key, own in summary.items()} for angle in angles
    }
    if views:
        rows["Cross-view"] = {key: own["cross_view"] for key, own in summary.items()}
    if views or not angles:
        rows["All views"] = {key: own["all_views"] for key, own in summary.items()}
    return rows


def _side_by_side(methods: Methods) -> Iterator[tuple[str, Rows]]:
    """For each probe set, rank-1 and EER by view difference. Where there are no views, the headlines."""
    heading = ["Model", "Alignment", "People"]
    sets: dict[str, list[tuple[list[str], Averaged]]] = {}
    for runs in methods:
        alignment = (runs[0].preprocessing or "").partition(" ")[0]
        label = [name_of(runs), alignment, f"{min(run.people for run in runs):,}"]
        for name, own in average(runs).items():
            sets.setdefault(name, []).append((label, own))
    for name, labelled in sets.items():
        probes = f" of {named}" if (named := probes_named(name, len(sets))) else ""
        if not any(_has_views(own) for _, own in labelled):
            yield f"Scores{probes}", _headlines(heading, labelled, methods[0][0].cells[0].pooled)
            continue
        for metric in ("rank1", "eer"):
            rows = [_entries(metric, own.mean, own.spread) for _, own in labelled]
            if metric == "rank1":
                for row, (_, own) in zip(rows, labelled, strict=True):
                    row[f"Cross-view, {_INTERVAL}"] = range_of(own.interval(metric))
            columns = [*dict.fromkeys(column for row in rows for column in row if row[column] != "n/a")]
            body = (
                [*label, *(row.get(column, "n/a") for column in columns)]
                for (label, _), row in zip(labelled, rows, strict=True)
            )
            yield f"{HEADINGS[metric]}{probes} by view difference", [[*heading, *columns], *body]


def _has_views(own: Averaged) -> bool:
    return bool(own.mean["rank1"]["by_probe_view"])


def _headlines(heading: list[str], labelled: Iterable[tuple[list[str], Averaged]], pooled: bool) -> Rows:
    """After each row's labels, every metric's headline and the interval of rank-1."""
    metrics = _POOLED_HEADINGS if pooled else HEADINGS
    rows = [[*heading, *metrics.values(), f"Rank-1, {_INTERVAL}"]]
    for label, own in labelled:
        entries = (_entry(headline(own.mean[metric]), headline(own.spread[metric])) for metric in metrics)
        rows.append([*label, *entries, range_of(own.interval("rank1"))])
    return rows


def _view_table(headings: Mapping[str, str], *summaries: Summary) -> Rows:
    columns = [_entries(metric, *summaries) for metric in headings]
    body = ([label, *(column[label] for column in columns)] for label in columns[0])
    return [["View difference", *headings.values()], *body]


def _entries(metric: str, *summaries: Summary) -> dict[str, str]:
    """By view difference. An entry has each summary's figure: a mean, and its spread."""
    each = [by_view_difference(summary) for summary in summaries]
    return {label: _entry(*(own[label][metric] for own in each)) for label in each[0]}


def _entry(*figures: float | None) -> str:
    return " ± ".join(f"{figure:.2f}" for figure in figures if figure is not None) or "n/a"
