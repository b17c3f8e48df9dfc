"""Times enrolling and searching short videos, for bench/speed.py."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from costs import Cost, cost_of

import gaitembed

COUNT, FRAMES, SIZE = 100, 40, (256, 192)


def filmed(folder: Path, count: int = COUNT) -> list[Path]:
    """Two videos of each simulated person, who walks past a grainy wall, as `<person>/<video>`."""
    from video import film, painted

    from gaitembed.simulation import walk_masks

    videos = [folder / f"{number // 2:03d}" / f"{number % 2}.mp4" for number in range(count)]
    for number, video in enumerate(videos):
        video.parent.mkdir(parents=True, exist_ok=True)
        film(video, painted(walk_masks(0, *divmod(number, 2), 90, FRAMES), *SIZE), 25)
    return videos


def outlined(frames: int, cores: int) -> Cost:
    """The least that the neural segmenter must do: one run of its pose network for each frame."""
    from gaitembed.video.pose import Landmarker, Square

    def outline(network: Landmarker) -> None:
        for _ in range(FRAMES):
            network(np.zeros((256, 256, 3), np.uint8), Square(128, 128, 256))

    networks = [Landmarker() for _ in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        cost = cost_of(lambda: list(pool.map(outline, networks)), items=FRAMES * cores)
    return Cost(cost.seconds * frames, cost.peak_mb)


def searched(gallery_path: Path, video: Path) -> Cost:
    with gaitembed.Gallery(gallery_path) as gallery:
        return cost_of(lambda: gallery.search(video), runs=4)  # the first warms the process
