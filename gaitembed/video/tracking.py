"""Following figures from frame to frame. A track ends wherever it could pass from one person to another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from gaitembed.video.boxes import Box
from gaitembed.video.figures import Figure

TOGETHER = "people overlap"

_PATIENCE = 0.3  # seconds that a figure may go unseen
_SETTLING = 0.4  # seconds after which a figure is more than a flicker
_LONGEST = 12.0  # seconds of a track that are held at once
_LEAST_OVERLAP = 0.3  # of the smaller box


@dataclass(frozen=True)
class Lot:
    """Consecutive figures of one track."""

    track: int
    figures: list[Figure]


@dataclass(eq=False)
class Track:
    number: int
    first: Figure
    last: Figure
    figures: list[Figure] = field(default_factory=list)
    """Those not handed over yet."""
    last_whole: float | None = None
    """When the border last left it uncut."""
    crowd: bool = False
    """It began where two tracks met, and they have not parted."""
    parent: "Track | None" = None
    """The track that it came out of, until it settles."""

    @property
    def settled(self) -> bool:
        return self.last.time - self.first.time >= _SETTLING


class Tracker:
    """Hands over each track's figures when it ends, and those of a long track in several lots."""

    def __init__(self, dropped: Counter[str]) -> None:
        self._tracks: list[Track] = []
        self._dropped = dropped
        self._numbers = count()

    def step(self, time: float, figures: Sequence[Figure]) -> Iterator[Lot]:
        for track in [track for track in self._tracks if time - track.last.time > _PATIENCE]:
            yield from self._end(track)
        earlier = list(self._tracks)
        chosen = {
            track: max(figures, key=lambda f: _fit(track.last.box, f.box), default=None) for track in earlier
        }
        for figure in figures:
            near = [track for track in earlier if _fit(track.last.box, figure.box)]
            claims = [track for track in near if chosen[track] is figure]
            people = [track for track in claims if track.settled or track.crowd]
            if len(people) > 1:
                for track in people:
                    yield from self._end(track)
                self._tracks.append(Track(next(self._numbers), figure, figure, [figure], crowd=True))
            elif claims:
                yield from self._extend((people or claims)[0], figure)
            else:
                self._tracks.append(
                    Track(next(self._numbers), figure, figure, [figure], parent=next(iter(near), None))
                )
        for track in self._tracks:
            if track.figures and time - track.figures[0].time >= _LONGEST:
                yield from self._hand_over(track)

    def finish(self) -> Iterator[Lot]:
        for track in list(self._tracks):
            yield from self._end(track)

    def _extend(self, track: Track, figure: Figure) -> Iterator[Lot]:
        if not figure.cut:
            if track.last_whole is not None and figure.time - track.last_whole > 2 * _PATIENCE:
                yield from self._hand_over(track)  # one may have left by the border as another came in
                track.number = next(self._numbers)
            track.last_whole = figure.time
        track.last = figure
        track.figures.append(figure)
        if track.settled and (parent := track.parent):
            track.parent = None
            if parent in self._tracks and figure.box.height > 0.5 * parent.last.box.height:
                self._part(parent, track.first.time)

    def _part(self, track: Track, time: float) -> None:
        """Someone came out of it, so until `time` it was two people, and either may be the one left."""
        alone = [figure for figure in track.figures if figure.time >= time]
        self._dropped[TOGETHER] += len(track.figures) - len(alone)
        track.number, track.figures, track.crowd = next(self._numbers), alone, False
        track.first = alone[0] if alone else track.last

    def _end(self, track: Track) -> Iterator[Lot]:
        self._tracks.remove(track)
        yield from self._hand_over(track)

    def _hand_over(self, track: Track) -> Iterator[Lot]:
        figures, track.figures = track.figures, []
        if track.crowd:
            self._dropped[TOGETHER] += len(figures)
        elif figures:
            yield Lot(track.number, figures)


def _fit(last: Box, box: Box) -> float:
    """0 unless `box` could be what `last` has become."""
    last, box = last.grown(0.05 * last.height), box.grown(0.05 * box.height)
    overlap = last.overlap(box)
    return (
        overlap / (last.area + box.area - overlap)
        if overlap > _LEAST_OVERLAP * min(last.area, box.area)
        else 0
    )
