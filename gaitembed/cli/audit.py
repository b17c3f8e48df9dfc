"""`gaitembed audit`"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from gaitembed.cli.gallery_output import announce_search
from gaitembed.cli.options import device_option, json_option, plugin_option
from gaitembed.wording import counted


@click.command("audit")
@click.argument("path", metavar="GALLERY", type=click.Path(path_type=Path))
@json_option
@device_option
@plugin_option
def command(path: Path, as_json: bool, device: str | None) -> None:
    """Measure how much your gallery's scores give away.

    It submits simulated walks, rebuilds each enrolled person's template from the distances that come back,
    and prints how often the result is named as that person. It changes nothing and writes no template.
    """
    from gaitembed.gallery import Gallery

    with Gallery(path, device=device) as gallery:
        announce_search(gallery, "simulated walks")
        audit = gallery.audit()
    if as_json:
        click.echo(json.dumps(asdict(audit)))
        return
    rates = {
        "exact distances" if levels == "exact" else f"distances in {int(levels):,} levels": rate
        for levels, rate in audit.accepted.items()
    }
    people = counted(audit.people, "enrolled person", "enrolled people")
    click.echo(f"How often {audit.probes} searches are enough to pass as someone, tried on {people}:")
    for shown, rate in (rates | {"names alone": audit.accepted_from_names}).items():
        click.echo(f"  {rate:5.1f}%  if the answers show {shown}")
    if audit.reason:
        click.echo(f"Nobody can be named yet, so these rates do not show that it is safe. {audit.reason}")
    click.echo("If others can search this gallery, show them `identity` alone, and limit their searches.")
