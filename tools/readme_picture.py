"""Makes docs/search.png: the page of `search --report`, for simulated people. Needs chromium on PATH.

python tools/readme_picture.py [MODEL]
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
from browser import render

import gaitembed
from gaitembed.models import Matcher
from gaitembed.report import write_search_report
from gaitembed.simulation.datasets import synthesize

ENROLLED = 20
LARGEST_PICTURE = 150_000


def write_page(model: Matcher, page: Path, seed: int) -> None:
    """An enrolled person's second walk, from a view that the gallery lacks, and then a stranger's."""
    synthesize("simulated", ENROLLED + 1, "manifest", seed, views=[45, 60, 90])
    table = gaitembed.open("simulated")
    member, stranger = table.subjects[0], table.subjects[-1]
    enrolled = table.select(
        lambda walk: walk.subject != stranger and walk.sequence == "01" and walk.view != "060"
    )
    visitors = table.select(
        lambda walk: walk.subject in (member, stranger) and (walk.sequence, walk.view) == ("02", "060")
    )
    with gaitembed.Gallery("simulated.gallery", model) as gallery:
        gallery.add(enrolled)
        queries = gallery.embed(visitors, keep_energy=True)
        results = gallery.search_embedded(queries)
        write_search_report(page, gallery, queries, results)
    for role, subject, result in zip(("Enrolled", "Stranger"), (member, stranger), results, strict=True):
        print(f"{role} {subject}: {result.verdict}, {result.identity or 'nobody named'}")


def small_png(screenshot: np.ndarray) -> bytes:
    """Without the empty foot of the window, and with the most colour levels that fit."""
    content = (screenshot != screenshot[0, 0]).any(2, keepdims=True)
    height = content.nonzero()[0][-1] + 24
    for levels in (255, 127, 63, 47, 31, 23, 15):
        coarse = np.round(np.round(screenshot / 255 * levels) * 255 / levels).astype(np.uint8)
        rounded = np.where(content, coarse, screenshot)[:height]
        png = cv2.imencode(".png", rounded, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1]
        if len(png) < LARGEST_PICTURE:
            return png.tobytes()
    raise SystemExit(f"The picture takes {len(png):,} bytes, over {LARGEST_PICTURE:,}. Show fewer walks.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", help="a model file or a run folder; default: the bundled model")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/search.png")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated people")
    options = parser.parse_args()

    model = gaitembed.load(options.model)
    model.name = Path(model.name).name
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # so that the page shows short paths
        page, screenshot = Path("search.html"), Path("search.png")
        write_page(model, page, options.seed)
        render(page, screenshot, 1040, 1400)
        picture = small_png(cv2.imread(str(screenshot)))
    options.out.write_bytes(picture)
    print(f"Wrote {options.out}, {len(picture):,} bytes.")


if __name__ == "__main__":
    main()
