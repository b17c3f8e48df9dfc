"""`gaitembed embed`"""

from pathlib import Path

import click

from gaitembed.cli.options import announce, device_option, model_option, plugin_option
from gaitembed.console import note
from gaitembed.errors import GaitError
from gaitembed.files import atomic_write


@click.command("embed")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", metavar="F.npz", required=True, type=click.Path(dir_okay=False, path_type=Path))
@model_option
@device_option
@plugin_option
def command(sources: tuple[Path, ...], out: Path, model: str | None, device: str | None) -> None:
    """Write embeddings for other tools.

    The file holds `embeddings` (walks x dimensions, float32, unit length) and, as text, each walk's
    `path`, `subject`, `view` and `sequence`.
    """
    if out.exists() and out.suffix.lower() != ".npz":
        raise GaitError(
            f"{out} exists and is not an .npz file, so it is not replaced. Name another with --out."
        )

    import numpy as np

    from gaitembed.evaluation import adapt_to_data
    from gaitembed.gallery import open_table
    from gaitembed.models import load

    tables = [open_table(source) for source in sources]
    # One preprocessing for all the sources, or their vectors would not compare.
    embedder = adapt_to_data(load(model, device), tables[0])
    embedder.require_vectors()
    parts = []
    for table in tables:
        announce(embedder, table)
        parts.append(embedder.embed_table(table))

    vectors = np.concatenate([part.vectors for part in parts])
    labels = {
        name: np.array([getattr(walk, name) for part in parts for walk in part.walks], str)
        for name in ("path", "subject", "view", "sequence")
    }
    with atomic_write(out) as file:
        np.savez(file, allow_pickle=False, embeddings=vectors, **labels)
    note(f"Wrote {len(vectors):,} x {vectors.shape[1]} embeddings to {out}.")
