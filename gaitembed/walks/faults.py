"""Why a frame or a walk cannot be used, and the one summary of what was left out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from gaitembed.console import note
from gaitembed.errors import GaitError
from gaitembed.wording import counted, printable

LEAST_FRAMES = 10  # under robust alignment; less than this is not one step
MOST_FRAMES = 10_000
MOST_PIXELS = 4096 * 4096
LEAST_WALKER_HEIGHT = 24  # pixels
_FILES_NAMED = 12

NO_FRAMES = "no frames"
EMPTY = "blank"
TOO_SHORT = f"fewer than {LEAST_FRAMES} usable frames"
TOO_LONG = f"over the limit of {MOST_FRAMES:,} frames"
TOO_LARGE = f"over the limit of {MOST_PIXELS:,} pixels an image"
UNDECODABLE = "cannot be decoded"
OTHER_FORMAT = "in a format that is not read"
PHOTOGRAPH = "photographs, not silhouettes"
NOT_A_MASK = "not an array of masks"
ONE_SILHOUETTE = "a single silhouette, not an energy image"
SEVERAL_SERIES = "several series of frames in one place"
SCENE = "a map of the whole scene, with no single background label"

_REMEDIES = {
    NO_FRAMES: "A walk is a folder that holds its numbered images directly.",
    EMPTY: "Check that the masks show the walker.",
    TOO_SHORT: "Give a longer walk, with the whole body in the picture.",
    TOO_LONG: "Cut it into single walks.",
    TOO_LARGE: "Scale it down.",
    UNDECODABLE: "Copy or unpack the files again.",
    OTHER_FORMAT: "Export photographs as JPEG, and masks as PNG or .npy files.",
    PHOTOGRAPH: "Give a video, a folder of photographs alone, or one white-on-black mask for each frame.",
    NOT_A_MASK: "Give finite numbers shaped (time, height, width), 0 for the background.",
    ONE_SILHOUETTE: "Give the folder of the walk's frames.",
    SEVERAL_SERIES: "Give each walk a folder or a file of its own.",
    SCENE: "Keep the person's class alone, as in `labels == 11`.",
}


def reason(cause: str, remedy: str) -> str:
    """Declares a reason for `Unusable`. The cause is a short phrase, and the remedy a whole sentence."""
    _REMEDIES[cause] = remedy
    return cause


class Unusable(Exception):
    """A frame or a walk cannot be used, for one of the reasons above. `remedy` replaces the reason's own."""

    def __init__(self, reason: str, detail: str = "", remedy: str = "") -> None:
        super().__init__(reason, detail, remedy)
        self.reason, self.detail, self.remedy = reason, detail, remedy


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
    remedy: str = ""
    frames_read: int = 0
    poor: str = ""
    """Why its masks are poor, though usable."""
    people: int = 0
    """How many were tracked in it."""

    @classmethod
    def of(cls, fault: Unusable) -> "Faults":
        return cls(fault.reason, fault.detail, remedy=fault.remedy or _REMEDIES[fault.reason])

    def refuse(self, fault: Unusable) -> None:
        self.reason, self.detail, self.remedy = fault.reason, fault.detail, self.of(fault).remedy

    def drop(self, reason: str, count: int = 1) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + count

    def drop_all(self, counts: Mapping[str, int]) -> None:
        for reason, count in counts.items():
            self.drop(reason, count)

    def explain(self, name: str) -> str:
        details = [self.detail] if self.detail else []
        if self.dropped:
            details.append(f"frames left out: {_by_reason(Counter(self.dropped))}")
        aside = f" ({'; '.join(details)})" if details else ""
        return f"{printable(name)}: {self.reason}{aside}. {self.remedy}".rstrip()

    def explain_dropped(self, name: str) -> str:
        count, share = sum(self.dropped.values()), ""
        if self.people < 2 and count < self.frames_read:
            share = f"{count:,} of {self.frames_read:,} frames"
        aside = ", counting a frame once for each person in it" * (self.people > 1)
        why = next(iter(self.dropped)) if len(self.dropped) == 1 else _by_reason(Counter(self.dropped))
        verb = "was" if count == 1 else "were"
        return f"{printable(name)}: {share or counted(count, 'frame')} {verb} left out ({why}){aside}."


class Tally:
    """The faults of many rows, for one summary."""

    def __init__(self) -> None:
        self.rows = 0
        self._faulty: list[tuple[str, Faults]] = []

    def add(self, name: str, faults: Faults) -> None:
        self.rows += 1
        if faults.reason or faults.dropped or faults.unnamed or faults.poor:
            self._faulty.append((name, faults))

    def conclude(self) -> None:
        """Prints the summary, if anything was left out. Nothing usable is an error."""
        if not self.rows:
            raise GaitError("there is no walk to read. Check the source, and the people or views chosen.")
        skipped = [(name, faults) for name, faults in self._faulty if faults.reason]
        reasons = Counter(faults.reason for _, faults in skipped)
        if len(skipped) == self.rows:
            name, faults = max(skipped, key=lambda each: reasons[each[1].reason])
            many = f"none of the {self.rows:,} walks is usable ({_by_reason(reasons)}). For example, "
            raise GaitError(many * (self.rows > 1) + faults.explain(name))
        # Each reason is explained before any is explained again.
        firsts = {faults.reason: name for name, faults in reversed(skipped)}
        skipped.sort(key=lambda each: firsts[each[1].reason] != each[0])
        lines = [
            *_section(
                f"Skipped {len(skipped):,} of {self.rows:,} walks: {_by_reason(reasons)}.",
                [faults.explain(name) for name, faults in skipped],
            ),
            *self._dropped_lines(),
            *_section(
                "These files cannot be decoded:",
                [printable(path) for _, faults in self._faulty for path in faults.undecodable],
            ),
            *_section(
                "These have poor masks, and may be matched wrongly, so prefer a longer or clearer recording:",
                [f"{printable(name)}: {faults.poor}" for name, faults in self._faulty if faults.poor],
                5,
            ),
        ]
        unnamed = [printable(name) for name, faults in self._faulty if faults.unnamed]
        lines += _section(
            f"More than one person may be in {len(unnamed):,} of the recordings, so their "
            "walks have no subject. To name them, pick tracks in a manifest's track column.",
            unnamed,
        )
        if lines:
            note("\n".join(lines))

    def _dropped_lines(self) -> list[str]:
        lost = [(name, faults) for name, faults in self._faulty if faults.dropped and not faults.reason]
        lost.sort(key=lambda each: -sum(each[1].dropped.values()))
        lines = [faults.explain_dropped(name) for name, faults in lost]
        if len(lost) < 2:
            return lines
        total = Counter[str]()
        for _, faults in lost:
            total.update(faults.dropped)
        return _section(
            f"Frames were left out of {len(lost):,} of {self.rows:,} inputs: {_by_reason(total)}.", lines, 3
        )


def _section(heading: str, lines: list[str], most: int = _FILES_NAMED) -> list[str]:
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return [heading, *(f"  {line}" for line in lines[:most] + more)] if lines else []


def _by_reason(counts: Counter[str]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.most_common())
