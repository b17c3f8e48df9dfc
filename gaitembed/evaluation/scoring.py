"""Walks and their features -> a cell for each task of a protocol."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from gaitembed.console import track
from gaitembed.datasets import Protocol, Task
from gaitembed.errors import GaitError
from gaitembed.evaluation.diagnosis import diagnosis_of, evidence_of
from gaitembed.evaluation.intervals import Influences
from gaitembed.evaluation.matching import Matches, Measure, WalkSet, match, nearest_walks, place_in_run
from gaitembed.evaluation.results import RANKS, WITH_INTERVALS, Cell, Evaluation
from gaitembed.walks.labels import view_difference
from gaitembed.walks.table import Walk

if TYPE_CHECKING:
    from gaitembed.models.matcher import Distance, Features

SUBMITTED_RANKS = 20


def score(
    walks: Sequence[Walk],
    vectors: "Features",
    protocol: Protocol,
    z_norm: bool = False,
    diagnose: bool = False,
    distance: "Distance | None" = None,
) -> Evaluation:
    """Scores features from anywhere. Where the protocol lists or numbers its test people, only they count.

    The result's `caveat` says how many others were left out. To score everyone, use the protocol `all`.
    Walks that include no test person, as for validation, are all scored, and the `caveat` says so.

    Args:
        walks: Their labels give each its person, view and role.
        vectors: A row for each walk. With a `distance`, an array of any shape for each.
        protocol: What `protocol_for` returns.
        z_norm: Bring each probe's distances to mean 0 and deviation 1, which changes the EER and no rank.
        diagnose: Also take the curves and confusions that a report shows, which is slower.
        distance: In place of the Euclidean one: a model's `distance`, or any function of the probes'
            features, the gallery's and their two views that returns a matrix of probes by gallery walks.

    Returns:
        The scores of each pair of views.

    Raises:
        GaitError: The vectors do not fit the walks, or the protocol finds no probe or no gallery.

    Example:
        >>> table = gaitembed.open("CASIA-A")
        >>> walks, features = model.describe(table)
        >>> score(walks, features, protocol_for(table), distance=model.distance).cross_view_rank1
    """
    features, measure_for = _prepared(walks, vectors, distance)
    walks, features, protocol = _of_test_people(walks, features, protocol)
    tasks = protocol.tasks(walks)
    names, people = np.unique([walk.subject for walk in walks], return_inverse=True)
    cells, evidence, influences = [], defaultdict(list), defaultdict(list)
    in_gallery, is_probe = np.zeros((2, len(walks)), bool)
    for task in track(tasks, "Scoring", len(tasks)):
        in_gallery[task.gallery] = is_probe[task.probes] = True
        probes, gallery = (
            _by_person(rows, features, people, task.exclusions) for rows in (task.probes, task.gallery)
        )
        cell = _unscored_cell(task, gallery)
        if not cell.missing:
            measure = measure_for(gallery, task.probe_view, task.gallery_view)
            matches = match(probes, gallery, measure, z_norm, diagnose)
            each_probe, mated = _probe_scores(cell, matches)
            counted = mated if protocol.skips_mateless else np.ones_like(mated)
            cell = _with_scores(cell, matches, each_probe, mated, counted)
            if counted.any():
                scores = np.stack([each_probe[metric][counted] for metric in WITH_INTERVALS])
                influences[cell.probe_set].append((cell.kind, probes.people[counted], scores))
            if diagnose:
                evidence[cell.probe_set].append(evidence_of(cell, probes, gallery, matches, counted.sum()))
        cells.append(cell)

    split = protocol.people if protocol.name != "all" else None
    listed = protocol.people.probes if protocol.people and protocol.listed_probes else ()
    if (lost := len(listed) - is_probe.sum()) > 0:
        protocol = protocol.with_caveat(f"Probes that the list names and that were not scored: {lost:,}.")
    enrolled = list(compress(walks, in_gallery))
    recordings = {(walk.subject, walk.track_key[0]) for walk in enrolled if walk.track_key}
    searched = compress(walks, is_probe & ~in_gallery)
    subjects = frozenset(names[people[in_gallery | is_probe]].tolist())
    diagnoses = {name: diagnosis_of(own, names.tolist()) for name, own in evidence.items()}
    return Evaluation(
        protocol.name,
        tuple(cells),
        len(subjects),
        z_norm,
        protocol.caveat,
        split=split.origin if split and split.origin else None,
        skips_mateless=protocol.skips_mateless,
        same_recording=sum(
            (walk.subject, walk.track_key[0]) in recordings for walk in searched if walk.track_key
        ),
        gallery=tuple(enrolled) if protocol.takes_first_walks(walks) else (),
        subjects=subjects,
        subsets=_subsets(tasks),
        influences={
            (name, metric): own
            for name, gathered in influences.items()
            for metric, own in zip(WITH_INTERVALS, _influences(gathered, names), strict=True)
        },
        diagnoses=diagnoses if diagnose else None,
    )


def rank_unlabelled(
    walks: Sequence[Walk], vectors: "Features", protocol: Protocol, distance: "Distance | None"
) -> list[tuple[Walk, list[str]]]:
    """The protocol's submission: each unlabelled walk, and the people of its 20 nearest gallery walks."""
    features, measure_for = _prepared(walks, vectors, distance)
    names, people = np.unique([walk.subject for walk in walks], return_inverse=True)
    enrolled, unlabelled = map(np.flatnonzero, protocol.submitted(walks))
    probes, gallery = _by_person(unlabelled, features, people), _by_person(enrolled, features, people)
    nearest = nearest_walks(probes, gallery, measure_for(gallery, "", ""), SUBMITTED_RANKS)
    return list(
        zip((walks[row] for row in unlabelled.tolist()), names[gallery.people[nearest]].tolist(), strict=True)
    )


