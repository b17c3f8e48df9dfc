"""How far bfloat16 moves the bundled model's vectors. A CPU that lacks it emulates it, slowly.

python bench/precision.py CASIA_A
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
from common import write

import gaitembed
from gaitembed import hardware
from gaitembed.data.reader import read_clips

EVERY = 5  # of the walks, which takes in every person and direction


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("casia_a", type=Path)
    model = gaitembed.load(device="cpu")
    clips = list(read_clips(parser.parse_args().casia_a, model.preprocessing))
    os.environ["GAITEMBED_PRECISION"] = "float32"
    exact = model.embed(clips)
    os.environ["GAITEMBED_PRECISION"] = "bfloat16"
    moves = np.linalg.norm(model.embed(clips[::EVERY]) - exact[::EVERY], axis=1)
    nearest = np.sort(model.distance(exact, exact))[:, 1]
    native = hardware.training_dtype(torch.device("cpu")) == torch.bfloat16
    row = {
        "walks": len(moves),
        "mean_move": f"{moves.mean():.3f}",
        "largest_move": f"{moves.max():.3f}",
        "nearest_walk": f"{np.median(nearest):.2f}",
        "bfloat16": "native" if native else "emulated",
    }
    write("precision", [row])


if __name__ == "__main__":
    main()
