"""`gaitembed search`"""

from pathlib import Path

import click

from gaitembed.cli.gallery_output import announce_search, as_json_line, as_text, rate_option
from gaitembed.cli.options import device_option, json_option, plugin_option
from gaitembed.errors import GaitError


def _conditions(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    where: dict[str, str] = {}
    for key, equals, value in (condition.partition("=") for condition in given):
        if not equals or where.setdefault(key, value) != value:
            raise click.BadParameter("give key=value, once for each key, as in --where site=north.")
    return where


@click.command("search")
@click.argument("path", metavar="[GALLERY", required=False, type=click.Path(path_type=Path))
@click.argument("queries", metavar="QUERY...]", nargs=-1, type=click.Path())
@click.option("-k", type=click.IntRange(1), default=5, metavar="N", help="People to list. Default: 5.")
@click.option(
    "--where",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_conditions,
    help="Search only the walks with this subject, view, sequence or manifest column. Repeat it for several.",
)
@rate_option
@json_option
@device_option
@plugin_option
def command(
    path: Path | None,
    queries: tuple[str, ...],
    k: int,
    where: dict[str, str],
    false_match_rate: float,
    as_json: bool,
    device: str | None,
) -> None:
    """Rank the enrolled people for each walk, and give a verdict.

    With no arguments, runs the latest run's probes against one view of its gallery at a time, and prints
    a summary. A match is a lead, not proof.
    """
    if path is None:
        _search_latest_run(k, where, false_match_rate, as_json, device)
        return
    if not queries:
        raise GaitError(
            "give a gallery and a walk to look for, as in `gaitembed search office.gallery walk/`."
        )

    from gaitembed.gallery import Gallery

    with Gallery(path, device=device) as gallery:
        announce_search(gallery, queries[0] if len(queries) == 1 else f"{len(queries)} sources")
        for result in gallery.search(queries, k, where, false_match_rate):
            click.echo(as_json_line(result) if as_json else as_text(result))


def _search_latest_run(k: int, where: dict[str, str], rate: float, as_json: bool, device: str | None) -> None:
    from gaitembed.cli.latest_test import latest_test, summary, trials
    from gaitembed.gallery import Gallery

    test = latest_test()
    if not test.gallery.exists():
        raise GaitError(f"the run in {test.run.folder} has no gallery yet. Run `gaitembed index` first.")
    with Gallery(test.gallery, device=device) as gallery:
        announce_search(gallery, f"{len(test.probes.walks):,} probes of {test.probes.root}")
        found = trials(gallery, test.probes, k, where, rate)
        if not as_json:
            click.echo(summary(found, gallery.counts()[1]))
            return
        for trial in found:
            walk = trial.probe.walk
            click.echo(
                as_json_line(trial.result, subject=walk.subject, view=walk.view, gallery_view=trial.view)
            )
