"""`gaitembed remove`"""

from pathlib import Path

import click

from gaitembed.console import note
from gaitembed.wording import counted, walks_of_people


@click.command("remove")
@click.argument("path", metavar="GALLERY", type=click.Path(path_type=Path))
@click.argument("subjects", metavar="[SUBJECT]...", nargs=-1)
def command(path: Path, subjects: tuple[str, ...]) -> None:
    """Erase people from a gallery.

    Nothing of them stays in its file. If one of the names is not enrolled, nobody is removed. With no
    name, it only finishes an erasure that was interrupted.
    """
    from gaitembed.gallery import Gallery

    with Gallery(path) as gallery:
        removed = gallery.remove(*subjects)
        walks, people = gallery.counts()
    click.echo(f"Erased {counted(removed, 'walk')}. {path} holds {walks_of_people(walks, people)}.")
    if removed:
        note(
            "They may still be in the original recordings, in stores (such as those in runs/stores), in "
            "files of `embed`, in reports, previews and backups, and in any model that was trained on them."
        )
