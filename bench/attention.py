"""What attention adds to the 3D network: trained on simulated people, and scored on real ones.

python bench/attention.py DATA [--runs FOLDER] [--stores FOLDER]

DATA is as for real.py. A run that has finished is not trained again, and one that was stopped resumes.
"""

import argparse
from itertools import product
from pathlib import Path

import real
from common import write

import gaitembed

SEEDS = (0, 1)
# The bundled recipe at half its width, for 102,400 clips, and with the head's vector alone.
SMALLER = (
    "model.networks.3d_cnn.width=8",
    "model.networks.3d_cnn.head_width=16",
    "data.simulate.people=6400",
    "data.simulate.seed=1",
    "train.steps=800",
    "train.readout=0",
    "validation.every=800",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs/bench/attention"))
    parser.add_argument("--stores", type=Path, default=Path("runs/real"))
    options = parser.parse_args()
    data, rows = real.read_all(options.data, options.stores), []
    for seed, attention in product(SEEDS, ("true", "false")):
        changes = [*SMALLER, f"train.seed={seed}", f"model.networks.3d_cnn.attention={attention}"]
        run = gaitembed.train("bundled_3dcnn", out=options.runs / f"{attention}-{seed}", overrides=changes)
        rows.append({"attention": attention, "seed": seed} | real.scored(gaitembed.load(run.model), data))
    write("attention", rows)


if __name__ == "__main__":
    main()
