"""`gaitembed index`"""

from pathlib import Path

import click

from gaitembed.cli.options import announce, device_option, model_option, plugin_option, segmenter_option
from gaitembed.errors import GaitError
from gaitembed.wording import counted, walks_of_people

_DEFAULT_GALLERY = Path("people.gallery")


@click.command("index")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=click.Path())
@click.option(
    "--out",
    metavar="GALLERY",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"The gallery to create or add to. Default: {_DEFAULT_GALLERY}, or one in the run's folder.",
)
@model_option
@click.option("--subject", metavar="NAME", help="Enrol every walk under this name.")
@click.option(
    "--track",
    metavar="N",
    help="Whom to enrol from a video that may show several people: a track's number, several as in 1,3, "
    "or `all` where every track is the named person.",
)
@click.option(
    "--force", is_flag=True, help="Enrol walks even if they are unlike that person's from the same view."
)
@segmenter_option
@device_option
@plugin_option
def command(
    sources: tuple[str, ...],
    out: Path | None,
    model: str | None,
    subject: str | None,
    track: str | None,
    force: bool,
    segmenter: str | None,
    device: str | None,
) -> None:
    """Enrol people in a gallery.

    With no SOURCE, enrols the gallery walks of the latest run's test people, with that run's model.
    A gallery that exists keeps its own model, and the same walks twice add nothing.
    """
    from gaitembed.cli.held_out import latest_test
    from gaitembed.data.sources import open_source
    from gaitembed.gallery import Gallery

    if out and out.resolve() in [Path(source).resolve() for source in sources]:
        raise GaitError(f"{out} is also a SOURCE. A gallery keeps its model, so give a new file with --out.")
    if sources:
        tables, out = [open_source(source) for source in sources], out or _DEFAULT_GALLERY
    elif subject is not None or track is not None:
        raise GaitError("--subject names the walks of a SOURCE, and --track picks among them. Give a SOURCE.")
    else:
        test = latest_test()
        tables, out, model = [test.enrolled], out or test.gallery, model or str(test.run.model)

    with Gallery(out, model, device, segmenter) as gallery:
        everything = open_source(tables)
        announce(gallery.model_for(everything), everything)
        added, info = gallery.add(tables, subject, track, force), gallery.info()
    held = f" ({added.held_already:,} there already)" if added.held_already else ""
    click.echo(f"Added {counted(added.new, 'walk')}{held}.")
    click.echo(f"{out} holds {walks_of_people(info['sequences'], info['subjects'])}.")
    if info["reason"]:
        click.echo(f"Searches will rank people but name nobody. {info['reason']}")
