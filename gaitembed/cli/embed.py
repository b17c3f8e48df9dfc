"""`gaitembed embed`"""

from pathlib import Path

import click

from gaitembed.cli.options import announce, device_option, model_option, plugin_option, segmenter_option
from gaitembed.console import note
from gaitembed.files import check_output


@click.command("embed")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", metavar="F.npz", required=True, type=click.Path(dir_okay=False, path_type=Path))
@model_option
@segmenter_option
@device_option
@plugin_option
def command(
    sources: tuple[Path, ...], out: Path, model: str | None, segmenter: str | None, device: str | None
) -> None:
    """Write embeddings, for other tools or as a source for index, search and eval.

    The file holds `embeddings` (walks x dimensions, float32, unit length), each walk's `path`, `subject`,
    `view`, `sequence`, `span`, `track` and `seconds`, and the identity of the `model`.
    """
    from gaitembed.data.reader import suited_preprocessing
    from gaitembed.data.sources import open_source
    from gaitembed.data.vectors import is_ours, write_vectors
    from gaitembed.evaluation import stands_alone
    from gaitembed.models import load
    from gaitembed.walks.table import Embedding

    check_output(out, is_ours, [*sources, model])
    table, embedder = open_source(sources), load(model, device).as_embedder()
    announce(embedder.adapted(suited_preprocessing(table, embedder.preprocessing)), table)
    found = embedder.describe(table, segmenter=segmenter)
    identity, standalone = found.model.identity, stands_alone(found)
    embeddings = [
        Embedding(walk, vector, identity, fingerprint, partial, standalone)
        for walk, vector, fingerprint, partial in zip(
            found.walks, found.vectors, found.fingerprints, found.partial, strict=True
        )
    ]
    write_vectors(out, embeddings, table, found.model.preprocessing)
    note("Wrote {:,} x {} embeddings to {}.".format(*found.vectors.shape, out))
