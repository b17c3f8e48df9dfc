"""Until the gallery and the previews have moved to `Track` and data/picking.py."""

from typing import Any

from gaitembed.data.picking import _track_numbers, track_lines  # noqa: F401

SECONDS, TRACK, TRACKS = "seconds", "track", "tracks"


def was_found(walk: Any) -> bool:
    return bool(getattr(walk, "track", None))


def has_company(walk: Any) -> bool:
    return was_found(walk) and walk.has_company


def is_picked(walk: Any, pick: str) -> bool:
    return not _track_numbers(pick) or walk.track.number in _track_numbers(pick)


picked_tracks = _track_numbers
