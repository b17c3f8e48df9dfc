"""The training walks' templates, computed once and kept beside the stores."""

from functools import partial
from pathlib import Path

import numpy as np

from gaitembed.console import track
from gaitembed.data.store import Store
from gaitembed.files import atomic_write
from gaitembed.models.templates import image_of, is_from_frames
from gaitembed.parallel import parallel_map
from gaitembed.training.setup_data import name_by_content
from gaitembed.walks.table import Clip

_WALKS_AT_ONCE = 512


def cached_templates(template: str, store: Store, rows: np.ndarray, folder: Path) -> np.ndarray:
    """(rows, channels, height, width) uint8, memory-mapped."""

    def clips(chosen: np.ndarray) -> list[Clip]:
        return [store.clip(store.table.walks[row], is_from_frames(template)) for row in chosen]

    # One walk stands for the template's version, so that a changed definition gets a new file.
    sample = image_of(template, *clips(rows[:1]))
    path = folder / f"{name_by_content(template, store.fingerprint, rows.tobytes(), sample.tobytes())}.u8"
    if not path.is_file() or path.stat().st_size != len(rows) * sample.size:
        groups = np.split(rows, range(_WALKS_AT_ONCE, len(rows), _WALKS_AT_ONCE))
        images = (
            image for group in groups for image in parallel_map(partial(image_of, template), clips(group))
        )
        with atomic_write(path) as file:
            file.writelines(image.tobytes() for image in track(images, f"Computing {template}", len(rows)))
    return np.memmap(path, np.uint8, "r", shape=(len(rows), *sample.shape))
