"""`gaitembed eval`"""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import product, zip_longest
from pathlib import Path

import click

from gaitembed.cli.options import (
    MODEL_HELP,
    announce,
    device_option,
    json_option,
    plugin_option,
    report_option,
    segmenter_option,
)
from gaitembed.errors import GaitError
from gaitembed.files import check_output, write_file

_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("eval")
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "--model",
    "models",
    metavar="M",
    multiple=True,
    help=f"{MODEL_HELP} Repeat it for each fold, seed or method.",
)
@click.option(
    "--protocol",
    "protocols",
    metavar="P",
    multiple=True,
    help="Such as oumvlp, casia-b-st, gait3d, ccpg-reid, general or all. "
    "Add :LIST.json or :TRAIN.txt,TEST.txt for your own split. Default: the data set's own. "
    "Repeat it for each fold.",
)
@click.option(
    "--name",
    "names",
    metavar="N",
    multiple=True,
    help="The row's name, one for each --model. Models with one name are averaged.",
)
@click.option("--z-norm", is_flag=True, help="Standardise each probe's distances before taking the EER.")
@json_option
@click.option("--csv", "csv_file", type=_OUTPUT_FILE, help="Also write the table and its cells as CSV.")
@click.option("--latex", "latex_file", type=_OUTPUT_FILE, help="Also write the table as LaTeX.")
@click.option("--submission", type=_OUTPUT_FILE, help="Also write the CSV file that GREW's server scores.")
@report_option
@segmenter_option
@device_option
@plugin_option
def command(
    source: Path,
    models: tuple[str, ...],
    protocols: tuple[str, ...],
    names: tuple[str, ...],
    z_norm: bool,
    as_json: bool,
    csv_file: Path | None,
    latex_file: Path | None,
    submission: Path | None,
    report: Path | None,
    segmenter: str | None,
    device: str | None,
) -> None:
    """Measure how well a model recognises people whom it was not trained on.

    SOURCE is any source with people's names. A published data set is scored under its own protocol.
    """
    runs = _runs(models, names, protocols)
    if submission and len(runs) > 1:
        raise GaitError("a submission holds one model's answers. Give one --model and one --protocol.")

    from gaitembed.data.reader import suited_preprocessing
    from gaitembed.data.sources import open_source
    from gaitembed.evaluation import evaluate, protocol_for
    from gaitembed.evaluation.evaluator import Options, evaluate_methods, needs_no_model
    from gaitembed.evaluation.folds import methods_to_dict
    from gaitembed.evaluation.methods import Entrant
    from gaitembed.models import load
    from gaitembed.report import formats, tables, write_evaluation_report

    outputs = [
        (csv_file, formats.CSV_START),
        (latex_file, formats.LATEX_START),
        (submission, formats.SUBMISSION_START),
    ]
    for place, (file, start) in enumerate(outputs):
        if file:
            check_output(file, start, [source, *models, report, *(other for other, _ in outputs[:place])])

    table = open_source(source)
    options = Options(z_norm, report is not None, segmenter, submission is not None)
    # Everything is opened first, so that a mistake in the last fold does not wait for the others.
    entrants = [Entrant(load(model, device), protocol_for(table, each), name) for model, name, each in runs]
    if not models and needs_no_model(table, entrants[0].model):
        methods = [
            [replace(evaluate(None, table, run.protocol, **vars(options)), name=run.name) for run in entrants]
        ]
    else:
        for model in (entrant.model for entrant in entrants):
            announce(model.adapted(suited_preprocessing(table, model.preprocessing)), table)
        methods = evaluate_methods(entrants, table, options)

    scores = tables.of_methods(methods)
    click.echo(json.dumps(methods_to_dict(methods), allow_nan=False) if as_json else formats.as_text(scores))
    if csv_file:
        _write(csv_file, formats.as_csv(*methods))
    if latex_file:
        _write(latex_file, formats.as_latex(scores))
    if submission:
        _write(submission, formats.as_submission(methods[0][0]))
    if report:
        write_evaluation_report(report, *methods[0])


def _write(path: Path, text: str) -> None:
    write_file(path, text.encode(errors="backslashreplace"))


def _runs(
    models: Sequence[str], names: Sequence[str], protocols: Sequence[str]
) -> list[tuple[str | None, str | None, str | None]]:
    """Each run's model, name and protocol."""
    default: Sequence[str | None] = [None]
    named, folds = list(zip_longest(models or default, names)), protocols or default
    if names and len(names) != len(models or default):
        raise GaitError(f"{len(models)} models came with {len(names)} names. Give a --name for each --model.")
    if len(named) != len(folds) and 1 not in (len(named), len(folds)):
        raise GaitError(
            f"{len(named)} models cannot be paired with {len(folds)} protocols. "
            "Give one --model for each --protocol, in the same order."
        )
    pairs = zip(named, folds, strict=True) if len(named) == len(folds) else product(named, folds)
    return [(*model, fold) for model, fold in pairs]
