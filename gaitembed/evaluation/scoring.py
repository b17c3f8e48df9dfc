"""Walks and their vectors -> the view-pair cells of a protocol."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, product
from typing import TYPE_CHECKING

import numpy as np

from gaitembed.console import track
from gaitembed.errors import GaitError
from gaitembed.evaluation.diagnosis import diagnosis_of, gather
from gaitembed.evaluation.matching import Matches, Side, match, place_in_run
from gaitembed.evaluation.protocols import Protocol
from gaitembed.evaluation.results import Cell, Evaluation
from gaitembed.listing import natural
from gaitembed.walks.labels import canonical, view_difference
from gaitembed.walks.table import Walk

if TYPE_CHECKING:
    from gaitembed.models.model import Distance, Features


def score(
    walks: Sequence[Walk],
    vectors: "Features",
    protocol: Protocol,
    z_norm: bool = False,
    diagnose: bool = False,
    distance: "Distance | None" = None,
) -> Evaluation:
    """Scores these walks, whoever they belong to: the protocol's split is not applied.

    `z_norm` standardises each probe's distances to a gallery, which changes the EER and no rank.
    `diagnose` also takes the curves and confusions that a report shows, which is slower.
    With a `distance` in place of the Euclidean, each walk's vector is an array of any shape.
    """
    features = np.fromiter(vectors, object) if distance else np.asarray(vectors, np.float32)
    if features.ndim != (1 if distance else 2) or len(features) != len(walks):
        raise GaitError(f"{len(walks)} walks came with vectors of shape {features.shape}. Give one row each.")
    if not (distance or np.isfinite(features).all()):
        raise GaitError("some vectors are not finite, so they have no distance. Check the model's weights.")
    check_roles(walks, protocol)
    gallery, probe_sets = protocol.role_sets(walks)
    used = np.any([gallery, *probe_sets.values()], axis=0)

    names, people = np.unique([walk.subject for walk in walks], return_inverse=True)
    view_of = np.array([canonical(walk.view) for walk in walks])
    spellings = {canonical(walk.view): walk.view for walk in compress(walks, used)}
    views = protocol.views or sorted(spellings.values(), key=natural)

    def by_view(mask: np.ndarray) -> dict[str, Side]:
        rows = np.flatnonzero(mask)
        rows = rows[np.argsort(people[rows], stable=True)]
        groups = {view: rows[view_of[rows] == canonical(view)] for view in views}
        return {view: Side(features[group], people[group], view) for view, group in groups.items()}

    galleries = by_view(gallery)
    probes = {name: by_view(mask) for name, mask in probe_sets.items()}
    places = list(product(probes, views, views))
    cells, evidence = [], defaultdict(list)
    for name, probe_view, gallery_view in track(places, "Scoring", len(places)):
        sides = probes[name][probe_view], galleries[gallery_view]
        cell = _unscored_cell(name, probe_view, gallery_view, *sides)
        if not cell.missing:
            matches = match(*sides, z_norm, diagnose, distance)
            cell = _with_scores(cell, matches)
            if diagnose:
                evidence[name].append(gather(cell, *sides, matches))
        cells.append(cell)
    evaluation = Evaluation(
        protocol.name, tuple(cells), len(np.unique(people[used])), z_norm, protocol.caveat
    )
    diagnoses = {name: diagnosis_of(gathered, names.tolist()) for name, gathered in evidence.items()}
    return replace(evaluation, diagnoses=diagnoses) if diagnose else evaluation


def check_roles(walks: Sequence[Walk], protocol: Protocol) -> None:
    """Refuses walks among which the protocol finds no gallery, or no probe."""
    gallery, probes = protocol.roles(walks)
    if gallery.any() and probes.any():
        return
    lack = "probe" if gallery.any() else "gallery walk"
    if not protocol.gallery:
        raise GaitError(
            f"there is no {lack} among the {len(walks)} walks. Give each person two walks or more in a view, "
            "or mark the walks as gallery and probe in a manifest's role column."
        )
    wanted = [s for group in protocol.probes.values() for s in group] if gallery.any() else protocol.gallery
    sequences, views = sorted({w.sequence for w in walks}), sorted({w.view for w in walks})
    raise GaitError(
        f"protocol {protocol.name} finds no {lack}: it takes sequences {', '.join(wanted)} in views "
        f"{', '.join(protocol.views)}, and the data has sequences {sequences[:10]} in views {views[:14]}. "
        "Add the missing walks, or use --protocol general."
    )


def _unscored_cell(name: str, probe_view: str, gallery_view: str, probes: Side, gallery: Side) -> Cell:
    difference = view_difference(probe_view, gallery_view)
    people = len(np.unique(gallery.people))
    cell = Cell(name, probe_view, gallery_view, difference, len(probes), len(gallery), people)
    sides = ((f"{name} probes".strip(), probe_view, probes), ("gallery walks", gallery_view, gallery))
    return replace(cell, missing={what: view for what, view, side in sides if not len(side)})


def _with_scores(cell: Cell, matches: Matches) -> Cell:
    mates = np.bincount(matches.probes, minlength=cell.probes)
    mated = int(np.count_nonzero(mates))
    mates_so_far = place_in_run(matches.probes) + 1
    best_ranks = matches.ranks[mates_so_far == 1]
    first, top_five = np.sum(best_ranks == 1), np.sum(best_ranks <= 5)
    precision = np.sum(mates_so_far / matches.ranks / mates[matches.probes])
    candidates = cell.gallery_walks - np.bincount(matches.copies, minlength=cell.probes)
    return replace(
        cell,
        mated_probes=mated,
        copies=len(matches.copies),
        rank1=_percent(first, cell.probes),
        rank1_mated=_percent(first, mated),
        rank5=_percent(top_five, cell.probes),
        rank5_mated=_percent(top_five, mated),
        map=_percent(precision, cell.probes),
        map_mated=_percent(precision, mated),
        eer=None if matches.error_rate is None else _percent(matches.error_rate, 1),
        chance=_percent(np.sum(mates / candidates.clip(min=1)), cell.probes),
    )


def _percent(part: float | np.number, whole: int) -> float | None:
    """Rounded before any averaging, as in the published tables."""
    return float(np.round(100 * float(part) / whole, 2)) if whole else None