def _of_test_people(
    walks: Sequence[Walk], features: np.ndarray, protocol: Protocol
) -> tuple[Sequence[Walk], np.ndarray, Protocol]:
    split = protocol.people
    # Halves of our own depend on who is in the table, so they say nothing of another tool's training.
    if split is None or protocol.name == "all" or (protocol.halved and not split.origin):
        return walks, features, protocol
    present = {walk.subject for walk in walks} - {""}
    if present.isdisjoint(split.test):
        return walks, features, protocol.with_caveat("None of these people is a test person of the protocol.")
    if not (others := present - split.test):
        return walks, features, protocol
    kept = [walk.subject in split.test for walk in walks]
    caveat = f"People left out because the protocol does not test them: {len(others):,}."
    return list(compress(walks, kept)), features[kept], protocol.with_caveat(caveat)


def _subsets(tasks: Sequence[Task]) -> frozenset[str]:
    """The probe sets whose searches a larger set also makes."""
    sets = defaultdict(list)
    for task in tasks:
        sets[task.probe_set].append(task)

    def repeats(name: str, other: str) -> bool:
        return all(
            np.array_equal(own.gallery, theirs.gallery) and np.isin(own.probes, theirs.probes).all()
            for own, theirs in zip(sets[name], sets[other], strict=True)
        )

    names = sorted(sets, key=lambda name: -sum(len(task.probes) for task in sets[name]))
    return frozenset(
        name for place, name in enumerate(names) if any(repeats(name, other) for other in names[:place])
    )


def _prepared(
    walks: Sequence[Walk], vectors: "Features", distance: "Distance | None"
) -> tuple[np.ndarray, Callable[[WalkSet, str, str], Measure | None]]:
    """The features as one array, and what makes a task's measure from its gallery and its two views."""
    # Given a model's `distance`, its Euclidean one needs no calls, and any other prepares each gallery once.
    model = getattr(distance, "__self__", None)
    euclidean = not distance or getattr(model, "euclidean", False)
    features = np.asarray(vectors, np.float32) if euclidean else np.fromiter(vectors, object)
    if features.ndim != (2 if euclidean else 1) or len(features) != len(walks):
        raise GaitError(f"{len(walks)} walks came with vectors of shape {features.shape}. Give one row each.")
    if euclidean and not np.isfinite(features).all():
        raise GaitError(
            "some vectors are not finite: they hold NaN or infinity. Check the model that made them."
        )

    def measure_for(gallery: WalkSet, probe_view: str, gallery_view: str) -> Measure | None:
        if euclidean or distance is None:
            return None
        enrolled = list(gallery.features)
        if distances_to := getattr(model, "distances_to", None):
            to_gallery = distances_to(enrolled, gallery_view)
            return lambda probes: to_gallery(list(probes), probe_view)
        return lambda probes: distance(list(probes), enrolled, probe_view, gallery_view)

    return features, measure_for


