"""How far fine-tuning pushed its own people apart, which a gallery of them must allow for."""

from collections.abc import Sequence

import numpy as np

from gaitembed.data.store import Store
from gaitembed.models import Model

_MOST_PEOPLE, _MOST_WALKS_EACH = 30, 8
# Past this the model has been reshaped around its people, and strangers may be drawn to them too.
_MOST_PUSH = 1.5


def separation(model: Model, store: Store, rows: Sequence[np.ndarray]) -> float:
    """The mean distance from a walk to the nearest other person, over the nearest quarter of the walks.

    `rows` holds each person's rows of the store.
    """
    chosen = [own[:: -(-len(own) // _MOST_WALKS_EACH)] for own in rows[:_MOST_PEOPLE]]
    people = np.arange(len(chosen)).repeat([len(own) for own in chosen])
    clips = (store.clip(store.table.walks[row], model.needs_frames) for row in np.concatenate(chosen))
    vectors = model.embed_clips(clips).vectors
    likest = np.where(people[:, None] == people, -1, vectors @ vectors.T).max(1)
    nearest = np.sort(np.sqrt((2 - 2 * likest).clip(1e-12)))
    return float(nearest[: -(-len(nearest) // 4)].mean())


def earlier_push(parents: Sequence[Model]) -> float | None:
    """None without parents, or where one of them learnt real people from scratch, or can have no gallery."""
    if any(parent.distance for parent in parents):
        return None
    pushes = [
        1.0 if all(people.layout == "simulated" for people in config.trained_on) else config.pushed_apart
        for config in (parent.config for parent in parents)
    ]
    known = [push for push in pushes if push is not None]
    return max(known) if known and len(known) == len(pushes) else None


def total_push(earlier: float, before: float, after: float) -> float | None:
    push = earlier * max(1.0, after / before)
    return round(push, 3) if push <= _MOST_PUSH else None
