"""Measures video input, and writes each part's figures to bench/results/.

python bench/video.py kth DATA [--camera still|panning] [--segmenter S]  # DATA: kth-walking/, kth-passes.csv
python bench/video.py speed [--video F]                                  # 1080p against real time
python bench/video.py memory [--minutes 60]

With a still camera, `kth` shares its stores with bench/real.py, so the videos are segmented once.
"""

import argparse
import csv
import os
import resource
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress, cycle, islice
from pathlib import Path
from time import perf_counter, process_time

import cv2
import numpy as np
from common import Row, write
from costs import afresh

import gaitembed
from gaitembed.parallel import parallel_map
from gaitembed.simulation import walk_masks
from gaitembed.video import DEFAULT_SEGMENTER, SEGMENTERS
from gaitembed.video.extraction import extract
from gaitembed.video.recording import Frame, frames_of
from gaitembed.walks.faults import Faults
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip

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


def panned(source: Path, segmenter: str) -> list[Clip]:
    def read(video: Path) -> list[Clip]:
        clips = extract(panning(frames_of([str(video)], Faults())), Preprocessing(), segmenter).clips
        return [replace(clip, walk=replace(clip.walk, path=str(video))) for clip in clips]

    return list(chain(*parallel_map(read, sorted(source.glob("*/d*")), shares_memory=True)))


def kth(data: Path, stores: Path, segmenter: str, camera: str) -> list[Row]:
    """A row for each scene."""
    import real

    with (data / "kth-passes.csv").open() as file:
        passes = [
            (row["video"], int(row["first_frame"]), int(row["last_frame"])) for row in csv.DictReader(file)
        ]
    source = data / "kth-walking"
    clips = real.read(source, stores, segmenter).clips if camera == "still" else panned(source, segmenter)
    labelled = real.Walks(clips, *np.array([real.labels(source.name, clip) for clip in clips]).T)
    apart = real.distances(gaitembed.load(), clips)
    rows: list[Row] = []
    for scene in SCENES:
        walks = [clip.walk for clip in compress(clips, labelled.conditions == scene)]
        listed = [each for each in passes if Path(each[0]).stem == scene]
        hits = sum(
            any(Path(walk.path).match(name) and lies_in(walk.span, first, last) for walk in walks)
            for name, first, last in listed
        )
        rows.append(
            {
                "scene": scene,
                "people": len(list(source.glob(f"*/{scene}.*"))),
                "passes": len(listed),
                "found": hits,
                "walks": len(walks),
                "videos_needing_a_pick": len({walk.path for walk in walks if walk.has_company}),
                **{
                    f"against_{other}": real.rank1(apart, labelled, other, scene) if other != scene else ""
                    for other in SCENES
                },
            }
        )
    return rows


def lies_in(span: tuple[int, int], first: int, last: int) -> bool:
    """For more than half of its frames."""
    return min(span[1], last) - max(span[0], first) > (span[1] - span[0]) / 2


def painted(masks: Iterable[np.ndarray], width: int, height: int) -> Iterator[np.ndarray]:
    """The simulator's masks, as someone half the picture tall before a grainy wall."""
    random = np.random.default_rng(0)
    grain = cv2.resize(random.normal(150, 14, (height // 6, width // 6, 3)), (width, height))
    walls = [(grain + random.normal(0, 1.5, grain.shape)).astype(np.uint8) for _ in range(5)]
    for mask, wall in zip(masks, cycle(walls)):
        picture = cv2.resize(mask, (height * 4 // 3, height))
        covered = np.pad(picture, ((0, 0), (0, width - picture.shape[1]))) > 127
        yield cv2.copyTo(np.full_like(wall, (70, 40, 30)), covered.view(np.uint8), wall.copy())


def film(path: Path, frames: Iterator[np.ndarray], rate: float) -> Path:
    first = next(frames)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, first.shape[1::-1])
    for frame in chain([first], frames):
        writer.write(frame)
    writer.release()
    return path


def corridor(path: Path, size: tuple[int, int], seconds: int, pause: int, rate: int) -> Path:
    """A video of a walker who passes to and fro. `pause` is the number of empty frames after each pass."""
    passes = [walk_masks(0, 0, 0, view, 70) for view in (90, 270)]
    masks = [mask for masks in passes for mask in (*masks, *[np.zeros_like(masks[0])] * pause)]
    return film(path, painted(islice(cycle(masks), seconds * rate), *size), rate)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    real = parts.add_parser("kth")
    real.add_argument("data", type=Path)
    real.add_argument("--stores", type=Path, default=Path("runs/real"))
    real.add_argument("--segmenter", choices=SEGMENTERS, default=DEFAULT_SEGMENTER)
    real.add_argument("--camera", choices=("still", "panning"), default="still")
    parts.add_parser("speed").add_argument("--video", type=Path, help="default: 30 simulated seconds")
    parts.add_parser("memory").add_argument("--minutes", type=int, default=60)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        name, video = f"video_{options.part}", Path(folder) / "corridor.mp4"
        if options.part == "kth":
            rows = kth(options.data, options.stores, options.segmenter, options.camera)
            name += "".join(
                f"_{each}" for each in ("background", "panning") if each in vars(options).values()
            )
        elif options.part == "speed":
            video = options.video or corridor(video, (1920, 1080), 30, pause=15, rate=30)
            rows = [afresh(read, video, segmenter) for segmenter in SEGMENTERS]
        else:
            lengths = (60, 60 * options.minutes)
            videos = (corridor(video, (320, 240), each, pause=530, rate=20) for each in lengths)
            rows = [afresh(read, each, DEFAULT_SEGMENTER) for each in videos]
    write(name, rows)


if __name__ == "__main__":
    main()
