"""`gaitembed eval`"""

import json
from pathlib import Path

import click

from gaitembed.cli.options import (
    MODEL_HELP,
    announce,
    device_option,
    json_option,
    plugin_option,
    report_option,
)
from gaitembed.errors import GaitError
from gaitembed.files import atomic_write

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
    help="oumvlp, oumvlp-4view, oulp, oulp:TRAIN.txt,TEST.txt, casia-b, casia-b-st, casia-b-mt, casia-a, "
    "general or all. Default: the data set's own. Repeat it for each fold.",
)
@click.option("--z-norm", is_flag=True, help="Standardise each probe's distances before taking the EER.")
@json_option
@click.option("--csv", "csv_file", type=_OUTPUT_FILE, help="Also write the table and its cells as CSV.")
@click.option("--latex", "latex_file", type=_OUTPUT_FILE, help="Also write the table as LaTeX.")
@report_option
@device_option
@plugin_option
def command(
    source: Path,
    models: tuple[str, ...],
    protocols: tuple[str, ...],
    z_norm: bool,
    as_json: bool,
    csv_file: Path | None,
    latex_file: Path | None,
    report: Path | None,
    device: str | None,
) -> None:
    """Measure rank-k, mAP and EER by view difference."""
    runs = _pair(models or (None,), protocols or (None,))
    if source.resolve() in [file.resolve() for file in (csv_file, latex_file) if file]:
        raise GaitError(f"writing the table to {source} would overwrite the data. Name another file.")

    from gaitembed.evaluation import Evaluation, adapt_to_data, evaluate, protocol_for
    from gaitembed.evaluation.folds import folds_to_dict
    from gaitembed.gallery import open_table
    from gaitembed.models import load
    from gaitembed.report import write_evaluation_report
    from gaitembed.report.comparison import comparison_as_latex, comparison_as_text, method_of
    from gaitembed.report.tables import as_csv, as_latex, as_text

    table = open_table(source)
    # Everything is opened first, so that a mistake in the last fold does not wait for the others.
    opened = [(adapt_to_data(load(model, device), table), protocol_for(table, name)) for model, name in runs]
    runs_of: dict[str, list[Evaluation]] = {method_of(model.config): [] for model, _ in opened}
    compared = len(runs_of) > 1
    if report and compared:
        raise GaitError("a report is of one method, and these models differ. Give --report one at a time.")
    for model, protocol in opened:
        announce(model, table)
        evaluation = evaluate(model, table, protocol, z_norm, diagnose=report is not None)
        runs_of[method_of(model.config)].append(evaluation)
    methods = list(runs_of.values())

    if as_json:
        results = [folds_to_dict(folds) for folds in methods]
        click.echo(json.dumps({"methods": results} if compared else results[0], allow_nan=False))
    else:
        click.echo(comparison_as_text(methods) if compared else as_text(methods[0]))
    if csv_file:
        _write(csv_file, as_csv(*methods))
    if latex_file:
        _write(latex_file, comparison_as_latex(methods) if compared else as_latex(methods[0]))
    if report:
        write_evaluation_report(report, *methods[0])


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def _pair(
    models: tuple[str | None, ...], protocols: tuple[str | None, ...]
) -> list[tuple[str | None, str | None]]:
    if len(models) == len(protocols):
        return list(zip(models, protocols, strict=True))
    if 1 in (len(models), len(protocols)):
        return [(model, protocol) for model in models for protocol in protocols]
    raise GaitError(
        f"{len(models)} models cannot be paired with {len(protocols)} protocols. "
        "Give one --model for each --protocol, in the same order."
    )
