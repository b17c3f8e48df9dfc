"""Whose walks a recording holds. Its name goes only to a walker who is alone in it, or who was picked."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gaitembed.errors import GaitError
from gaitembed.walks import faults
from gaitembed.walks.faults import Unusable
from gaitembed.walks.table import Walk

# What `Walk.extra` says of a walk that was found in a recording.
SECONDS = "seconds"
TRACK = "track"
"""Who it is, from 1. On the row of a whole recording, the user's pick: "2", "1,3" or "all"."""
TRACKS = "tracks"
"""How many people the recording shows."""

_LINES_SHOWN = 20


def was_found(walk: Walk) -> bool:
    """Is this one walk out of a recording, as stores and galleries list them?"""
    return walk.span is not None and TRACKS in walk.extra


def has_company(walk: Walk) -> bool:
    return was_found(walk) and walk.extra[TRACKS] != "1"


def is_picked(walk: Walk, pick: str) -> bool:
    if pick.strip().lower() == "all":
        return True
    return walk.extra[TRACK] in picked_tracks(pick)


def picked_tracks(pick: str) -> list[str]:
    if not re.fullmatch(r"\s*(all|[1-9][0-9]*([\s,]+[1-9][0-9]*)*)\s*", pick, re.IGNORECASE):
        raise GaitError(f"{pick!r} is not a choice of tracks. Give a number, several as in 1,3, or all.")
    return re.findall("[0-9]+", pick)


def label(row: Walk, found: Sequence[Walk]) -> dict[int, Walk]:
    """The walks that a table's row stands for, by their place in `found`."""
    if was_found(row):
        place = max(range(len(found)), key=lambda place: _agreement(row, found[place]))
        if _agreement(row, found[place]) < 0.8:
            raise Unusable(faults.WALK_GONE, "frames {} to {}".format(*row.span or ()))
        return {place: row}
    pick = row.extra.get(TRACK, "")
    if pick and (absent := set(picked_tracks(pick)) - {walk.extra[TRACK] for walk in found}):
        raise Unusable(
            faults.NO_SUCH_TRACK, f"track {min(absent)}; there are {'; '.join(track_lines(found))}"
        )
    return {
        place: replace(
            row,
            subject="" if has_company(walk) and not pick else row.subject,
            span=walk.span,
            extra={**row.extra, **walk.extra},
        )
        for place, walk in enumerate(found)
        if not pick or is_picked(walk, pick)
    }


def track_lines(walks: Sequence[Walk]) -> list[str]:
    """Of one recording: when each track walks."""
    times: dict[int, list[str]] = {}
    for walk in walks:
        times.setdefault(int(walk.extra[TRACK]), []).append(walk.extra[SECONDS])
    lines = [f"track {track} at {', '.join(times[track])} s" for track in sorted(times)]
    return lines[:_LINES_SHOWN] + [f"and {len(lines) - _LINES_SHOWN:,} more"] * (len(lines) > _LINES_SHOWN)


def _agreement(row: Walk, walk: Walk) -> float:
    """The share of frames in common: another decoder may move a walk's ends a little."""
    assert row.span and walk.span
    if row.extra[TRACK] != walk.extra[TRACK] and has_company(walk):
        return 0
    firsts, lasts = zip(row.span, walk.span, strict=True)
    return (min(lasts) + 1 - max(firsts)) / (max(lasts) + 1 - min(firsts))
