"""Times each piece of work beside its baseline, on all cores, with peak memory. Run it on an idle machine.

python bench/speed.py [CASIA_A]          # without the data set, on simulated walks in its layout
python bench/speed.py --only embedding   # measures that part, and keeps the other parts' results

The first run enrols a million walks, and leaves 2.5 GB under runs/ for the next.
"""

import argparse
import compileall
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import search
import short_videos
import walks
from common import Row, write
from costs import Cost, afresh, cost_of_python
from joblib import cpu_count
from tables import read

import gaitembed

Rows = Iterator[tuple[str, Row]]
"""Each with the name of its file of results."""

GAITEMBED = "-m", "gaitembed"


def beside(work: str, ours: Cost, baseline: str, theirs: Cost, measure: str) -> tuple[str, Row]:
    ratio, more = ours.seconds / theirs.seconds, ours.seconds - theirs.seconds
    value = {"times as long": ratio, "times quicker": 1 / ratio, "seconds more": more}[measure]
    return "speed", {
        "work": work,
        "seconds": f"{ours.seconds:.4g}",
        "peak_mb": ours.peak_mb,
        "baseline": baseline,
        "baseline_seconds": f"{theirs.seconds:.4g}",
        "baseline_peak_mb": theirs.peak_mb,
        "measure": measure,
        "value": f"{value:.2f}",
        "cores": cpu_count(),
    }


def commands(*each: tuple[object, ...]) -> list[Cost]:
    """The quickest of five runs, taken in turns. A command that ends in --out gets a new path each time."""
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, str(number)) for number in count())
        rounds = [
            [cost_of_python(*words, *[next(paths)] * (words[-1] == "--out")) for words in each]
            for _ in range(5)
        ]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def preparing(source: Path) -> Rows:
    ours, floor = afresh(walks.prepared, source), afresh(walks.decoded, source)
    yield beside("`prepare` in Python", ours, "bare PNG decoding", floor, "times as long")
    ours, floor = commands(
        (*GAITEMBED, "prepare", source, "--out"), ("-c", walks.DECODING, source, cpu_count())
    )
    yield beside("`gaitembed prepare`", ours, "the same, as a script", floor, "times as long")


def embedding(source: Path) -> Rows:
    """Both sides in float32, and in bfloat16 where the CPU has it."""
    for precision in walks.precisions():
        ours = afresh(walks.embedded, source, "bundled", precision)
        for peer in walks.PEERS:
            theirs = afresh(walks.embedded, source, peer, precision)
            yield beside(f"Embedding a frame in {precision}", ours, peer, theirs, "times quicker")
    ours, aligned = (afresh(way, source) for way in (walks.embedded_from_files, walks.embedded))
    yield beside("`embed` from PNG files, a frame", ours, "from aligned frames", aligned, "times as long")
    for work in (walks.indexed, walks.simulated):
        cost = afresh(work, source)
        rate = round(1 / cost.seconds)
        yield "speed_frames", {"work": work.__name__, "frames_a_second": rate, "peak_mb": cost.peak_mb}


def videos(source: Path) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        people, gallery = Path(folder, "people"), Path(folder, "gallery")
        files = short_videos.filmed(people)
        enrolling = cost_of_python(*GAITEMBED, "index", people, "--out", gallery)
        one = afresh(short_videos.searched, gallery, files[0])
    for work, ours, clips, cores in (
        (f"`gaitembed index` of {len(files)} videos", enrolling, len(files), cpu_count()),
        ("Search of one video, in a warm process", one, 1, 1),  # each frame's pose follows from the last's
    ):
        floor = afresh(short_videos.outlined, clips * short_videos.FRAMES, cores)
        yield beside(work, ours, "the pose network alone", floor, "times as long")


def searching(source: Path) -> Rows:
    from million import million

    made = million()
    ours, flat = (
        afresh(way, made.path, made.members, made.strangers)
        for way in (search.through_gallery, search.through_flat)
    )
    same = [100 * float((one == other).mean()) for one, other in zip(ours.top, flat.top, strict=True)]
    for people, top, share in zip(("enrolled", "strangers"), ours.top, same, strict=True):
        yield "speed_top_match", {"people": people, "queries": len(top), "same": share, "model": made.model}
    batch = f"a batch of {len(made.members):,}"
    yield beside("Search of a million, one query", ours.one, "FAISS flat", flat.one, "times quicker")
    yield beside(f"The same, {batch}", ours.batch, "FAISS flat", flat.batch, "times quicker")
    walk = gaitembed.open(source).walks[0].path
    torch, one_off = commands(("-c", "import torch"), (*GAITEMBED, "search", made.path, walk))
    yield beside("`gaitembed search` of the million", one_off, "importing torch", torch, "seconds more")


def scoring(source: Path) -> Rows:
    from scoring import bare_products, whole_protocol

    ours, floor = afresh(whole_protocol), afresh(bare_products)
    yield beside("Scoring OU-MVLP's protocol", ours, "its matrix products", floor, "times as long")


def starting(source: Path) -> Rows:
    with tempfile.TemporaryDirectory() as folder, gaitembed.Gallery(Path(folder, "gallery")) as gallery:
        gallery.add(source)
        walk = gaitembed.open(source).walks[0].path
        torch, usage, one_off = commands(
            ("-c", "import torch"), (*GAITEMBED, "--help"), (*GAITEMBED, "search", gallery.path, walk)
        )
        work = f"`gaitembed search` of {gallery.counts()[0]} walks"
    yield beside(work, one_off, "importing torch", torch, "seconds more")
    yield beside("`gaitembed --help`", usage, "importing torch", torch, "times quicker")


def use_the_whole_processor() -> None:
    """For the processes that are timed, ours and the baselines alike."""
    from torch.backends.cpu import get_cpu_capability

    os.environ["OMP_NUM_THREADS"] = str(cpu_count())
    if get_cpu_capability() == "AVX512":  # FAISS's OpenBLAS knows no recent CPU, and picks slow kernels
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"


def main() -> None:
    from gaitembed.simulation.datasets import synthesize

    parts = {part.__name__: part for part in (preparing, embedding, videos, scoring, searching, starting)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("casia_a", type=Path, nargs="?")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    use_the_whole_processor()
    compileall.compile_dir(Path(gaitembed.__file__).parent, quiet=1)  # as pip does when it installs
    results: dict[str, list[Row]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        if not (source := options.casia_a):
            synthesize(source := Path(folder, "simulated"), 10, "casia-a", frames=80)
        for part in [options.only] if options.only else parts:
            for name, row in parts[part](source):
                results[name].append({"part": part} | row)
    for name, rows in results.items():
        kept = [row for row in read(name) if row["part"] != options.only] if options.only else []
        write(name, sorted([*kept, *rows], key=lambda row: list(parts).index(row["part"])))


if __name__ == "__main__":
    main()
