"""Options that several commands share."""

import runpy
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gaitembed.console import note
from gaitembed.files import check_output
from gaitembed.wording import counted, printable

if TYPE_CHECKING:
    from gaitembed.models import Matcher
    from gaitembed.walks.table import Table


def _run_plugins(context: click.Context, parameter: click.Parameter, paths: tuple[str, ...]) -> None:
    for path in paths:
        runpy.run_path(path)


def _check_report(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """At once, so that a mistake does not wait for the work."""
    if path:
        from gaitembed.report.page import PAGE_SIGNATURE

        check_output(path, PAGE_SIGNATURE)
    return path


MODEL_HELP = "A model file, a run folder, or a method such as `gei`. Default: the bundled model."
model_option = click.option("--model", metavar="M", help=MODEL_HELP)
device_option = click.option("--device", metavar="D", help="cpu, cuda or cuda:N. Default: CUDA when present.")
segmenter_option = click.option(
    "--segmenter",
    type=click.Choice(["neural", "background"]),
    help="How people are found in video. A gallery and a store remember theirs.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
report_option = click.option(
    "--report",
    metavar="F.html",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_check_report,
    help="Also write a page that shows why, to open in a browser.",
)
plugin_option = click.option(
    "--plugin",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    expose_value=False,
    callback=_run_plugins,
    help="Run this Python file first, to register your own backbone or loss.",
)


def describe(table: "Table") -> str:
    """Before it is read, a row may be a video that holds several walks. Afterwards, rows may share one."""
    from gaitembed.walks.table import Recording

    people = f" of {counted(len(table.subjects), 'person', 'people')}" if table.subjects else ""
    recordings = {
        row.path if row.path and (isinstance(row, Recording) or row.track) else number
        for number, row in enumerate(table.rows)
    }
    return f"{table.root} ({table.layout}, {counted(len(recordings), 'recording')}{people})"


def announce(model: "Matcher", data: "Table | str") -> None:
    """Says on stderr which model, data and device a command took."""
    if not isinstance(data, str):
        data = describe(data)
    name, data = printable(model.name), printable(data)
    note(f"Model: {name} ({model.preprocessing}). Data: {data}. Device: {model.device}.")
