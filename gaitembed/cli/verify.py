"""`gaitembed verify`"""

from pathlib import Path

import click

from gaitembed.cli.gallery_output import announce_search, describe_option, print_results, rate_option
from gaitembed.cli.options import device_option, json_option, plugin_option, segmenter_option


@click.command("verify")
@click.argument("path", metavar="GALLERY", type=click.Path(path_type=Path))
@click.argument("subject")
@click.argument("query", type=click.Path())
@describe_option
@rate_option
@json_option
@segmenter_option
@device_option
@plugin_option
def command(
    path: Path,
    subject: str,
    query: str,
    describe: dict[str, str | None],
    false_match_rate: float,
    as_json: bool,
    segmenter: str | None,
    device: str | None,
) -> None:
    """Check a walk against the person it is claimed to be.

    It is a match only if `search` would name that person. A match is a lead, not proof.
    """
    from gaitembed.gallery import Gallery

    with Gallery(path, device=device, segmenter=segmenter) as gallery:
        announce_search(gallery, query)
        print_results(gallery.verify(subject, query, false_match_rate, describe), as_json, subject=subject)
