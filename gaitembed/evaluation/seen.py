"""The people who shaped a model's weights, and on whom it must not be scored."""

from typing import TYPE_CHECKING

from gaitembed.database.names import folded
from gaitembed.datasets import DATA_SETS
from gaitembed.walks.table import Table

if TYPE_CHECKING:
    from gaitembed.models import Matcher
    from gaitembed.models.matcher import Described


def unseen(model: "Matcher", table: Table) -> frozenset[str]:
    """The table's people whose names, however they are spelled, the model was not trained on.

    The same files can come as a folder, a manifest or a store, so only two different published data sets are
    sure to mean different people by one name.
    """
    seen: set[str] = set()
    for people in model.config.trained_on:
        layouts = {people.layout, table.layout}
        if not (len(layouts) == 2 and layouts.issubset(DATA_SETS)):
            seen.update(map(folded, people.subjects))
    return frozenset(subject for subject in table.subjects if folded(subject) not in seen)


def seen_by_content(described: "Described") -> set[str]:
    """The people with a walk or a recording that the model was trained on, under whatever name."""
    trained = {walk for people in described.model.config.trained_on for walk in people.walks}
    length = len(next(iter(trained), ""))  # a model file keeps the start of each fingerprint
    return {
        walk.subject
        for walk, fingerprint in zip(described.walks, described.fingerprints, strict=True)
        if fingerprint[:length] in trained or (walk.track and walk.source_fingerprint[:length] in trained)
    }


def stands_alone(described: "Described") -> bool:
    """Can these vectors be scored without their model? Not if it has its own distance or knows the people."""
    trained = {folded(subject) for people in described.model.config.trained_on for subject in people.subjects}
    by_name = not trained.isdisjoint(map(folded, {walk.subject for walk in described.walks}))
    return described.model.euclidean and not by_name and not seen_by_content(described)
