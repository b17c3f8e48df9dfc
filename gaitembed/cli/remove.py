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
        if not subjects and not gallery.pending_erasure:
            note(  # no error, since a script may run this after every crash
                f"Nobody was named, and {path} has no interrupted erasure to finish. To erase someone, run "
                f"`gaitembed remove {path} NAME`. `gaitembed info {path}` lists names."
            )
        removed = gallery.remove(*subjects)
        walks, people = gallery.counts()
    erased = f"Erased {counted(removed, 'walk')}. " if subjects else ""
    click.echo(f"{erased}{path} holds {walks_of_people(walks, people)}.")
    if removed:
        note(
            "They may still be in the original recordings, in stores (such as those in runs/stores), in "
            "files of `embed`, in reports, previews and backups, and in any model that was trained on them."
        )
