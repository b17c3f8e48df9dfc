"""Whose walks a recording holds. Its name goes only to a walker who is alone in it, or who was picked."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gaitembed.errors import GaitError
from gaitembed.walks import faults
from gaitembed.walks.faults import Unusable
from gaitembed.walks.table import Recording, Row, Table, Walk

NO_SUCH_TRACK = "no walk on the chosen track"
WALK_GONE = faults.reason("the recording no longer holds this walk", "Give the recording itself.")

_LINES_SHOWN = 20


def with_subject(table: Table, subject: str, picked: bool) -> Table:
    """Every row under one name. A walk that may be a bystander's stays nameless unless it was `picked`."""
    if not isinstance(subject, str) or not subject.strip():
        raise GaitError(f"the subject {subject!r} is empty or not text. Give a name, such as '007'.")
    if len(people := table.subjects) > 1:
        raise GaitError(
            f"{table.root} holds {len(people)} people, who would all become {subject!r}. "
            "Leave out --subject, or give only that person's walks."
        )
    return table.with_rows(
        row
        if isinstance(row, Walk) and row.has_company and not (row.subject or picked)
        else replace(row, subject=subject)
        for row in table.rows
    )


def with_pick(tables: Sequence[Table], pick: str) -> list[Table]:
    """Recordings carry the pick until they are read. Walks that were found earlier are chosen by it now."""
    numbers = _track_numbers(pick)
    rows = [row for table in tables for row in table.rows]
    filmed = [row for row in rows if isinstance(row, Recording) or row.track]
    # Masks too may turn out to show several people.
    among = {_origin(row) for row in (filmed if numbers and filmed else filter(_can_be_picked, rows))}
    if not among or (numbers and len(among) > 1):
        raise GaitError(
            f"--track {pick} picks among the people in one recording, and there are {len(among)} here. "
            "Give one video at a time, or list the videos in a manifest with a track column."
        )
    found = [row for row in rows if isinstance(row, Walk) and row.track]
    if found and (absent := numbers - {_number(walk) for walk in found}):
        raise GaitError(faults.Faults.of(_no_such_track(min(absent), found)).explain(str(tables[0].root)))

    def picked(row: Row) -> list[Row]:
        if isinstance(row, Walk) and row.track:
            return [row] if not numbers or row.track.number in numbers else []
        if _origin(row) in among and _can_be_picked(row):
            return [replace(Recording.of(row), pick=pick)]
        return [row]

    return [table.with_rows(kept for row in table.rows for kept in picked(row)) for table in tables]


def labelled(row: Row, found: Sequence[Walk]) -> dict[int, Walk]:
    """Of the walks that a row's files hold, those that the row stands for, by their place in `found`."""
    if isinstance(row, Walk) and row.track:
        places, named = [_found_again(row, found)], True
    elif isinstance(row, Walk) and not found[0].track:
        places, named = [0], True
    else:
        pick = Recording.of(row).pick
        numbers = _track_numbers(pick) if pick else set()
        if absent := numbers - set(map(_number, found)):
            raise _no_such_track(min(absent), found)
        places = [place for place, walk in enumerate(found) if not numbers or _number(walk) in numbers]
        named = bool(pick) or not found[0].has_company
    return {
        place: replace(
            found[place],
            path=row.path,
            subject=row.subject if named else "",
            view=row.view,
            sequence=row.sequence,
            span=found[place].span or (row.span if isinstance(row, Walk) else None),
            extra=row.extra,
        )
        for place in places
    }


def track_lines(walks: Sequence[Walk]) -> list[str]:
    """Of one recording: when each track walks."""
    times: dict[int, list[str]] = {}
    for track in (walk.track for walk in walks if walk.track):
        times.setdefault(track.number, []).append(track.seconds)
    lines = [f"track {number} at {', '.join(times[number])} s" for number in sorted(times)]
    return lines[:_LINES_SHOWN] + [f"and {len(lines) - _LINES_SHOWN:,} more"] * (len(lines) > _LINES_SHOWN)


def preview_advice(segmenter: str) -> str:
    """Each segmenter numbers the people in its own way, so the preview must use the same one."""
    option = f" --segmenter {segmenter}" if segmenter else ""
    return f"`gaitembed prepare VIDEO --out STORE --preview DIR{option}` shows who is who."


def picked_by_number(table: Table) -> set[str]:
    """The paths of the recordings of which only some tracks are wanted."""
    return {row.path for row in table.rows if re.search("[0-9]", Recording.of(row).pick)}


def _track_numbers(pick: str) -> set[int]:
    """Empty for all of them."""
    if not re.fullmatch(r"\s*(all|[1-9][0-9]{0,8}([\s,]+[1-9][0-9]{0,8})*)\s*", pick, re.IGNORECASE):
        raise GaitError(f"{pick!r} is not a choice of tracks. Give a number, several as in 1,3, or all.")
    return set(map(int, re.findall("[0-9]+", pick)))


def _number(walk: Walk) -> int:
    return walk.track.number if walk.track else 1


def _no_such_track(number: int, found: Sequence[Walk]) -> Unusable:
    detail = f"track {number}; there are {'; '.join(track_lines(found)) or 'no tracks'}"
    return Unusable(NO_SUCH_TRACK, detail, preview_advice(found[0].segmenter))


def _can_be_picked(row: Row) -> bool:
    return isinstance(row, Recording) or bool(row.track) or not (row.span or row.is_read)


def _origin(row: Row) -> str | int:
    return row.path or (isinstance(row, Walk) and row.source_fingerprint) or id(row.content)


def _found_again(row: Walk, found: Sequence[Walk]) -> int:
    """Another decoder may move a walk's ends a little, and another segmenter a lot."""
    assert row.span
    shares = [_share_in_common(row.span, walk.span) if walk.span else 0 for walk in found]
    alike = [
        place
        for place, walk in enumerate(found)
        if shares[place] >= (0.8 if walk.segmenter == row.segmenter else 0.5)
    ]
    if len({_number(found[place]) for place in alike}) > 1:  # two people walk at once
        alike = [place for place in alike if _number(found[place]) == _number(row)]
    if not alike:
        raise Unusable(WALK_GONE, "frames {} to {}".format(*row.span))
    return max(alike, key=shares.__getitem__)


def _share_in_common(*spans: tuple[int, int]) -> float:
    firsts, lasts = zip(*spans, strict=True)
    return (min(lasts) + 1 - max(firsts)) / (max(lasts) + 1 - min(firsts))
