"""Why a frame or a walk cannot be used, and the one summary of what was left out."""

from collections import Counter
from dataclasses import dataclass, field

from gaitembed.console import note
from gaitembed.errors import GaitError

LEAST_FRAMES = 10  # under robust alignment; less than this is not one step
MOST_FRAMES = 10_000
MOST_PIXELS = 4096 * 4096
MOST_HOURS = 6
LEAST_WALKER_HEIGHT = 24  # pixels
_FILES_NAMED = 20

NO_FRAMES = "no frames"
EMPTY = "blank"
TOO_SHORT = f"fewer than {LEAST_FRAMES} usable frames"
TOO_LONG = f"over the limit of {MOST_FRAMES:,} frames"
TOO_LARGE = f"over the limit of {MOST_PIXELS:,} pixels an image"
UNDECODABLE = "cannot be decoded"
OTHER_FORMAT = "not PNG, JPEG or BMP"
PHOTOGRAPH = "photographs, not silhouettes"
LABEL_MAP = "several faint levels, as in a label map"
NOT_A_MASK = "not an array of masks"
ONE_SILHOUETTE = "a single silhouette, not an energy image"
NO_VIDEO = "not a video that can be decoded: it is damaged or unfinished, or its codec is missing"
ENDS_EARLY = "the video ends early"
VIDEO_TOO_LONG = f"over the limit of {MOST_HOURS} hours"
MOVING_CAMERA = "the camera moves"
NOBODY = "nobody walks"
NO_SUCH_TRACK = "no walk on the chosen track"
WALK_GONE = "the recording no longer holds this walk"
SEVERAL_VIDEOS = "several videos in one walk's folder"

_REMEDIES = {
    NO_FRAMES: "A walk is a folder that holds its numbered images directly.",
    EMPTY: "Check that the masks show the walker.",
    TOO_SHORT: "Give a longer walk, with the whole body in the picture.",
    TOO_LONG: "Cut it into single walks.",
    TOO_LARGE: "Scale it down.",
    UNDECODABLE: "Copy or unpack the files again.",
    OTHER_FORMAT: "Convert the masks to PNG.",
    PHOTOGRAPH: "Give a video, a folder of photographs alone, or one white-on-black mask for each frame.",
    LABEL_MAP: "Save the walker alone, white on black.",
    NOT_A_MASK: "Give finite numbers shaped (time, height, width), 0 for the background.",
    ONE_SILHOUETTE: "Give the folder of the walk's frames.",
    NO_VIDEO: "Copy it again, or convert it to H.264 with `ffmpeg -i VIDEO new.mp4`.",
    ENDS_EARLY: "Copy it again, or keep what is there with `ffmpeg -i VIDEO new.mp4`.",
    VIDEO_TOO_LONG: "Cut it into shorter files.",
    MOVING_CAMERA: "Film from a tripod or a wall, without panning or zooming.",
    NOBODY: (
        "Video and photographs must show a few steps from a fixed camera, with the whole body in view and "
        "clear of other people."
    ),
    NO_SUCH_TRACK: "See the tracks with `gaitembed prepare VIDEO --out STORE --preview DIR`.",
    WALK_GONE: "Give the recording itself.",
    SEVERAL_VIDEOS: "Arrange them as <person>/<video>, or list each in a manifest.",
}


def reason(cause: str, remedy: str) -> str:
    """Declares a reason for `Unusable`. The cause is a short phrase, and the remedy a whole sentence."""
    _REMEDIES[cause] = remedy
    return cause


class Unusable(Exception):
    """A frame or a walk cannot be used, for one of the reasons above."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass
class Faults:
    """What went wrong in reading one row of a table."""

    reason: str = ""
    """Why it gave no clip; empty if it gave one."""
    detail: str = ""
    dropped: dict[str, int] = field(default_factory=dict)
    """Frames left out, by reason."""
    undecodable: list[str] = field(default_factory=list)
    unnamed: bool = False
    """It is a recording of several people, so its walks lost the row's subject."""

    def drop(self, reason: str, count: int = 1) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + count

    def explain(self, name: str) -> str:
        details = [self.detail] if self.detail else []
        if self.dropped:
            details.append(f"frames dropped: {_by_reason(Counter(self.dropped))}")
        aside = f" ({'; '.join(details)})" if details else ""
        return f"{name}: {self.reason}{aside}. {_REMEDIES[self.reason]}"


class Tally:
    """The faults of many rows."""

    def __init__(self) -> None:
        self.rows = 0
        self.skipped = Counter[str]()
        self.examples: dict[str, str] = {}
        self.dropped = Counter[str]()
        self.undecodable: list[str] = []
        self.unnamed: list[str] = []

    def add(self, name: str, faults: Faults) -> None:
        self.rows += 1
        self.dropped.update(faults.dropped)
        self.undecodable += faults.undecodable
        self.unnamed += [name] * faults.unnamed
        if faults.reason:
            self.skipped[faults.reason] += 1
            self.examples.setdefault(faults.reason, faults.explain(name))

    def conclude(self) -> None:
        """Prints the summary, if anything was left out. Nothing usable is an error."""
        if not self.rows:
            raise GaitError("there is no walk to read. Check the source, and the people or views chosen.")
        if self.skipped.total() == self.rows:
            example = self.examples[self.skipped.most_common(1)[0][0]]
            many = f"none of the {self.rows:,} walks is usable ({_by_reason(self.skipped)}). For example, "
            raise GaitError(example if self.rows == 1 else many + example)
        lines = []
        if self.skipped:
            lines.append(
                f"Skipped {self.skipped.total():,} of {self.rows:,} walks: {_by_reason(self.skipped)}."
            )
            lines += [f"  For example, {example}" for example in self.examples.values()]
        if self.dropped:
            lines.append(f"Frames dropped: {_by_reason(self.dropped)}.")
        lines += [f"  Cannot decode {path}" for path in self.undecodable[:_FILES_NAMED]]
        if len(self.undecodable) > _FILES_NAMED:
            lines.append(f"  and {len(self.undecodable) - _FILES_NAMED:,} more files.")
        if self.unnamed:
            lines.append(
                f"More than one person may be in {len(self.unnamed):,} of the recordings, so their "
                "walks have no subject. To name them, pick tracks in a manifest's track column."
            )
            lines += [f"  {path}" for path in self.unnamed[:_FILES_NAMED]]
        if lines:
            note("\n".join(lines))


def _by_reason(counts: Counter[str]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.most_common())
