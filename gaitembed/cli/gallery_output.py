"""What `search` and `verify` share: an option, and how results are printed."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from gaitembed.cli.options import announce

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
    walks, people = gallery.counts()
    announce(gallery.model, f"{queries}, against {gallery.path} ({walks:,} walks of {people:,} people)")


def as_json_line(result: "Result", **more: str) -> str:
    return json.dumps(asdict(result) | more)


def as_text(result: "Result") -> str:
    query = _shown(result.query) + (" (frames {} to {})".format(*result.span) if result.span else "")
    answer = f"match, {_shown(result.identity)}" if result.identity else f"{result.verdict}: {result.reason}"
    lines = [query, f"  {answer}"]
    if result.threshold is not None:
        lines[1] += (
            f" (threshold {result.threshold:.3f}, for {100 * result.false_match_rate:g}% false matches)"
        )
    width = max(len(_shown(match.subject)) for match in result.matches)
    for rank, match in enumerate(result.matches, 1):
        lines.append(
            f"  {rank:>3}  {_shown(match.subject):<{width}}  {match.distance:.3f}  {_shown(match.path)}"
        )
    return "\n".join(lines)


def _shown(text: str) -> str:
    """A name cannot forge a line or command the terminal."""
    return text if text.isprintable() else repr(text)
