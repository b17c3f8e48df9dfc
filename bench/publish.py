"""Fills in the measured tables of the README and the docs, from bench/results/.

python bench/publish.py [PAGE]...

Between the lines `<!-- table: NAME -->` and `<!-- end -->` goes what bench/tables/'s function NAME returns.
"""

import pkgutil
import re
import sys
from importlib import import_module
from pathlib import Path

import tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PLACE = re.compile(r"^<!-- table: (\w+) -->\n.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)


def markdown(name: str) -> str:
    topics = [import_module(f"tables.{topic.name}") for topic in pkgutil.iter_modules(tables.__path__)]
    found = {getattr(topic, name) for topic in topics if hasattr(topic, name)}
    if len(found) != 1:
        raise LookupError(f"bench/tables/ has {len(found)} functions named {name}, and should have one.")
    header, rows = found.pop()()
    first, *rest = ("| " + " | ".join(map(str, cells)) + " |" for cells in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def published(text: str) -> str:
    return PLACE.sub(lambda place: f"<!-- table: {place[1]} -->\n{markdown(place[1])}\n\n<!-- end -->", text)


if __name__ == "__main__":
    for page in [*map(Path, sys.argv[1:])] or PAGES:
        text = page.read_text()
        if (new := published(text)) != text:
            page.write_text(new)
            print(f"Updated {page}")
