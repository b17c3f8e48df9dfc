"""A model and a data set -> its evaluation, on people whom the model has not seen."""

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

from gaitembed.data.reader import read_clips
from gaitembed.data.store import store_of
from gaitembed.errors import GaitError
from gaitembed.evaluation.protocols import PUBLISHED_DATA_SETS, Protocol, data_set_of, protocol_for
from gaitembed.evaluation.results import Evaluation
from gaitembed.evaluation.scoring import check_roles, score
from gaitembed.walks.table import Table

if TYPE_CHECKING:
    from gaitembed.models import Model


def evaluate(
    model: "Model",
    table: Table,
    protocol: Protocol | str | None = None,
    z_norm: bool = False,
    diagnose: bool = False,
) -> Evaluation:
    """Scores the protocol's test people, or everyone where it has none, less those trained on.

    `z_norm` and `diagnose` are as in `score`.
    """
    if not isinstance(protocol, Protocol):
        protocol = protocol_for(table, protocol)
    listed = _test_people(table, protocol)
    present = listed & frozenset(table.subjects)
    tested = present & unseen(model, table)
    if not tested:
        raise GaitError(
            f"{model.name} was trained on all {len(present)} people to be tested in {table.root}, so nobody "
            "unseen is left. Evaluate on other people, or train with a protocol that holds some back."
        )
    table = table.select(lambda walk: walk.subject in tested)
    check_roles(table.walks, protocol)
    gallery, probes = protocol.roles(table.walks)
    model = adapt_to_data(model, table)
    used = replace(table, walks=tuple(compress(table.walks, gallery | probes)))
    walks, features = model.describe(read_clips(used, model.preprocessing, model.needs_frames))
    evaluation = score(walks, features, protocol, z_norm, diagnose, model.distance)
    left_out = len(present - tested)
    return replace(
        evaluation,
        model=model.name,
        preprocessing=str(model.preprocessing),
        data=str(table.root),
        simulated=table.simulated,
        left_out=left_out,
        absent=len(listed) - left_out - evaluation.people,
    )


def adapt_to_data(model: "Model", table: Table) -> "Model":
    """A method without weights, given the preprocessing that suits the table. Any other model as it is.

    That is a store's own, or the field's standard alignment where there are papers to compare with.
    """
    if model.state_dict():
        return model
    if store := store_of(table):
        preprocessing = store.preprocessing
    elif data_set_of(table) in ("oumvlp", "oulp", "casia-b"):
        preprocessing = replace(model.preprocessing, alignment="standard")
    else:
        return model
    return type(model)(replace(model.config, preprocessing=preprocessing), model.name).to(model.device).eval()


def unseen(model: "Model", table: Table) -> frozenset[str]:
    """The table's people on whom the model was not trained.

    People are matched by name, since the same files can come as a folder, a manifest or a store.
    Only two different published data sets are sure to mean different people by one name.
    """
    seen: set[str] = set()
    for people in model.config.trained_on:
        layouts = {people.layout, table.layout}
        if not (len(layouts) == 2 and layouts.issubset(PUBLISHED_DATA_SETS)):
            seen.update(people.subjects)
    return frozenset(table.subjects) - seen


def _test_people(table: Table, protocol: Protocol) -> frozenset[str]:
    subjects = table.subjects
    if not subjects:
        raise GaitError(
            f"{table.root} does not say whose walks it holds. Give a folder of <person>/<walk>/<frames>, "
            "or a manifest with a subject column."
        )
    if protocol.people is None or protocol.name == "all":
        return frozenset(subjects)
    listed = protocol.people.test
    if listed.isdisjoint(subjects):
        wanted = f"{len(listed)} people, {min(listed)} to {max(listed)}" if listed else "nobody"
        raise GaitError(
            f"protocol {protocol.name} tests {wanted}, and {table.root} holds none of them: it has "
            f"{subjects[0]} to {subjects[-1]}. Add the test people, or score everyone with --protocol all."
        )
    return listed
