"""Models and a source -> their evaluations, on people whom they have not seen."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING

from gaitembed.data.sources import Source, open_source
from gaitembed.database.names import check_spellings
from gaitembed.datasets import Protocol, data_set_of, protocol_for
from gaitembed.errors import GaitError, about
from gaitembed.evaluation.methods import Entrant, by_method
from gaitembed.evaluation.results import Evaluation
from gaitembed.evaluation.scoring import rank_unlabelled, score
from gaitembed.evaluation.seen import seen_by_content, unseen
from gaitembed.walks.table import Embedding, Table

if TYPE_CHECKING:
    from gaitembed.models.matcher import Described, Features, Matcher


@dataclass(frozen=True)
class Options:
    """As `evaluate` takes them."""

    z_norm: bool = False
    diagnose: bool = False
    segmenter: str | None = None
    submission: bool = False


@dataclass
class _LeftOut:
    """The test people whom some model cannot be scored on. It grows as their walks are read."""

    trained: set[str] = field(default_factory=set)
    unusable: set[str] = field(default_factory=set)


def evaluate(
    model: "Matcher | str | os.PathLike[str] | None",
    table: Source,
    protocol: Protocol | str | None = None,
    z_norm: bool = False,
    diagnose: bool = False,
    *,
    segmenter: str | None = None,
    submission: bool = False,
) -> Evaluation:
    """Measures how well a model recognises people whom it was not trained on, as `gaitembed eval` does.

    It scores the protocol's test people, or everyone where the protocol names none.

    Args:
        model: A model, or what `gaitembed.load` takes. None scores vectors by their Euclidean distance.
        table: Walks with people's names: whatever `gaitembed.open` takes.
        protocol: A `Protocol`, or its name as for `eval --protocol`. By default it is the data set's own,
            or else `general`.
        z_norm: Bring each probe's distances to mean 0 and deviation 1, which changes the EER and no rank.
        diagnose: Also take the curves and confusions that a report shows, which is slower.
        segmenter: How people are found in video, "neural" or "background".
        submission: Also rank the unlabelled probes, for GREW's server.

    Returns:
        The scores of each pair of views, and who was scored.

    Raises:
        GaitError: The source has no names, no test people whom the model has not seen, or no probes.

    Example:
        >>> evaluation = gaitembed.evaluate(gaitembed.load(), "CASIA-B")
        >>> evaluation.cross_view_rank1, evaluation.to_dict()["probe_sets"]["CL"]["map"]["cross_view"]
    """
    if isinstance(model, str | os.PathLike):
        from gaitembed.models import load  # vectors are scored without torch

        model = load(model)
    opened = open_source(table)
    if not isinstance(protocol, Protocol):
        protocol = protocol_for(opened, protocol)
    return _evaluate(model, opened, protocol, Options(z_norm, diagnose, segmenter, submission), _LeftOut())


def evaluate_methods(entrants: Sequence[Entrant], table: Table, options: Options) -> list[list[Evaluation]]:
    """The runs of each method. Where methods are compared, a protocol's runs all score the same people."""
    methods = by_method(entrants)
    if len(methods) > 1 and options.diagnose:
        raise GaitError(
            "a report shows one method, and these models differ in more than their seeds. Give one at a time."
        )
    shared: dict[object, _LeftOut] = defaultdict(_LeftOut)
    runs = [(run, shared[run.protocol.name if len(methods) > 1 else id(run)]) for run in entrants]
    for run, left_out in runs:
        left_out.trained |= set(table.subjects) - unseen(run.model, table)
    done: dict[int, Evaluation] = {}
    # Reading may show that a later model knows someone whom an earlier one has scored.
    while stale := [
        (run, left_out)
        for run, left_out in runs
        if id(run) not in done or done[id(run)].subjects & (left_out.trained | left_out.unusable)
    ]:
        for run, left_out in stale:
            done[id(run)] = replace(
                _evaluate(run.model, table, run.protocol, options, left_out), name=run.name
            )
    return [[done[id(run)] for run in method] for method in methods]


def needs_no_model(table: Table, default: "Matcher") -> bool:
    """Does the table hold another model's vectors, which can be scored without it?"""
    return _holds_vectors(table) and table.rows[0].content.model != default.identity


