"""`gaitembed prepare`"""

from pathlib import Path
from typing import Literal

import click

from gaitembed.cli.options import describe, segmenter_option
from gaitembed.console import note
from gaitembed.errors import GaitError
from gaitembed.wording import counted, printable, walks_of_people


@click.command("prepare")
@click.argument("source")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="STORE", required=True, help="The store's folder."
)
@click.option(
    "--alignment",
    type=click.Choice(["robust", "standard"]),
    default="robust",
    show_default=True,
    help="robust repairs imperfect masks; standard is the field's, and the benchmark recipes'.",
)
@click.option(
    "--height", type=click.Choice([64, 128]), default=64, show_default=True, help="64 x 44 or 128 x 88."
)
@click.option(
    "--frame-rate", type=float, default=25, show_default=True, help="What video is resampled to: the model's."
)
@segmenter_option
@click.option(
    "--preview",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write each video's masks, and a sheet that shows its walks and their tracks.",
)
def command(
    source: str,
    out: Path,
    alignment: Literal["robust", "standard"],
    height: int,
    frame_rate: float,
    segmenter: str | None,
    preview: Path | None,
) -> None:
    """Decode and align a source once, into a packed store.

    The same command again resumes, and takes in files that have changed.
    """
    from gaitembed.data.sources import open_source
    from gaitembed.data.store import prepare
    from gaitembed.walks.preprocessing import Preprocessing

    table, preprocessing = open_source(source), Preprocessing(alignment, height, float(frame_rate))
    note(f"Data: {describe(table)}. Using {preprocessing}.")
    previews = None
    if preview:
        from gaitembed.report.preview import Previews

        if any(preview.resolve().is_relative_to(other.resolve()) for other in (out, table.root)):
            raise GaitError(
                f"{preview} lies in the source or the store. Give --preview a folder outside both."
            )
        previews = Previews(table, preview)
    try:
        store = prepare(table, out, preprocessing, segmenter=segmenter, watch=previews)
    finally:  # where nothing was found, the preview shows why
        if previews and previews.written:
            note(f"Wrote a preview of {counted(previews.written, 'recording')} to {preview}.")
    size = walks_of_people(len(store.lengths), len(store.table.subjects))
    frames = counted(int(store.lengths.sum()), "frame")
    click.echo(f"{printable(str(out))}: {size}{' (simulated)' * table.simulated}, {frames}.")
