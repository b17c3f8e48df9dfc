from pathlib import Path
from typing import Literal

import click

from gaitembed.console import note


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
def command(source: str, out: Path, alignment: Literal["robust", "standard"], height: int) -> None:
    """Decode and align a source once, into a packed store.

    The same command again resumes, and takes in files that have changed.
    """
    from gaitembed.data.preprocessing import Preprocessing
    from gaitembed.data.store import prepare
    from gaitembed.gallery import open_table

    table, preprocessing = open_table(source), Preprocessing(alignment, height)
    note(f"Data: {table.root} ({table.layout}, {len(table.walks):,} walks). Using {preprocessing}.")
    store = prepare(table, out, preprocessing)
    people = "simulated people" if table.simulated else "people"
    click.echo(
        f"{out}: {len(store.lengths):,} walks of {len(store.table.subjects):,} {people}, "
        f"{store.lengths.sum():,} frames."
    )