def _evaluate(
    model: "Matcher | None", table: Table, protocol: Protocol, options: Options, left_out: _LeftOut
) -> Evaluation:
    listed = _test_people(table, protocol)
    present = listed & frozenset(table.subjects)

    def tested() -> frozenset[str]:
        if present <= left_out.trained:
            raise GaitError(
                f"a model was trained on each of the {len(present)} people to be tested in {table.root}, so "
                "nobody unseen is left. Evaluate on other people, or hold some back from training."
            )
        return present - left_out.trained - left_out.unusable

    if model:
        left_out.trained |= present - unseen(model, table)
    used = _used_rows(table, protocol, tested(), options.submission)
    if model:
        published = bool(data_set_of(table) or protocol.probes or protocol.listed_probes)
        described = model.describe(used, segmenter=options.segmenter, check=not published)
        walks, features, model = described.walks, _with_equal_copies(described), described.model
        left_out.trained |= seen_by_content(described)
    elif _holds_vectors(used):
        walks, features = list(used.walks), [row.content.vector for row in used.rows]
    else:
        raise GaitError(
            f"{table.root} cannot be scored without a model. Give one. For vectors, give the one that made "
            "them, which knows its own distance and whom it was trained on."
        )
    distance, people = model.distance if model else None, tested()
    submission = rank_unlabelled(walks, features, protocol, distance) if options.submission else ()
    if not all(kept := [walk.subject in people for walk in walks]):
        walks, features = list(compress(walks, kept)), list(compress(features, kept))
    with about(table.root):
        evaluation = score(walks, features, protocol, options.z_norm, options.diagnose, distance)
    left_out.unusable |= people - evaluation.subjects
    trained = len(present & left_out.trained)
    return replace(
        evaluation,
        model=model.name if model else None,
        preprocessing=str(model.preprocessing) if model else None,
        data=str(table.root),
        simulated=table.simulated,
        left_out=trained,
        absent=len(listed) - trained - evaluation.people,
        submission=submission,
    )


def _with_equal_copies(described: "Described") -> "Features":
    """In low precision, two copies of a walk may get features too far apart to be known as copies."""
    firsts: dict[str, int] = {}
    rows = [firsts.setdefault(fingerprint, row) for row, fingerprint in enumerate(described.fingerprints)]
    return described.features if len(firsts) == len(rows) else [described.features[row] for row in rows]


def _holds_vectors(table: Table) -> bool:
    return all(isinstance(row.content, Embedding) and row.content.standalone for row in table.rows)


def _used_rows(table: Table, protocol: Protocol, people: frozenset[str], submission: bool) -> Table:
    """The rows that must be read. Mistakes that the labels show are refused now, before the slow reading."""
    unlabelled = [row for row in table.rows if not row.subject] if submission else []
    if submission and not (protocol.submission and unlabelled):
        raise GaitError(
            f"a submission ranks GREW's unlabelled probes, and {table.root} has none under protocol "
            f"{protocol.name}. Give GREW's folder with its probes, or ask for no submission."
        )
    table = table.select(lambda row: row.subject in people)
    if not (protocol.pooled or protocol.views):
        check_spellings(views := {row.view for row in table.rows}, "view")
        if len(views) > 1 and (blank := next((row for row in table.rows if not row.view), None)):
            raise GaitError(
                f"{blank.path or 'a walk'} has no view, though other walks have, so same-view and cross-view "
                "matches cannot be told apart. Give every walk a view, or none."
            )
    if table.recordings:  # their walks are not known yet
        return table
    with about(table.root):
        protocol.tasks(table.walks)
    gallery, probes = protocol.roles(table.walks)
    return table.with_rows([*compress(table.walks, gallery | probes), *unlabelled])


def _test_people(table: Table, protocol: Protocol) -> frozenset[str]:
    subjects = table.subjects
    if not subjects:
        raise GaitError(
            f"{table.root} does not say whose walks it holds. Give a folder of <person>/<walk>/<frames>, "
            "or a manifest with a subject column."
        )
    check_spellings(subjects, "person")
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
