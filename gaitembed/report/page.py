"""A page as a tree of elements. No markup is ever built from strings, so a user's text stays text."""

import os
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from gaitembed.files import check_output, write_file

PAGE_SIGNATURE = rb"<!DOCTYPE html>.*? gaitembed</title>"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def tag(selector: str, /, *content: Element | str, **attributes: str | float) -> Element:
    """`tag("p.note", "text", aria_label="x")` is <p class="note" aria-label="x">text</p>."""
    name, *classes = selector.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        element.set(key.replace("_", "-"), value if isinstance(value, str) else f"{value:.1f}")
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def table(heading: Sequence[str], rows: Iterable[Sequence[str]], kind: str) -> Element:
    body = (tag("tr", *(tag("td", entry) for entry in row)) for row in rows)
    return tag(f"table.{kind}", tag("tr", *(tag("th", entry) for entry in heading)), *body)


def write_page(path: str | os.PathLike[str], title: str, *content: Element) -> None:
    destination = Path(path).expanduser()
    check_output(destination, PAGE_SIGNATURE)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} · gaitembed"),
        tag("style", files("gaitembed.report").joinpath("style.css").read_text("utf-8")),
    )
    page = tag("html", head, tag("body", tag("h1", title, tag("span", "gaitembed")), *content), lang="en")
    write_file(destination, b"<!DOCTYPE html>" + tostring(page, "utf-8", method="html"))
