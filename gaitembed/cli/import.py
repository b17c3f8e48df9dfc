"""`gaitembed import`"""

from pathlib import Path
from typing import Literal

import click

from gaitembed.console import note
from gaitembed.files import check_output


@click.command("import")
@click.argument("checkpoint", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    metavar="M.safetensors",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file to write.",
)
@click.option(
    "--alignment",
    type=click.Choice(["standard", "robust"]),
    default="standard",
    help="The default, standard, is what these networks were trained on. Robust repairs imperfect masks.",
)
@click.option(
    "--height",
    type=click.Choice([64, 128]),
    default=64,
    help="Of the frames that it was trained on. Default: 64.",
)
def command(checkpoint: Path, out: Path, alignment: Literal["standard", "robust"], height: int) -> None:
    """Convert an OpenGait or GaitSet checkpoint to a model file.

    It reads OpenGait's GaitBase and DeepGaitV2-P3D, and GaitSet's own encoder. No code in the file is run.
    """
    from gaitembed.models import save
    from gaitembed.models.importing import IMPORTED, import_checkpoint
    from gaitembed.walks.preprocessing import Preprocessing

    check_output(out, IMPORTED, [checkpoint])
    model = import_checkpoint(checkpoint, Preprocessing(alignment, height))
    save(model, out)
    note(
        f"Wrote {model.config.branches[0].backbone} ({model.preprocessing}) to {out}. A checkpoint does not "
        "say whom it was trained on, so test it only on other people."
    )
