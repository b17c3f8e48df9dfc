"""Before one gallery is made from another: are its original files still there, and still the same?"""

from collections import defaultdict
from pathlib import Path

import numpy as np

from gaitembed.data.reader import read_clips
from gaitembed.database.contents import Contents
from gaitembed.errors import GaitError
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Table, Walk
from gaitembed.wording import counted

# Between GEIs of unit length. One real walk read twice gives up to 0.03, and two people 0.1 or more.
_SAME_WALK = 0.08


def has_file(walk: Walk) -> bool:
    return bool(walk.path) and Path(walk.path).exists()


def require_everyones_files(table: Table) -> None:
    """Of a gallery's table. The gallery made from it will take its place, so nobody may drop out."""
    readable = {walk.subject for walk in table.walks if has_file(walk)}
    if lost := [subject for subject in table.subjects if subject not in readable]:
        raise GaitError(
            f"the original files of {counted(len(lost), 'person', 'people')} in {table.root} are gone, "
            f"such as {', '.join(lost[:5])}. If they have moved, index them into {table.root} from their new "
            "place. Otherwise remove those people from a copy of it, and use that."
        )


def require_same_walks(table: Table, contents: Contents, preprocessing: Preprocessing) -> None:
    """For walks that were enrolled without a fingerprint of their files: their GEIs must come out as then."""
    paths, stored = {walk.path for walk in table.walks}, defaultdict(list)
    for walk_id, walk in contents.walks(contents.rows().ids.tolist()).items():
        if walk.path in paths:
            stored[walk.path].append(walk_id)
    for clip in read_clips(table, preprocessing, frames=False, check=False):
        geis = [gei for _, gei in contents.geis(stored[clip.walk.path])]
        if geis and all(np.linalg.norm(_unit(gei) - _unit(clip.energy)) > _SAME_WALK for gei in geis):
            raise GaitError(
                f"{clip.walk.path} does not show the walk that {clip.walk.subject} was enrolled from. Put "
                "the original back, or index the files themselves instead of the gallery."
            )


def _unit(gei: np.ndarray) -> np.ndarray:
    return gei / np.linalg.norm(gei)
