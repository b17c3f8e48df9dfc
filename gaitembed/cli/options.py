"""Options that several commands share."""

import runpy
from typing import TYPE_CHECKING

import click

from gaitembed.console import note

if TYPE_CHECKING:
    from gaitembed.data.table import Table
    from gaitembed.models import Model


def _run_plugins(context: click.Context, parameter: click.Parameter, paths: tuple[str, ...]) -> None:
    for path in paths:
        runpy.run_path(path)


model_option = click.option(
    "--model", metavar="M", help="A model file, a run folder or `gei`. Default: the bundled model."
)
device_option = click.option("--device", metavar="D", help="cpu, cuda or cuda:N. Default: CUDA when present.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
plugin_option = click.option(
    "--plugin",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    expose_value=False,
    callback=_run_plugins,
    help="Run this Python file first, to register your own backbone or loss.",
)


def announce(model: "Model", data: "Table | str") -> None:
    """Says on stderr which model, data and device a command took."""
    if not isinstance(data, str):
        data = f"{data.root} ({data.layout}, {len(data.walks):,} walks of {len(data.subjects):,} people)"
    note(f"Model: {model.name} ({model.preprocessing}). Data: {data}. Device: {model.device}.")
