"""Several methods in one table, a row for each. Only the seeds and folds of one method are averaged."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gaitembed.evaluation.folds import summarise_folds
from gaitembed.evaluation.results import Evaluation
from gaitembed.report.tables import (
    HEADINGS,
    aligned,
    latex_escaped,
    latex_table,
    notes_on,
    setting_of,
    table_of,
)

if TYPE_CHECKING:
    from gaitembed.models.config import ModelConfig

Methods = Sequence[Sequence[Evaluation]]
"""The runs of each method."""


def method_of(config: "ModelConfig") -> str:
    """The same for models that differ only in their seed, their people and what follows from those."""
    recipe = {key: value for key, value in config.recipe.items() if key not in ("data", "model")}
    recipe["train"] = recipe.get("train", {}) | {"seed": None}
    branches = tuple(replace(branch, weight=1) for branch in config.branches)
    plain = replace(config, branches=branches, trained_on=(), pushed_apart=None, recipe=recipe)
    return json.dumps(plain.to_dict(), sort_keys=True)


def comparison_as_text(methods: Methods) -> str:
    tables = (f"{title}\n{aligned('', rows)}" for title, rows in _tables(methods, " +- "))
    return "\n\n".join([*tables, "\n".join(_notes(methods))])


def comparison_as_latex(methods: Methods) -> str:
    return "".join(
        latex_table(
            " ".join([title, *_notes(methods)]), [[latex_escaped(name), *rest] for name, *rest in rows]
        )
        for title, rows in _tables(methods, r" $\pm$ ")
    )


def _tables(methods: Methods, plus_minus: str) -> Iterator[tuple[str, list[list[str]]]]:
    """For each probe set, a table of rank-1 and one of EER, without the view differences that nobody has."""
    summaries = [summarise_folds(runs) for runs in methods]
    for name in dict.fromkeys(name for each in summaries for name in each):
        for metric in ("rank1", "eer"):
            scores = [
                dict(table_of({metric: ""}, *each[name], between=plus_minus)[1:] if name in each else [])
                for each in summaries
            ]
            labels = [*dict.fromkeys(label for own in scores for label in own if own[label] != "n/a")]
            rows = [
                [*_described(runs), *(own.get(label, "n/a") for label in labels)]
                for runs, own in zip(methods, scores, strict=True)
            ]
            title = f"{HEADINGS[metric]}{f' of {name} probes' if name else ''} by view difference."
            yield title, [["Model", "Alignment", "People", *labels], *rows]


def _described(runs: Sequence[Evaluation]) -> list[str]:
    names = ", ".join(dict.fromkeys(run.model or "" for run in runs))
    return [names, (runs[0].preprocessing or "").partition(" ")[0], f"{min(run.people for run in runs):,}"]


def _notes(methods: Methods) -> list[str]:
    everyone = [run for runs in methods for run in runs]
    notes = [setting_of([replace(run, model=None) for run in everyone])]
    if len(everyone) > len(methods):
        notes.append("A method with several runs has their mean and standard deviation.")
    return notes + list(dict.fromkeys(note for runs in methods for note in notes_on(runs)))
