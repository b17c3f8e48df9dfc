"""`gaitembed export`"""

from pathlib import Path

import click

from gaitembed.cli.options import model_option, plugin_option
from gaitembed.console import note
from gaitembed.files import check_output, write_file


@click.command("export")
@click.option(
    "--out",
    metavar="F.onnx",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.",
)
@model_option
@plugin_option
def command(out: Path, model: str | None) -> None:
    """Write a model as ONNX, to run without torch.

    Its input, `frames`, is one walk's aligned masks: uint8 (time, height, width), of any length.
    Its output, `vector`, is the vector that `embed` gives.
    """
    from gaitembed.models import load
    from gaitembed.models.exporting import SIGNATURE, to_onnx

    check_output(out, SIGNATURE, [model])
    opened = load(model, "cpu")
    write_file(out, to_onnx(opened))
    note(f"Wrote {opened.name} to {out}. Give it frames with {opened.preprocessing}.")
