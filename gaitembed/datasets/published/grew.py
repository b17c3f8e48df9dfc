"""GREW: 26,000 people in public places. Only its competition's server knows who the probes are."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet
from gaitembed.walks.table import Split, Walk


def _as_in_opengait(walks: list[Walk], root: Path) -> list[Walk]:
    """The release uses the same numbers for training and test people, so the former get a suffix."""
    so_far: Counter[str] = Counter()

    def renamed(walk: Walk) -> Walk:
        part, key = walk.sequence.lower(), Path(walk.path).name
        if part == "train":
            return replace(walk, subject=f"{walk.subject}train", sequence=f"00/{key}")
        if part == "gallery":
            so_far[walk.subject] += 1
            return replace(walk, sequence=f"{so_far[walk.subject]:02d}/{key}")
        return replace(walk, sequence=f"03/{key}") if part == "probe" else walk

    return [renamed(walk) for walk in walks]


_KEY = "[a-z0-9]{8}"
_REARRANGED = (
    rf"(?P<subject>\d{{5}}(?:train)?)/(?P<sequence>0[012]/{_KEY})",
    rf"probe/(?P<sequence>03/{_KEY})",
)

DATA_SET = DataSet(
    "grew",
    protocols=(
        Protocol(
            "grew",
            gallery=("01/*",),
            probes={"": ("02/*",)},
            pooled=True,
            submission=("01/*", "02/*"),
            people=Split(
                train=frozenset(f"{number:05d}train" for number in range(1, 20_001)),
                test=frozenset(f"{number:05d}" for number in range(1, 6_001)),
            ),
            caveat="GREW's probes have no public labels, so this matches each test person's two gallery "
            "walks, and does not compare with published results. For those, send GREW a --submission file.",
        ),
    ),
    frames=(
        rf"(?P<sequence>train)/(?P<subject>\d{{5}})/{_KEY}",
        rf"test/(?P<sequence>gallery)/(?P<subject>\d{{5}})/{_KEY}",
        rf"test/(?P<sequence>probe)/{_KEY}",
        *_REARRANGED,
    ),
    pickles=_REARRANGED,
    ignored=("distractor", "distractors"),
    relabel=_as_in_opengait,
)
