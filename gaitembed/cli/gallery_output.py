"""What `search` and `verify` share: an option, and how results are printed."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from gaitembed.cli.options import announce
from gaitembed.wording import printable, walks_of_people

if TYPE_CHECKING:
    from gaitembed.gallery import Gallery, Result

rate_option = click.option(
    "--false-match-rate",
    type=float,
    default=0.05,
    show_default=True,
    metavar="R",
    help="The share of strangers' walks that may be given a name.",
)


def announce_search(gallery: "Gallery", queries: str) -> None:
    size = walks_of_people(*gallery.counts())  # first, so that a missing gallery is the error
    announce(gallery.model, f"{queries}, against {gallery.path} ({size})")


def as_json_line(result: "Result", **more: str) -> str:
    return json.dumps(asdict(result) | more)


def as_text(result: "Result") -> str:
    query = printable(result.query) + (" (frames {} to {})".format(*result.span) if result.span else "")
    answer = (
        f"match, {printable(result.identity)}" if result.identity else f"{result.verdict}: {result.reason}"
    )
    lines = [query, f"  {answer}"]
    if result.threshold is not None:
        lines[1] += (
            f" (threshold {result.threshold:.3f}, for {100 * result.false_match_rate:g}% false matches)"
        )
    width = max(len(printable(match.subject)) for match in result.matches)
    for rank, match in enumerate(result.matches, 1):
        lines.append(
            f"  {rank:>3}  {printable(match.subject):<{width}}  {match.distance:.3f}  {printable(match.path)}"
        )
    return "\n".join(lines)
