"""What `search` and `verify` share: options, and how results are printed."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from gaitembed.cli.options import announce
from gaitembed.wording import counted, printable, walks_of_people

if TYPE_CHECKING:
    from gaitembed.gallery import Gallery, Result

rate_option = click.option(
    "--false-match-rate",
    type=float,
    default=0.05,
    show_default=True,
    metavar="R",
    help="The share of strangers that may be given a name.",
)


def _descriptions(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> dict[str, str | None]:
    parts = [each.partition("=") for each in given]
    if len({key for key, _, _ in parts}) < len(parts):
        raise click.BadParameter("give each column once, as in --describe sex=female --describe build=slim.")
    return {key: value if equals else None for key, equals, value in parts}


describe_option = click.option(
    "--describe",
    metavar="COLUMN[=VALUE]",
    multiple=True,
    callback=_descriptions,
    help="What is known of the walker, by a column of the enrolled manifest, as in sex=female. With no "
    "value, each query's own manifest gives it. People described otherwise rank lower, but are not excluded.",
)


def announce_search(gallery: "Gallery", queries: str) -> None:
    size = walks_of_people(*gallery.counts())  # first, so that a missing gallery is the error
    announce(gallery.model, f"{queries}, against {gallery.path} ({size})")


def as_json_line(result: "Result", **more: str) -> str:
    return json.dumps(asdict(result) | more)


def print_results(results: Sequence["Result"], as_json: bool, **more: str) -> None:
    """A line of JSON for each walk, or a block of text for each person in a recording."""
    if as_json:
        click.echo("\n".join(as_json_line(result, **more) for result in results))
        return
    tracks: dict[object, list[Result]] = {}
    for number, result in enumerate(results):
        tracks.setdefault((result.query, result.track) if result.track else number, []).append(result)
    click.echo("\n\n".join(map(_block, tracks.values())))


def _block(results: Sequence["Result"]) -> str:
    from gaitembed.gallery.results import how_often

    first = results[0]
    if first.identity and first.false_match_chance is not None:
        grounds = how_often(first.false_match_chance, first.false_match_rate)
        answer = f"match, {printable(first.identity)}. {grounds}"
    else:
        answer = f"{first.verdict}. {first.reason}"
    lines = [_heading(results), f"  {answer}"]
    width = max(len(printable(match.subject)) for match in first.matches)
    for rank, matches in enumerate(zip(*(result.matches for result in results), strict=True), 1):
        match = min(matches, key=lambda match: match.distance)
        name, path = printable(match.subject), printable(match.path)
        lines.append(f"  {rank:>3}  {name:<{width}}  {match.distance:.3f}  {path}".rstrip())
    return "\n".join(lines)


def _heading(results: Sequence["Result"]) -> str:
    first, times = results[0], [time for result in results for time in result.seconds or ()]
    name = printable(first.query or "a vector")
    if times:
        walks = counted(len(results), "walk")
        return f"{name}, track {first.track}: {walks} from {min(times):.1f} to {max(times):.1f} s"
    return name + (" (frames {} to {})".format(*first.span) if first.span else "")
