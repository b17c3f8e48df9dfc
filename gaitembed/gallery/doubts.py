"""Mistakes in enrolling that the vectors show: two people under one name, and one person under two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gaitembed.database.contents import Contents, NewWalk, template_key
from gaitembed.errors import GaitError
from gaitembed.evaluation.calibration import COHORT, chance_of, score_of
from gaitembed.gallery.held_model import HeldModel
from gaitembed.gallery.results import FALSE_MATCH_RATE, Query
from gaitembed.gallery.searcher import Searcher
from gaitembed.gallery.templates import pooled
from gaitembed.walks.labels import canonical
from gaitembed.walks.table import Walk

_UNLIKE = 0.4  # a walk is unlike a person if this share of strangers come as close
_MOST_CHECKED = 5000


def unlike_their_name(
    contents: Contents, held: HeldModel, walks: Sequence[NewWalk], force: bool
) -> Iterator[str]:
    """Warnings for new walks of enrolled people. Raises where the view is the same, unless `force`."""
    groups = defaultdict(list)
    for new in walks:
        walk = new.walk
        track = f", track {walk.track.number}," if walk.track and walk.has_company else ""
        groups[walk.subject, track, template_key(walk.view, walk.span and walk.path)].append(new)
    searcher = Searcher(contents, held, {})
    if not searcher.rule:
        return
    calibration, rows = searcher.rule.calibration, searcher.ranker.index.rows
    for (subject, track, _), group in groups.items():
        walk = group[0].walk
        probe = pooled(np.stack([new.vector for new in group]), np.array([len(group)]))
        earlier = contents.walks(contents.rows({"subject": subject}).ids.tolist())
        same_view = [
            each for each in earlier if walk.view and canonical(earlier[each].view) == canonical(walk.view)
        ]
        closest = searcher.ranker.closest_of(probe, rows.ids.searchsorted(same_view or list(earlier)))
        if chance_of(score_of(closest, calibration.typical), calibration.margin(1)) < _UNLIKE:
            continue
        query = Query(Walk(""), probe[0], gei_only=group[0].gei_only)
        (result,) = searcher.search([query], 1, FALSE_MATCH_RATE, {})
        if result.identity == subject:
            continue
        doubt = f"{walk.path or 'an array'}{track} is unlike the walks of {subject!r}"
        if same_view and not force:
            raise GaitError(
                f"{doubt} from the same view, so it may show someone else. Give them another name, or add "
                "--force (in Python, force=True) if it is that person."
            )
        other = f", and like those of {result.identity!r}" if result.identity else ""
        yield f"{doubt}{other}. Check that it is the same person, unless the camera or clothes differ."


def under_two_names(searcher: Searcher, after: int) -> Iterator[str]:
    """Warnings for people whose walks with an id over `after` are very much like another person's.

    That takes a closer match than a name does, so one person under two names may pass without a warning.
    """
    if not searcher.rule or searcher.people < 2:
        return
    rows, rule = searcher.ranker.index.rows, replace(searcher.rule, people=searcher.people - 1)
    new = np.flatnonzero(rows.ids > after)
    _, firsts = np.unique(np.stack([rows.people[new], rows.templates[new]]), axis=1, return_index=True)
    positions = new[firsts[:_MOST_CHECKED]]
    ranking = searcher.ranker.closest_people(
        searcher.ranker.templates_of(positions), min(1 + COHORT, rule.people), rows.people[positions]
    )
    walks = searcher.walks_at(np.append(ranking.positions, positions))
    chances = searcher.weigh(rule, ranking, walks, [np.nan] * len(positions)).chances()
    alike = chances < min(0.01, 0.2 / searcher.people)  # the more people, the more look alike by chance
    pairs = zip(positions[alike].tolist(), ranking.positions[alike, 0].tolist(), strict=True)
    for first, second in sorted({tuple(sorted(walks[each].subject for each in pair)) for pair in pairs}):
        yield f"{first!r} and {second!r} walk very much alike. If they are one person, remove one name."
