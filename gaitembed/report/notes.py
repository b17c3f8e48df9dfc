"""The sentences above and beneath a table of scores, which say what its figures rest on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gaitembed.evaluation.folds import average, name_of
from gaitembed.evaluation.intervals import CONFIDENCE
from gaitembed.evaluation.results import Cell, Evaluation
from gaitembed.listing import natural
from gaitembed.walks.table import Walk
from gaitembed.wording import counted, printable

_SEQUENCES_NAMED = 6


def title_of(folds: Sequence[Evaluation]) -> str:
    runs = f" Mean and standard deviation of {len(folds)} runs." if len(folds) > 1 else ""
    return setting_of(folds, name_of(folds)) + runs


def setting_of(folds: Sequence[Evaluation], method: str = "") -> str:
    protocols = printable(", ".join(dict.fromkeys(fold.protocol for fold in folds)))
    people = f"{_span(fold.people for fold in folds)} {'simulated ' if folds[0].simulated else ''}people"
    return f"Protocol {protocols}{f', model {printable(method)}' if method else ''}, {people}, in percent."


def notes_on(folds: Sequence[Evaluation]) -> list[str]:
    """How sure the headline is, unless the table says so, and what the figures rest on."""
    (own, *others), notes = average(folds).values(), []
    if not others and not folds[0].cells[0].pooled and (interval := own.interval("rank1")):
        notes.append(
            f"{'Cross-view rank-1' if own.mean['rank1']['cross_view'] is not None else 'Rank-1'} has a "
            f"{CONFIDENCE}% confidence interval over people of {range_of(interval)}."
        )
    return notes + facts_of(folds)


def facts_of(folds: Sequence[Evaluation]) -> list[str]:
    """Who and what was scored, and what was left out."""
    cells = [cell for fold in folds for cell in fold.cells]
    scored = [cell for cell in cells if not cell.missing]
    whose = "The" if len({cell.gallery_view for cell in cells}) == 1 else "A view's"
    notes = [
        f"{whose} gallery holds {_span(cell.gallery_walks for cell in scored)} walks of "
        f"{_span(cell.gallery_people for cell in scored)} people."
    ]
    if enrolled := [*dict.fromkeys(walk for fold in folds for walk in fold.gallery)]:
        notes.append(
            f"The gallery is each person's first walk or recording in each view: {_sequences(enrolled)}. "
            "A manifest's role column chooses otherwise."
        )
    if any(fold.same_recording for fold in folds):
        notes.append(
            f"{_span(fold.same_recording for fold in folds)} probes come from the same recording as their "
            "person's gallery walk, which flatters the scores. Give each person a second recording."
        )
    notes += [f"The split is that of {printable(name)}." for name in {f.split: None for f in folds} if name]
    distinct = [cell for f in folds for cell in f.cells if not (cell.missing or cell.probe_set in f.subsets)]
    notes += _mateless(distinct, folds[0].skips_mateless)
    if excluded := sum(cell.excluded for cell in distinct):
        notes.append(
            f"Matches left out because they show the probe's person from the same camera: {excluded:,}."
        )
    if copies := sum(cell.copies for cell in distinct):
        notes.append(f"Matches left out because the gallery walk is a copy of the probe: {copies:,}.")
    if empty := len(cells) - len(scored):
        lacking = printable(lacks(cells))
        notes.append(
            f"{empty} of {len(cells)} view pairs are not available, and no mean includes them: {lacking}."
        )
    if any(fold.left_out for fold in folds):
        notes.append(
            f"People left out because a model was trained on them: {_span(f.left_out for f in folds)}."
        )
    if any(fold.absent for fold in folds):
        notes.append(f"Test people of whom the data has no usable walk: {_span(f.absent for f in folds)}.")
    if folds[0].z_norm:
        notes.append("Each probe's distances were z-normalised before the EER was taken.")
    return notes + list(dict.fromkeys(fold.caveat for fold in folds if fold.caveat))


def range_of(interval: tuple[float, float] | None) -> str:
    return "{:.2f} to {:.2f}".format(*interval) if interval else "n/a"


def _mateless(scored: Sequence[Cell], skipped: bool) -> Iterator[str]:
    probes = sum(cell.probes for cell in scored)
    if mateless := probes - sum(cell.mated_probes for cell in scored):
        hits = sum((cell.rank1_mated or 0) * cell.mated_probes for cell in scored)
        but = ", or only in matches left out" if any(cell.copies or cell.excluded for cell in scored) else ""
        yield f"In {mateless:,} of {probes:,} searches the probe's person is not in the gallery{but}. " + (
            "This protocol leaves those out. "
            f"With them as misses, the rank-1 of all searches is {hits / probes:.2f}."
            if skipped
            else "They count as misses, except in the mated figures, which leave them out."
        )


def _sequences(walks: Sequence[Walk]) -> str:
    counts = Counter(walk.sequence or Path(walk.path).name or "unnamed" for walk in walks)
    named = [f"{printable(name)} ({counted(n, 'walk')})" for name, n in counts.most_common(_SEQUENCES_NAMED)]
    rest = len(counts) - len(named)
    return ", ".join(named) + (f" and {rest:,} more, which --json lists" if rest else "")


def lacks(cells: Sequence[Cell]) -> str:
    """What the empty cells are missing, as in "no gallery walks in view 090"."""
    views: dict[str, set[str]] = defaultdict(set)
    for cell in cells:
        for what, view in cell.missing.items():
            views[what].add(view)
    places = {what: ", ".join(sorted(filter(None, own), key=natural)) for what, own in views.items()}
    return "; ".join(
        f"no {what} in view {place}" if place else f"no {what}" for what, place in places.items()
    )


def _span(counts: Iterable[int]) -> str:
    """The least to the greatest, or one number if all are the same."""
    ordered = sorted(counts) or [0]
    return " to ".join(f"{count:,}" for count in dict.fromkeys(ordered[:1] + ordered[-1:]))
