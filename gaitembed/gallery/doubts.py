"""Mistakes in enrolling that the vectors show: two people under one name, and one person under two."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

import numpy as np

from gaitembed.database.contents import Contents, NewWalk, template_key
from gaitembed.errors import GaitError
from gaitembed.evaluation.calibration import COHORT, chance_of, score_of
from gaitembed.gallery.filming import angle_seen, common_angle
from gaitembed.gallery.held_model import HeldModel
from gaitembed.gallery.ranking import Ranking
from gaitembed.gallery.results import FALSE_MATCH_RATE, Query
from gaitembed.gallery.searcher import Searcher
from gaitembed.gallery.templates import pooled
from gaitembed.gallery.verdict import Rule
from gaitembed.walks.labels import canonical
from gaitembed.walks.table import Walk, name_of
from gaitembed.wording import printable

_UNLIKE = 0.4  # a walk is unlike a person if this share of strangers come as close
_MOST_CHECKED = 5000
_MOST_COMPARED = 50  # recordings of one person from one direction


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
    rows = searcher.ranker.index.rows
    for (subject, track, _), group in groups.items():
        walk = group[0].walk
        probe = pooled(np.stack([new.vector for new in group]), np.array([len(group)]))
        earlier = contents.walks(contents.rows({"subject": subject}).ids.tolist())
        same_view = [
            each for each in earlier if walk.view and canonical(earlier[each].view) == canonical(walk.view)
        ]
        closest = searcher.ranker.closest_of(probe, rows.ids.searchsorted(same_view or list(earlier)))
        if _are_alike(closest, searcher.rule):
            continue
        query = Query(Walk(""), probe[0], gei_only=group[0].gei_only)
        (result,) = searcher.search([query], 1, FALSE_MATCH_RATE, {})
        if result.identity == subject:
            continue
        doubt = f"{printable(name_of(walk))}{track} is unlike the walks of {subject!r}"
        if same_view and not force:
            raise GaitError(
                f"{doubt} from the same view, so it may show someone else. Give them another name, or add "
                "--force (in Python, force=True) if it is that person."
            )
        other = f", and like those of {result.identity!r}" if result.identity else ""
        yield f"{doubt}{other}. {_remedy(contents, subject)}"


def unlike_each_other(contents: Contents, searcher: Searcher, after: int, settled: Set[str]) -> Iterator[str]:
    """Warnings for the recordings of new people, whose walks have ids over `after` and who are not `settled`.

    Only recordings from one direction are compared, since one person's seldom look alike across directions.
    """
    if not (rule := searcher.rule):
        return
    ranker = searcher.ranker
    walks = searcher.walks_at(np.flatnonzero(ranker.index.rows.ids > after)[:_MOST_CHECKED])
    newcomers = {position: walk for position, walk in walks.items() if walk.subject not in settled}
    for recordings in _by_direction(contents, ranker.index.rows.ids, newcomers):
        vectors = ranker.index.vectors(np.concatenate(recordings))
        probes = pooled(vectors, np.array([len(each) for each in recordings]))
        distances = ranker.between(probes, probes)
        # Recordings that are alike, directly or through others, take the number of the first of them.
        groups = np.arange(len(probes))
        for alike in _are_alike(distances, rule):
            joined = np.isin(groups, groups[alike])
            groups[joined] = groups[joined].min(initial=len(probes))
        for first in np.unique(groups)[1:]:
            closest = distances[first, :first].argmin()
            position, other = recordings[first][0], recordings[closest][0]
            if not _would_be_named(searcher, rule, probes[first], other, distances[first, closest]):
                walk = walks[position]
                yield (
                    f"{printable(name_of(walk))} is unlike the walks of {walk.subject!r} in "
                    f"{printable(name_of(walks[other]))}. {_remedy(contents, walk.subject)}"
                )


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


def _are_alike(distances: np.ndarray, rule: Rule) -> np.ndarray:
    return chance_of(score_of(distances, rule.calibration.typical), rule.calibration.margin(1)) < _UNLIKE


def _by_direction(contents: Contents, ids: np.ndarray, walks: dict[int, Walk]) -> list[list[list[int]]]:
    """The positions in each recording, wherever a person has several with one view or one angle seen."""
    recordings, directions = defaultdict(list), defaultdict(list)
    for position, walk in walks.items():
        origin = walk.track_key[0] if walk.track_key else position
        recordings[walk.subject, canonical(walk.view), origin].append(position)
    counts = Counter(subject for subject, _, _ in recordings)
    for (subject, view, _), positions in recordings.items():
        if counts[subject] == 1:  # there is nothing to compare it with, so its GEIs need not be read
            continue
        geis = () if view else contents.geis(ids[positions].tolist())
        if view or not math.isnan(angle := common_angle([angle_seen(gei) for _, gei in geis])):
            directions[subject, view or angle].append(positions)
    return [each[:_MOST_COMPARED] for each in directions.values() if len(each) > 1]


def _would_be_named(
    searcher: Searcher, rule: Rule, probe: np.ndarray, position: int, distance: float
) -> bool:
    """Would a search name the person of the walk at `position`, if they were this far from the probe?"""
    columns = [np.array([[each]]) for each in (distance, position, distance)]
    if others := min(COHORT, searcher.people - 1):
        cohort = searcher.ranker.closest_people(
            probe[None], others, searcher.ranker.index.rows.people[[position]]
        )
        columns = [np.hstack(pair) for pair in zip(columns, cohort, strict=True)]
    ranking = Ranking(*columns)
    weighed = searcher.weigh(rule, ranking, searcher.walks_at(ranking.positions), [np.nan])
    return bool(ranking.pooled.argmin() == 0 and weighed.slack(FALSE_MATCH_RATE)[0] > 0)


def _remedy(contents: Contents, subject: str) -> str:
    command = printable(shlex.join(["gaitembed", "remove", str(contents.path), subject]))
    return (
        "Another camera or other clothes can cause that. If it shows someone else, undo it with "
        f"`{command}`, and enrol that person's right recordings again."
    )
