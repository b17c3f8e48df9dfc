"""Measures video input, and writes each part's figures to bench/results/.

python bench/video.py kth DATA [--model M]...   # DATA holds kth-walking/ and kth-passes.csv
python bench/video.py speed [--video F]         # 1080p against real time
python bench/video.py memory [--minutes 60]
"""

import argparse
import csv
import multiprocessing
import os
import resource
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter, process_time

import cv2
import numpy as np
from common import Row, write

import gaitembed
from gaitembed.data.reader import clips_of
from gaitembed.simulation import walk_masks
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip

RATE = 30


def kth(data: Path, models: list[str]) -> list[Row]:
    """Enrols scene d1 and searches with each of the others. A walk's person is its video's folder."""
    with (data / "kth-passes.csv").open() as file:
        passes = [
            (row["video"], int(row["first_frame"]), int(row["last_frame"])) for row in csv.DictReader(file)
        ]
    clips = list(clips_of(data / "kth-walking", Preprocessing()))
    paths = [Path(clip.walk.path) for clip in clips]
    people, scenes = np.array([(path.parent.name, path.stem) for path in paths]).T
    correct = {}
    for name in models:
        vectors = gaitembed.load(name).embed_clips(clips).vectors
        nearest = (vectors @ vectors[scenes == "d1"].T).argmax(1)
        correct[f"rank1_{Path(name).stem}"] = people[scenes == "d1"][nearest] == people
    rows: list[Row] = []
    for scene in sorted(set(scenes)):
        own = [clip for clip, its in zip(clips, scenes, strict=True) if its == scene]
        listed = [each for each in passes if Path(each[0]).stem == scene]
        found = sum(any(lies_in(clip, *each) for clip in own) for each in listed)
        rows.append(
            {
                "scene": scene,
                "people": len({Path(video).parent for video, *_ in listed}),
                "passes": len(listed),
                "found": found,
                "walks": len(own),
                "spurious": len(own) - found,  # outside the listed passes, or a second walk in one
                "videos_needing_a_pick": len({clip.walk.path for clip in own if not clip.walk.subject}),
            }
            | {
                name: "" if scene == "d1" else round(100 * hits[scenes == scene].mean(), 1)
                for name, hits in correct.items()
            }
        )
    return rows


def lies_in(clip: Clip, video: str, first: int, last: int) -> bool:
    """For more than half of its frames."""
    start, end = clip.walk.span
    return Path(clip.walk.path).match(video) and min(end, last) - max(start, first) > (end - start) / 2


def corridor(width: int, height: int) -> Iterator[np.ndarray]:
    """A simulated walker, half the picture tall, who passes to and fro for ever before a grainy wall."""
    random = np.random.default_rng(0)
    grain = cv2.resize(random.normal(150, 14, (height // 6, width // 6, 3)), (width, height))
    walls = [(grain + random.normal(0, 1.5, grain.shape)).astype(np.uint8) for _ in range(5)]
    passes = [walk_masks(0, 0, 0, view, 70) for view in (90, 270)]
    masks = np.concatenate([part for masks in passes for part in (masks, np.zeros_like(masks[:30]))])
    for mask, wall in zip(cycle(masks), cycle(walls)):
        picture = cv2.resize(mask, (height * 4 // 3, height))
        covered = np.pad(picture, ((0, 0), (0, width - picture.shape[1]))) > 127
        yield cv2.copyTo(np.full_like(wall, (70, 40, 30)), covered.view(np.uint8), wall.copy())


def film(path: Path, size: tuple[int, int], seconds: int) -> Path:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), RATE, size)
    for frame in islice(corridor(*size), seconds * RATE):
        writer.write(frame)
    writer.release()
    return path


def read(video: Path) -> Row:
    capture = cv2.VideoCapture(str(video))
    seconds = capture.get(cv2.CAP_PROP_FRAME_COUNT) / capture.get(cv2.CAP_PROP_FPS)
    wall, cpu = perf_counter(), process_time()
    walks = list(clips_of(video, Preprocessing()))
    return {
        "height": int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        "seconds": round(seconds),
        "cores": os.cpu_count(),
        "times_real_time": round(seconds / (perf_counter() - wall), 1),
        "cpu_seconds": round(process_time() - cpu, 1),
        "walks": len(walks),
        "walks_mb": round(sum(clip.frames.nbytes for clip in walks) / 2**20),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10),
    }


def read_afresh(video: Path) -> Row:
    """In a new process, whose peak memory is this video's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(read, video).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    real = parts.add_parser("kth")
    real.add_argument("data", type=Path)
    real.add_argument("--model", action="append", help="default: gei and bundled")
    parts.add_parser("speed").add_argument("--video", type=Path, help="default: 30 simulated seconds")
    parts.add_parser("memory").add_argument("--minutes", type=int, default=60)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder) / "corridor.mp4"
        if options.part == "kth":
            rows = kth(options.data, options.model or ["gei", "bundled"])
        elif options.part == "speed":
            rows = [read_afresh(options.video or film(video, (1920, 1080), 30))]
        else:
            rows = [read_afresh(film(video, (320, 240), 60 * minutes)) for minutes in (1, options.minutes)]
    write(f"video_{options.part}", rows)


if __name__ == "__main__":
    main()
