"""One pass over a recording: its frames in, its aligned walks out."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gaitembed.video.background import with_backgrounds
from gaitembed.video.camera import follow_camera
from gaitembed.video.cutting import is_someone, masks_of, stretches
from gaitembed.video.figures import Figure, find_figures
from gaitembed.video.labels import SECONDS, TRACK, TRACKS
from gaitembed.video.people import Appearance, number_people
from gaitembed.video.recording import Frame
from gaitembed.video.tracking import Lot, Tracker
from gaitembed.walks import faults
from gaitembed.walks.alignment import align
from gaitembed.walks.faults import Faults, Unusable
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Walk


@dataclass(frozen=True)
class Found:
    clip: Clip
    """Its walk has a span and what `labels` names, but no path or subject."""
    portrait: np.ndarray | None


class Extraction:
    """`frames` keeps each clip's frames beside its energy image, and `portray` draws a picture of it."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        frames: bool = True,
        portray: Callable[[Sequence[Figure]], np.ndarray] | None = None,
    ) -> None:
        self._preprocessing, self._frames, self._portray = preprocessing, frames, portray
        self._dropped = Counter[str]()
        self._appearances: dict[int, Appearance] = {}
        self._found: list[tuple[int, Found]] = []

    def run(self, recording: Iterable[Frame], left_out: Faults) -> list[Found]:
        """The walks in order of time. To find none is `Unusable`."""
        tracker = Tracker(self._dropped)
        read = unsteady = width = 0
        for shot, background in with_backgrounds(follow_camera(recording)):
            figures = find_figures(shot, background) if background else None
            read, unsteady, width = read + 1, unsteady + (figures is None), shot.frame.image.shape[1]
            for lot in tracker.step(shot.frame.time, figures or []):
                self._take(lot, width)
        for lot in tracker.finish():
            self._take(lot, width)
        if unsteady > read / 2:
            raise Unusable(faults.MOVING_CAMERA, f"in {unsteady:,} of the {read:,} frames read")
        self._dropped[faults.MOVING_CAMERA] = unsteady
        for reason, count in (+self._dropped).items():
            left_out.drop(reason, count)
        if not self._found:
            raise Unusable(faults.NOBODY, f"{read:,} frames read, 0 silhouettes kept")
        return self._numbered()

    def _take(self, lot: Lot, width: int) -> None:
        before = len(self._found)
        for stretch in stretches(lot.figures, self._dropped):
            if clip := self._clip(stretch):
                portrait = self._portray(stretch) if self._portray else None
                self._found.append((lot.track, Found(clip, portrait)))
        # Someone who gives no walk still counts: the walks that there are could be a bystander's.
        if len(self._found) > before or is_someone(lot.figures):
            self._appearances[lot.track] = Appearance.of(lot.figures, width).after(
                self._appearances.get(lot.track)
            )

    def _clip(self, stretch: Sequence[Figure]) -> Clip | None:
        aligned = align(masks_of(stretch, self._preprocessing.frame_rate), self._preprocessing)
        self._dropped.update(aligned.dropped)
        if len(aligned.frames) < faults.LEAST_FRAMES:
            return None
        first, last = stretch[0], stretch[-1]
        walk = Walk(
            "", span=(first.number, last.number), extra={SECONDS: f"{first.time:.2f}-{last.time:.2f}"}
        )
        clip = Clip.from_frames(walk, aligned.frames)
        return clip if self._frames else replace(clip, frames=None)

    def _numbered(self) -> list[Found]:
        numbers = dict(zip(self._appearances, number_people(list(self._appearances.values())), strict=True))
        people = str(max(numbers.values()) + sum(seen.changes for seen in self._appearances.values()))
        numbered = []
        for track, found in sorted(self._found, key=lambda pair: pair[1].clip.walk.span or ()):
            walk = found.clip.walk
            walk = replace(walk, extra={**walk.extra, TRACK: str(numbers[track]), TRACKS: people})
            numbered.append(replace(found, clip=replace(found.clip, walk=walk)))
        return numbered
