"""`gaitembed synth`"""

from pathlib import Path

import click

from gaitembed.console import note


def _views(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return [int(view) for view in text.split(",")] if text else None
    except ValueError:
        raise click.BadParameter(
            "give whole degrees, or cameras' numbers, between commas, such as 0,45,90."
        ) from None


@click.command("synth")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", required=True, help="A new or empty folder."
)
@click.option("--people", metavar="N", default=20, show_default=True, help="How many people to simulate.")
@click.option(
    "--layout",
    metavar="L",
    default="folders",
    show_default=True,
    help="folders, manifest, opengait, oumvlp, oumvlp-gei, oulp, casia-a, casia-b, casia-c, gait3d, grew, "
    "sustech1k or ccpg. Add -pkl to any of the last five for a pickle tree.",
)
@click.option(
    "--seed", metavar="S", default=0, show_default=True, help="The same seed gives the same people."
)
@click.option(
    "--views",
    metavar="V,V",
    callback=_views,
    help="Only these views or cameras. Default: all of the layout's.",
)
@click.option("--frames", metavar="N", default=36, show_default=True, help="The length of each walk.")
def command(out: Path, people: int, layout: str, seed: int, views: list[int] | None, frames: int) -> None:
    """Write simulated walkers in a data set's layout."""
    from gaitembed.simulation.datasets import synthesize

    synthesize(out, people, layout, seed, views=views, frames=frames)
    note(f"Wrote {people:,} simulated people to {out}, in the {layout} layout.")
