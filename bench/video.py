"""Measures video input, and writes each part's figures to bench/results/.

python bench/video.py kth DATA [--camera still|panning] [--segmenter S]  # DATA: kth-walking/, kth-passes.csv
python bench/video.py speed [--video F]                                  # 1080p against real time
python bench/video.py memory [--minutes 60]
"""

import argparse
import csv
import multiprocessing
import os
import resource
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import cycle, islice, permutations
from pathlib import Path
from time import perf_counter, process_time

import cv2
import numpy as np
from common import Row, write

import gaitembed
from gaitembed.parallel import parallel_map
from gaitembed.simulation import walk_masks
from gaitembed.video import DEFAULT_SEGMENTER, SEGMENTERS
from gaitembed.video.extraction import Extracted, extract
from gaitembed.video.recording import Frame, frames_of
from gaitembed.walks.faults import Faults
from gaitembed.walks.preprocessing import Preprocessing

MODELS = ("gei", "bundled")
SCENES = ("d1", "d2", "d3", "d4")


def panning(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Through a window that swings to and fro every 3 seconds, and shakes by 1% of the height."""
    random = np.random.default_rng(0)
    for frame in frames:
        height, width = frame.image.shape[:2]
        size = round(0.8 * width), round(0.97 * height)
        motion = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 0.3), 1)
        motion[:, 2] += random.normal(0, 0.01 * height, 2) - np.subtract((width, height), size) / 2
        motion[0, 2] += 0.09 * width * np.sin(2 * np.pi * frame.time / 3)
        image = cv2.warpAffine(
            frame.image, motion, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        yield replace(frame, image=image)


def extract_kth(data: Path, segmenter: str, camera: str) -> dict[Path, Extracted]:
    def read(video: Path) -> Extracted:
        frames = frames_of([str(video)], Faults())
        return extract(panning(frames) if camera == "panning" else frames, Preprocessing(), segmenter)

    videos = sorted((data / "kth-walking").glob("*/d*"))
    return dict(zip(videos, parallel_map(read, videos, shares_memory=True), strict=True))


def kth(data: Path, found: dict[Path, Extracted]) -> list[Row]:
    """A row for each scene. A walk's person is its video's folder."""
    with (data / "kth-passes.csv").open() as file:
        passes = [
            (row["video"], int(row["first_frame"]), int(row["last_frame"])) for row in csv.DictReader(file)
        ]
    walks = [(video, clip) for video, extracted in found.items() for clip in extracted.clips]
    people, scenes = np.array([(video.parent.name, video.stem) for video, _ in walks]).T
    rank1 = {}
    for name in MODELS:
        vectors = gaitembed.load(name).describe_clips(clip for _, clip in walks).features
        for gallery, probe in permutations(SCENES, 2):
            enrolled = scenes == gallery
            asked = (scenes == probe) & np.isin(people, people[enrolled])
            nearest = (vectors[asked] @ vectors[enrolled].T).argmax(1)
            rank1[name, gallery, probe] = 100 * float(np.mean(people[enrolled][nearest] == people[asked]))
    rows: list[Row] = []
    for scene in SCENES:
        videos = [video for video in found if video.stem == scene]
        listed = [each for each in passes if Path(each[0]).stem == scene]
        hits = sum(
            any(video.match(name) and lies_in(clip.walk.span, first, last) for video, clip in walks)
            for name, first, last in listed
        )
        rows.append(
            {
                "scene": scene,
                "people": len(videos),
                "passes": len(listed),
                "found": hits,
                "walks": int(np.sum(scenes == scene)),
                "videos_needing_a_pick": sum(found[video].people > 1 for video in videos),
                **{f"rank1_{name}": rank1.get((name, "d1", scene), "") for name in MODELS},
                **{f"against_{other}": rank1.get(("bundled", other, scene), "") for other in SCENES},
            }
        )
    return rows


def lies_in(span: tuple[int, int], first: int, last: int) -> bool:
    """For more than half of its frames."""
    return min(span[1], last) - max(span[0], first) > (span[1] - span[0]) / 2


def corridor(width: int, height: int, pause: int) -> Iterator[np.ndarray]:
    """A simulated walker, half the picture tall, who passes to and fro for ever before a grainy wall."""
    random = np.random.default_rng(0)
    grain = cv2.resize(random.normal(150, 14, (height // 6, width // 6, 3)), (width, height))
    walls = [(grain + random.normal(0, 1.5, grain.shape)).astype(np.uint8) for _ in range(5)]
    passes = [walk_masks(0, 0, 0, view, 70) for view in (90, 270)]
    masks = [mask for masks in passes for mask in (*masks, *[np.zeros_like(masks[0])] * pause)]
    for mask, wall in zip(cycle(masks), cycle(walls)):
        picture = cv2.resize(mask, (height * 4 // 3, height))
        covered = np.pad(picture, ((0, 0), (0, width - picture.shape[1]))) > 127
        yield cv2.copyTo(np.full_like(wall, (70, 40, 30)), covered.view(np.uint8), wall.copy())


def film(path: Path, size: tuple[int, int], seconds: int, pause: int, rate: float) -> Path:
    """`pause` is the number of empty frames after each pass."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
    for frame in islice(corridor(*size, pause), round(seconds * rate)):
        writer.write(frame)
    writer.release()
    return path


def read(video: Path, segmenter: str) -> Row:
    capture = cv2.VideoCapture(str(video))
    seconds = capture.get(cv2.CAP_PROP_FRAME_COUNT) / capture.get(cv2.CAP_PROP_FPS)
    wall, cpu = perf_counter(), process_time()
    walks = extract(frames_of([str(video)], Faults()), Preprocessing(), segmenter).clips
    return {
        "segmenter": segmenter,
        "height": int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        "seconds": round(seconds),
        "cores": os.cpu_count(),
        "times_real_time": round(seconds / (perf_counter() - wall), 1),
        "cpu_seconds": round(process_time() - cpu, 1),
        "walks": len(walks),
        "walks_mb": round(sum(clip.frames.nbytes for clip in walks) / 2**20),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10),
    }


def read_afresh(video: Path, segmenter: str = DEFAULT_SEGMENTER) -> Row:
    """In a new process, whose peak memory is this video's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(read, video, segmenter).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    real = parts.add_parser("kth")
    real.add_argument("data", type=Path)
    real.add_argument("--segmenter", choices=SEGMENTERS, default=DEFAULT_SEGMENTER)
    real.add_argument("--camera", choices=("still", "panning"), default="still")
    parts.add_parser("speed").add_argument("--video", type=Path, help="default: 30 simulated seconds")
    parts.add_parser("memory").add_argument("--minutes", type=int, default=60)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        name, video = f"video_{options.part}", Path(folder) / "corridor.mp4"
        if options.part == "kth":
            rows = kth(options.data, extract_kth(options.data, options.segmenter, options.camera))
            name += "".join(
                f"_{each}" for each in ("background", "panning") if each in vars(options).values()
            )
        elif options.part == "speed":
            video = options.video or film(video, (1920, 1080), 30, pause=15, rate=30)
            rows = [read_afresh(video, segmenter) for segmenter in SEGMENTERS]
        else:
            lengths = (60, 60 * options.minutes)
            rows = [read_afresh(film(video, (320, 240), each, pause=530, rate=20)) for each in lengths]
    write(name, rows)


if __name__ == "__main__":
    main()
