"""Keeping bystanders out of a gallery: the user's pick of tracks, and the refusal where one is needed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from gaitembed.data.decoding import is_recording
from gaitembed.errors import GaitError
from gaitembed.video.labels import TRACK, TRACKS, is_picked, picked_tracks, track_lines, was_found
from gaitembed.walks.table import Table, Walk


def with_pick(tables: Sequence[Table], pick: str) -> list[Table]:
    """Recordings carry the pick until they are read. Walks that were found earlier are chosen by it now."""
    numbered = picked_tracks(pick)
    paths = {walk.path for table in tables for walk in table.walks if was_found(walk) or is_recording(walk)}
    if not paths or (numbered and len(paths) > 1):
        raise GaitError(
            f"--track {pick} picks among the people in one recording, and there are {len(paths)} here. "
            "Give one video at a time, or list the videos in a manifest with a track column."
        )
    picked = []
    for table in tables:
        walks = tuple(
            replace(walk, extra={**walk.extra, TRACK: pick})
            if walk.path in paths and not was_found(walk)
            else walk
            for walk in table.walks
            if not was_found(walk) or is_picked(walk, pick)
        )
        picked.append(replace(table, walks=walks))
    return picked


def pick_needed(walks: Sequence[Walk], others_added: int = 0) -> GaitError:
    lines = [
        "a recording that may show more than one person is not enrolled until you pick the walker. Give it "
        "alone with --subject NAME --track N (in Python, track=), or use --track all if every track is that "
        "person. `gaitembed prepare VIDEO --out STORE --preview DIR` shows who is who."
    ]
    for path, group in groupby(walks, lambda walk: walk.path):
        own = list(group)
        lines += [f"{path} has {own[0].extra[TRACKS]} tracks. Those with walks:"]
        lines += [f"  {line}" for line in track_lines(own)]
    if others_added:
        lines.append(f"The {others_added:,} new walks from elsewhere were added.")
    return GaitError("\n".join(lines))