def _by_person(
    rows: np.ndarray, features: np.ndarray, people: np.ndarray, exclusions: np.ndarray | None = None
) -> WalkSet:
    rows = rows[np.argsort(people[rows], stable=True)]
    return WalkSet(features[rows], people[rows], None if exclusions is None else exclusions[rows])


def _unscored_cell(task: Task, gallery: WalkSet) -> Cell:
    views = task.probe_view, task.gallery_view
    sides = (f"{task.probe_set} probes".strip(), task.probes), ("gallery walks", task.gallery)
    return Cell(
        task.probe_set,
        *views,
        None if task.pooled else view_difference(*views),
        len(task.probes),
        len(gallery),
        len(np.unique(gallery.people)),
        missing={what: view for (what, rows), view in zip(sides, views, strict=True) if not len(rows)},
        pooled=task.pooled,
    )


def _probe_scores(cell: Cell, matches: Matches) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each metric in 0..1 for each probe, and which probes have a mate."""

    def by_probe(values: np.ndarray) -> np.ndarray:
        return np.bincount(matches.probes, values, cell.probes)

    mates = np.bincount(matches.probes, minlength=cell.probes)
    mates_so_far = place_in_run(matches.probes) + 1
    precisions = mates_so_far / matches.ranks
    candidates = cell.gallery_walks - np.bincount(matches.left_out, minlength=cell.probes)
    scores = {f"rank{rank}": by_probe((mates_so_far == 1) & (matches.ranks <= rank)) for rank in RANKS}
    scores["map"] = by_probe(precisions) / mates.clip(min=1)
    scores["minp"] = by_probe(precisions * (mates_so_far == mates[matches.probes]))
    scores["chance"] = mates / candidates.clip(min=1)
    return scores, mates > 0


def _with_scores(
    cell: Cell, matches: Matches, each_probe: dict[str, np.ndarray], mated: np.ndarray, counted: np.ndarray
) -> Cell:
    means = {metric: _percent(scores[counted]) for metric, scores in each_probe.items()}
    means |= {
        f"{metric}_mated": _percent(each_probe[metric][mated]) for metric in means if metric != "chance"
    }
    return replace(
        cell,
        mated_probes=int(mated.sum()),
        copies=matches.copies,
        excluded=len(matches.left_out) - matches.copies,
        eer=None if matches.error_rate is None else _percent(np.array([matches.error_rate])),
        **means,  # type: ignore[arg-type]
    )


def _percent(shares: np.ndarray) -> float | None:
    """Their mean, rounded before any further averaging, as in the published tables."""
    return float(np.round(100 * shares.sum() / len(shares), 2)) if len(shares) else None


def _influences(cells: Sequence[tuple[str, np.ndarray, np.ndarray]], names: np.ndarray) -> list[Influences]:
    """On each metric's headline. A cell is its kind, its probes' people, and (metrics, probes) scores."""
    cells = [cell for cell in cells if cell[0] == "cross_view"] or cells
    people = np.concatenate([people for _, people, _ in cells])
    departures = np.hstack([(own - own.mean(1, keepdims=True)) / own.shape[1] for *_, own in cells])
    probed = np.flatnonzero(np.bincount(people))
    totals = (100 * np.bincount(people, metric)[probed] / len(cells) for metric in departures)
    return [dict(zip(names[probed].tolist(), total.tolist(), strict=True)) for total in totals]
