"""What a gallery refuses, or tells the user, about the tracks of a recording."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from gaitembed.data.picking import picked_by_number, preview_advice, track_lines
from gaitembed.errors import GaitError
from gaitembed.walks.table import Table, Track, Walk
from gaitembed.wording import listed, printable

_HANDOVER = 0.5  # seconds for which one person may have two tracks, while one takes over from the other


def pick_needed(walks: Sequence[Walk], others_added: int = 0) -> GaitError:
    lines = [
        "a recording that may show more than one person is not enrolled until you pick the walker. Give it "
        "alone with --subject NAME --track N (in Python, track=), or use --track all if every track is that "
        f"person. {preview_advice(max(walk.segmenter for walk in walks))}"
    ]
    for name, own, tracks in _by_recording(walks):
        lines += [f"{name} has {tracks[0].people} tracks. Those with walks:"]
        lines += [f"  {line}" for line in track_lines(own)]
    if others_added:
        lines.append(f"The {others_added:,} new walks from elsewhere were added.")
    return GaitError("\n".join(lines))


def check_one_at_a_time(walks: Iterable[Walk]) -> None:
    """Raises GaitError if two tracks of a recording walk at once under one name."""
    for name, own, tracks in _by_recording(walks):
        for (walk, one), (rival, other) in combinations(zip(own, tracks, strict=True), 2):
            shared = min(one.end, other.end) - max(one.start, other.start)
            if shared > _HANDOVER and one.number != other.number and walk.subject == rival.subject:
                raise GaitError(
                    f"{name}: {' and '.join(track_lines([walk, rival]))} walk at the same time, so they "
                    f"cannot both be {walk.subject!r}. Pick that person's tracks alone, with --track or a "
                    f"manifest's track column. {preview_advice(walk.segmenter)}"
                )


def picks_made(walks: Iterable[Walk]) -> Iterator[str]:
    """For a user who may have taken the numbers from a preview with another segmenter."""
    for name, own, _ in _by_recording(walks):
        yield (
            f"{name}: you picked {'; '.join(track_lines(own))}, as numbered by this gallery's segmenter, "
            f"{own[0].segmenter}. The default one may number people otherwise, so check who that is: "
            f"{preview_advice(own[0].segmenter)}"
        )


def unjudged(table: Table, walks: Iterable[Walk]) -> Iterator[str]:
    """The people who were tracked but gave none of these walks of `table`, lest they seem absent."""
    picked = picked_by_number(table)
    found_earlier = {walk.path for walk in table.walks if walk.track}  # some may have been left out since
    for name, own, tracks in _by_recording(walk for walk in walks if walk.path not in picked):
        if absent := sorted(set(range(1, tracks[0].people + 1)) - {track.number for track in tracks}):
            who, verb = ("track", "was") if len(absent) == 1 else ("tracks", "were")
            why = "left no walk in this source" if own[0].path in found_earlier else "gave no usable walk"
            yield f"{name}: {who} {listed(list(map(str, absent)))} {why} and {verb} not judged."


def _by_recording(walks: Iterable[Walk]) -> Iterator[tuple[str, list[Walk], list[Track]]]:
    """Each recording's name, walks and their tracks."""
    recordings = defaultdict(list)
    for walk in walks:
        if walk.track:
            recordings[walk.path, walk.source_fingerprint].append(walk)
    for (path, _), own in recordings.items():
        yield printable(path or "The recording"), own, [walk.track for walk in own if walk.track]
