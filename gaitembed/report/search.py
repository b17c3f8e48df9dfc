"""The page of `search --report`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from xml.etree.ElementTree import Element

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.gallery import Gallery, Match, Query, Result
from gaitembed.report.page import tag, write_page
from gaitembed.report.pictures import colour_scale, pictures
from gaitembed.walks.table import Walk
from gaitembed.wording import counted, walks_of_people

# An image and its map take about 10 KB.
_MOST_SEARCHES = 100
_MOST_MATCHES = 10


def write_search_report(
    path: str | os.PathLike[str], gallery: Gallery, queries: Sequence[Query], results: Sequence[Result]
) -> None:
    """`queries` are from `gallery.embed(..., keep_energy=True)`, and `results` from `search_embedded`."""
    from gaitembed.models.saliency import attention_maps  # torch, which an evaluation's page does not need

    if not queries or len(queries) != len(results):
        raise GaitError(
            f"{len(queries)} queries came with {len(results)} results. Give walks, and one result each."
        )
    shown = list(zip(queries, results, strict=True))[:_MOST_SEARCHES]
    energies = []
    for query, result in shown:
        if query.energy is None:
            raise GaitError("a report shows the queries' energy images. Embed them with keep_energy=True.")
        energies += [
            query.energy,
            *(gallery.energy(match.walk_id) for match in result.matches[:_MOST_MATCHES]),
        ]
    maps = attention_maps(gallery.model, energies)
    images = iter(pictures(energies, maps))

    scope = (
        f"{counted(len(results), 'search', 'searches')} in {gallery.path}, which holds "
        f"{walks_of_people(*gallery.counts())}. Model {gallery.model.name}."
    )
    if len(shown) < len(results):
        scope += f" The first {_MOST_SEARCHES} searches are shown."
    if any(len(result.matches) > _MOST_MATCHES for result in results):
        scope += f" The nearest {_MOST_MATCHES} people of each search are shown."
    warning = tag(
        "p.warning",
        tag("b", "A match is a lead, not proof."),
        " Different people can walk alike. Confirm it by other means before you act on it.",
    )
    searches = (_search(query.walk, result, images) for query, result in shown)
    write_page(path, "Search", tag("p.lead", scope), warning, _key(maps), *searches)


def _key(maps: np.ndarray | None) -> Element:
    if maps is None:
        return tag("p.note", "These are plain energy images: this model has no GEI network with attention.")
    switch = tag("label", tag("input", type="checkbox", checked=""), "Attention of the GEI network")
    return tag("p.note.key", switch, colour_scale(maps))


def _search(walk: Walk, result: Result, images: Iterator[Element]) -> Element:
    """Takes the query's picture from `images`, and then one for each match."""
    matches = result.matches[:_MOST_MATCHES]
    longest = 1.1 * max(matches[-1].distance, result.threshold or 0) or 1
    labelled = [tag("p.note", "Labelled ", tag("bdi", walk.subject))] if walk.subject else []
    query = tag(
        "figure.query", next(images), tag("figcaption", tag("h4", "Query"), *labelled, *_origin(walk))
    )
    candidates = (
        _candidate(rank, match, result, longest, next(images)) for rank, match in enumerate(matches, 1)
    )
    verdict = tag(f"span.verdict.{result.verdict}", result.verdict.title())
    name = tag("h3", result.identity or "Nobody is named")
    header = tag("header", verdict, name, tag("p.note", _grounds(result)))
    return tag("section.search", header, tag("div.walks", query, *candidates))


def _grounds(result: Result) -> str:
    reason = result.reason or "the nearest walk is near enough"
    grounds = f"{reason[0].upper()}{reason[1:]}."
    if result.threshold is None:
        return grounds
    return (
        f"{grounds} Threshold {result.threshold:.3f}, for {100 * result.false_match_rate:g}% false matches."
    )


def _candidate(rank: int, match: Match, result: Result, longest: float, picture: Element) -> Element:
    """`longest` is the distance that would fill the bar."""
    bar = tag("div.bar", tag("div.length", style=f"width:{match.distance / longest:.1%}"))
    distance = tag("p.distance", tag("b", f"{match.distance:.3f}"))
    selector = "figure.named" if match.subject == result.identity else "figure"
    if result.threshold is not None:
        side = "under" if match.distance < result.threshold else "over"
        bar.append(tag("div.threshold", title="Threshold", style=f"left:{result.threshold / longest:.1%}"))
        distance.append(tag("span", f" {side} {result.threshold:.3f}"))
        selector += f".{side}"
    name = tag("h4", tag("span", f"{rank} "), tag("bdi", match.subject))
    return tag(selector, picture, tag("figcaption", name, bar, distance, *_origin(match)))


def _origin(walk: Walk | Match) -> list[Element]:
    lines = [tag("p.note", "View ", tag("bdi", walk.view))] if walk.view else []
    if walk.span:
        lines.append(tag("p.note", "Frames {} to {}".format(*walk.span)))
    return (
        [*lines, tag("p.note", str(PurePath(*PurePath(walk.path).parts[-2:])), title=walk.path)]
        if walk.path
        else lines
    )
