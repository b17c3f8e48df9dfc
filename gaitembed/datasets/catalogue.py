"""Which data set some files are, and which protocol holds for them."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from gaitembed.datasets import published
from gaitembed.datasets.protocols import GENERAL, Protocol
from gaitembed.datasets.record import DataSet, Layout, labelled
from gaitembed.datasets.splits import halves, read_lists, split_column
from gaitembed.errors import GaitError
from gaitembed.walks.table import Split, Table, Walk

DATA_SETS: dict[str, DataSet] = {
    (data_set := import_module(f"{published.__name__}.{module.name}").DATA_SET).name: data_set
    for module in iter_modules(published.__path__)
}
OPENGAIT = DataSet("opengait", (GENERAL,), pickles=(r"(?P<subject>.+)/(?P<sequence>.+)/(?P<view>.+)",))
"""A pickle tree of anything else."""


def recognise(file: Path) -> tuple[Layout, Path] | None:
    """The layout that a frame, a pickle or a GEI belongs to, and the root of its data set."""
    layouts = [layout for data_set in DATA_SETS.values() for layout in data_set.layouts]
    layout = max(layouts, key=lambda layout: layout.depth_of(file))  # more names are better evidence
    # Any three names fit OpenGait's tree, so its pickles must also be named for their view, as they are.
    if not layout.depth_of(file) and file.parent.name in file.stem:
        layout = next(each for each in OPENGAIT.layouts if each.pickled)
    depth = layout.depth_of(file)
    return (layout, file.parents[depth - layout.energy]) if depth else None


def named_walk(path: str, file: Path) -> tuple[str, Walk] | None:
    """The data set and the labels that the name of one of the walk's files gives."""
    for data_set in DATA_SETS.values():
        if data_set.file_name and (match := re.fullmatch(data_set.file_name, file.stem)):
            return data_set.name, labelled(path, match)
    return None


def data_set_of(table: Table) -> DataSet | None:
    """The published data set that the table holds, if any."""
    if table.layout != OPENGAIT.name or not table.walks:
        return DATA_SETS.get(table.layout)
    # Version 0.2.0 stored every pickle tree as "opengait", so the labels must show which data set it is.
    fitting = (each for each in DATA_SETS.values() if all(_read_as(each, walk) for walk in table.walks))
    return next(fitting, None)


def protocol_for(table: Table, name: str | None = None) -> Protocol:
    """Finds a protocol, and who is trained on and tested under it in this table.

    Args:
        table: What `gaitembed.open` returns.
        name: As for `eval --protocol`. By default the data set's own, or else `general`.

    Returns:
        The protocol, whose `people` come from a named list, the data's own list, or the standard split.

    Raises:
        GaitError: There is no such protocol, or a list that it needs is missing or malformed.

    Example:
        >>> protocol_for(gaitembed.open("Gait3D-pkl"), "gait3d:Gait3D.json")
    """
    data_set = data_set_of(table)
    own = data_set.protocols if data_set else (GENERAL,)
    kind, colon, lists = (name or own[0].name).partition(":")
    kind = kind.strip().lower()
    outdated = (
        data_set and table.layout == OPENGAIT.name and _read_as(data_set, table.walks[0]) != table.walks[0]
    )
    if kind == "all" and not colon:
        return replace(GENERAL if outdated else own[0], name=kind, people=_everyone(table, data_set))
    protocols = {each.name: each for record in (*DATA_SETS.values(), OPENGAIT) for each in record.protocols}
    if kind not in protocols:
        raise GaitError(f"unknown protocol {name!r}. There are {', '.join(protocols)} and all.")
    protocol = protocols[kind]
    if data_set and protocol not in own:
        protocol = protocol.with_caveat(f"The data is {data_set.name}, and this is not its own protocol.")
    elif outdated:
        raise GaitError(
            f"{table.root} was prepared by an earlier gaitembed, which mislabelled the walks of {kind}. "
            "Give the original files, or prepare them again."
        )
    return _with_split(protocol, table, lists if colon else None)


def _everyone(table: Table, data_set: DataSet | None) -> Split:
    """All train, except those whom the user holds back. A published data set's list is not the user's."""
    nobody = Split(frozenset(), frozenset())
    listed = (None if data_set else table.split) or nobody
    users = split_column(table) or replace(listed, train=frozenset(table.subjects) - listed.test)
    return replace(users, probes=(table.split or nobody).probes)


def _with_split(protocol: Protocol, table: Table, lists: str | None) -> Protocol:
    """From the lists that the user names, the data's own column or list, or the standard, in that order."""
    kind, column = protocol.name, split_column(table)
    if lists is not None:
        protocol, people = replace(protocol, name=f"{kind}:{lists}"), read_lists(lists, table.subjects)
        if table.split and not people.probes:
            people = replace(people, probes=table.split.probes)
    elif given := None if protocol.fixed_split else column or table.split:
        people = given
    elif protocol.needs_list:
        raise GaitError(
            f"protocol {kind} needs the list {protocol.needs_list}, which comes with OpenGait. Put it beside "
            f"the data set's folder, or name it: --protocol {kind}:PATH/{protocol.needs_list}."
        )
    elif protocol.halved:
        advice = f"Unofficial split of our own. Name the published ID lists as {kind}:TRAIN.txt,TEST.txt."
        protocol, people = protocol.with_caveat(advice), halves(table.subjects)
    elif protocol.people:
        people = protocol.people
    else:
        return protocol
    if protocol.people and people != protocol.people:
        protocol = protocol.with_caveat(f"This is not the standard split of {kind}.")
    # Whoever else says who is tested, nobody whom the user holds back is trained on.
    return replace(protocol, people=replace(people, train=people.train & column.train) if column else people)


def _read_as(data_set: DataSet, walk: Walk) -> Walk | None:
    """A walk of an OpenGait tree, as this data set would label it. None if it is not one of its own."""
    names = f"{walk.subject}/{walk.sequence}/{walk.view}"
    matches = (re.fullmatch(pattern, names, re.IGNORECASE) for pattern in data_set.pickles)
    return next((labelled(walk.path, match) for match in matches if match), None)
