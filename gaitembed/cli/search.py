"""`gaitembed search`"""

from pathlib import Path

import click

from gaitembed.cli.gallery_output import announce_search, describe_option, print_results, rate_option
from gaitembed.cli.options import device_option, json_option, plugin_option, report_option, segmenter_option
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
    help="Search only the walks with this subject, view, sequence or manifest column. Repeat it for other "
    "keys, which must all hold.",
)
@describe_option
@rate_option
@json_option
@report_option
@click.option(
    "--video",
    metavar="OUT.mp4",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the query video, with each person outlined and their verdict.",
)
@segmenter_option
@device_option
@plugin_option
def command(
    path: Path | None,
    queries: tuple[str, ...],
    k: int,
    where: dict[str, str],
    describe: dict[str, str | None],
    false_match_rate: float,
    as_json: bool,
    report: Path | None,
    video: Path | None,
    segmenter: str | None,
    device: str | None,
) -> None:
    """Rank the enrolled people for each walker, and give a verdict.

    With no arguments, runs the latest run's probes against one view of its gallery at a time, and prints
    a summary. A match is a lead, not proof.
    """
    if path is None and not (video or describe):
        from gaitembed.cli import held_out

        held_out.search(k, where, false_match_rate, as_json, report, device)
        return
    if path is None or not queries:
        raise GaitError(
            "give a gallery and a walk to look for, as in `gaitembed search office.gallery walk/`."
        )

    from gaitembed.data.sources import open_source
    from gaitembed.gallery import Gallery

    if report or video:  # only then, since it takes a tenth of a second
        from gaitembed.files import check_output
        from gaitembed.report import write_search_report, write_search_video
        from gaitembed.report.page import PAGE_SIGNATURE
        from gaitembed.report.video import check_video

    if report:
        check_output(report, PAGE_SIGNATURE, [path, *queries, video])
    with Gallery(path, device=device, segmenter=segmenter) as gallery:
        announce_search(gallery, queries[0] if len(queries) == 1 else f"{len(queries)} sources")
        options = k, where, false_match_rate, describe
        gallery.search_embedded([], *options)  # a mistake does not wait for the reading
        table, seen = open_source(queries), []
        if video:
            check_video(video, table.recordings, [path, *queries])
        embedded = gallery.embed(
            table, report is not None, (lambda *pair: seen.append(pair)) if video else None
        )
        results = gallery.search_embedded(embedded, *options)
        print_results(results, as_json)
        if report:
            write_search_report(report, gallery, embedded, results)
        if video:
            write_search_video(video, seen, results)
