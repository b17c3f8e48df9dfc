"""The page of `search --report`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from xml.etree.ElementTree import Element

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.gallery import Gallery, Match, Query, Result
from gaitembed.gallery.results import how_often
from gaitembed.report.page import tag, write_page
from gaitembed.report.pictures import colour_scale, pictures
from gaitembed.report.timeline import Lane, timeline, times_of
from gaitembed.walks.table import Track, Walk
from gaitembed.wording import counted, walks_of_people

# An image and its map take about 10 KB.
_MOST_SEARCHES = 100
_MOST_MATCHES = 10


type _Search = tuple[Query, Result]


def write_search_report(
    path: str | os.PathLike[str], gallery: Gallery, queries: Sequence[Query], results: Sequence[Result]
) -> None:
    """Writes a private HTML page: a timeline for each recording, and a block for each person searched for.

    Args:
        path: The file. It may replace only an earlier page.
        gallery: The gallery that was searched.
        queries: From `gallery.embed(..., keep_energy=True)`. A walk given as a vector has no picture.
        results: From `gallery.search_embedded(queries)`.

    Raises:
        GaitError: The queries lack their results, or `path` holds another file.

    Example:
        >>> queries = gallery.embed("hall.mp4", keep_energy=True)
        >>> write_search_report("hall.html", gallery, queries, gallery.search_embedded(queries))
    """
    from gaitembed.models.saliency import attention_maps  # torch, which an evaluation's page does not need

    if not queries or len(queries) != len(results):
        raise GaitError(
            f"{len(queries)} queries came with {len(results)} results. Give walks, and one result each."
        )
    people = _by_person(zip(queries, results, strict=True))
    energies: list[np.ndarray | None] = []
    for query, result in map(_nearest, people[:_MOST_SEARCHES]):
        energies += [
            query.energy,
            *(gallery.energy(match.walk_id) for match in result.matches[:_MOST_MATCHES]),
        ]
    known = [energy for energy in energies if energy is not None]
    maps = attention_maps(gallery.model, known) if known else None
    drawn = iter(pictures(known, maps))
    images = (tag("div.picture.none", "No image") if energy is None else next(drawn) for energy in energies)

    scope = (
        f"{counted(len(people), 'search', 'searches')} in {gallery.path}, which holds "
        f"{walks_of_people(*gallery.counts())}. Model {gallery.model.name}."
    )
    if len(people) > _MOST_SEARCHES:
        scope += f" The first {_MOST_SEARCHES} searches are shown."
    if any(len(result.matches) > _MOST_MATCHES for result in results):
        scope += f" The first {_MOST_MATCHES} people of each search are shown."
    warning = tag(
        "p.warning",
        tag("b", "A match is a lead, not proof."),
        " Different people can walk alike. Confirm it by other means before you act on it.",
    )
    blocks = (_block(place, person, images) for place, person in enumerate(people[:_MOST_SEARCHES]))
    write_page(path, "Search", tag("p.lead", scope), warning, *_timelines(people), _key(maps), *blocks)


def _by_person(searches: Iterable[_Search]) -> list[list[_Search]]:
    """The walks of one track share their verdict. A walk without a track stands alone."""
    people = defaultdict(list)
    for query, result in searches:
        track = query.walk.track_key
        people[(track, result.identity, result.false_match_chance) if track else object()].append(
            (query, result)
        )
    return list(people.values())


def _nearest(person: Sequence[_Search]) -> _Search:
    return min(person, key=lambda search: search[1].matches[0].distance)


def _tracks(person: Sequence[_Search]) -> list[Track]:
    return [query.walk.track for query, _ in person if query.walk.track]


def _timelines(people: Sequence[Sequence[_Search]]) -> list[Element]:
    recordings = defaultdict(list)
    for place, person in enumerate(people):
        query, result = person[0]
        if key := query.walk.track_key:
            anchor = f"search-{place}" if place < _MOST_SEARCHES else None
            lane = Lane(result.identity or result.verdict, result.verdict, _tracks(person), anchor)
            recordings[key[0], _short(query.walk.path) or "the recording"].append(lane)
    return [
        timeline(title, sorted(lanes, key=lambda lane: lane.walks[0].number))
        for (_, title), lanes in list(recordings.items())[:_MOST_SEARCHES]
    ]


def _key(maps: np.ndarray | None) -> Element:
    if maps is None:
        return tag("p.note", "These are plain energy images: this model has no GEI network with attention.")
    switch = tag("label", tag("input", type="checkbox", checked=""), "Attention of the GEI network")
    return tag("p.note.key", switch, colour_scale(maps))


def _block(place: int, person: Sequence[_Search], images: Iterator[Element]) -> Element:
    """Takes the query's picture from `images`, and then one for each match."""
    query, result = _nearest(person)
    matches = result.matches[:_MOST_MATCHES]
    longest = 1.1 * max(result.threshold or 0, *(match.distance for match in matches)) or 1
    caption = tag("figcaption", *_about(query.walk, len(person)), *_origin(query.walk))
    figures = [tag("figure.query", next(images), caption)]
    figures += (
        _candidate(rank, match, result, longest, next(images)) for rank, match in enumerate(matches, 1)
    )
    verdict = tag(f"span.verdict.{result.verdict}", result.verdict.title())
    name = tag("h3", result.identity or "Nobody is named")
    header = tag("header", verdict, name, tag("p.note", _grounds(result)))
    return tag("section.search", header, tag("div.walks", *figures), id=f"search-{place}")


def _about(walk: Walk, walks: int) -> list[Element]:
    lines = [tag("h4", f"Track {walk.track.number}" if walk.track else "Query")]
    if walks > 1:
        lines.append(tag("p.note", f"The nearest of {walks} walks"))
    if walk.subject:
        lines.append(tag("p.note", "Labelled ", tag("bdi", walk.subject)))
    if walk.poor:
        lines.append(tag("p.note.poor", f"Poor: {walk.poor}"))
    return lines


def _grounds(result: Result) -> str:
    return result.reason or how_often(result.false_match_chance or 0, result.false_match_rate)


def _candidate(rank: int, match: Match, result: Result, longest: float, picture: Element) -> Element:
    """`longest` is the distance that would fill the bar. Only the first candidate can be named."""
    bar = tag("div.bar", tag("div.length", style=f"width:{match.distance / longest:.1%}"))
    distance = tag("p.distance", tag("b", f"{match.distance:.3f}"))
    if rank == 1 and result.threshold is not None:
        side = "under" if match.distance < result.threshold else "over"
        bar.append(tag("div.threshold", title="Threshold", style=f"left:{result.threshold / longest:.1%}"))
        distance.append(tag("span", f" {side} {result.threshold:.3f}"))
    name = tag("h4", tag("span", f"{rank} "), tag("bdi", match.subject))
    selector = "figure.named" if match.subject == result.identity else "figure"
    return tag(selector, picture, tag("figcaption", name, bar, distance, *_origin(match)))


def _origin(walk: Walk | Match) -> list[Element]:
    lines = [tag("p.note", "View ", tag("bdi", walk.view))] if walk.view else []
    if track := Track.from_extra(walk.span, walk.extra):
        lines.append(tag("p.note", times_of(track)))
    elif walk.span:
        lines.append(tag("p.note", "Frames {} to {}".format(*walk.span)))
    return [*lines, tag("p.note", _short(walk.path), title=walk.path)] if walk.path else lines


def _short(path: str) -> str:
    return str(PurePath(*PurePath(path).parts[-2:])) if path else ""
