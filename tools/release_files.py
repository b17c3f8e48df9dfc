"""Packs what users store, and what the commands answer, into tests/releases/<version>.tar.xz.

python tools/release_files.py VERSION EMPTY_FOLDER

Run it once for each release, from that release's own code, and never again for the same version.
"""

import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner

import gaitembed
from gaitembed.cli import main
from gaitembed.simulation import walk_masks

RELEASES = Path(__file__).resolve().parents[1] / "tests" / "releases"
RECIPE = """
[model]
mirror = true
half = true
networks = { 3d_cnn = { width = 8, head_width = 2 } }
[batch]
people = 3
walks = 2
[train]
steps = 6
precision = "float32"
[validation]
share = 0
"""
ASKED = [
    "info people.store",
    "info model.safetensors",
    "info office.gallery",
    "search office.gallery people.store",
    "verify office.gallery 002 people.store",
    "eval people.store --model model.safetensors",
    "eval people.store --model model.safetensors --model gei",
]


def run(command: str) -> str:
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def film_a_visitor() -> None:
    wall = cv2.resize(np.random.default_rng(0).integers(130, 170, (12, 16, 3), np.uint8), (320, 240))
    writer = cv2.VideoWriter("visitor.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, (320, 240))
    for mask in np.pad(walk_masks(1, 0, 0, 90, 50), ((10, 10), (0, 0), (0, 0))):
        writer.write(np.where(mask[..., None], np.uint8([60, 30, 30]), wall))
    writer.release()


def stop_a_run() -> None:
    from gaitembed.training.batches import Batches

    whole = Batches.at

    def interrupting(batches: Batches, step: int) -> object:
        if step == 3:
            os.kill(os.getpid(), signal.SIGTERM)
        return whole(batches, step)

    Batches.at = interrupting
    with suppress(KeyboardInterrupt):
        gaitembed.train("recipe.toml", "people.store", "stopped")


if __name__ == "__main__":
    version, folder = sys.argv[1:]
    os.chdir(folder)
    Path("recipe.toml").write_text(RECIPE)
    film_a_visitor()
    run("synth --out people --people 9 --views 90 --frames 14")
    run("prepare people --out people.store")
    run("prepare visitor.mp4 --out visitor.store")
    shutil.copy(run("train recipe.toml --data people.store --out finished").strip(), "model.safetensors")
    run("index people --out office.gallery --model model.safetensors")
    run("index visitor.mp4 --subject visitor --out office.gallery")
    run("embed people.store visitor.store --model model.safetensors --out vectors.npz")
    answers = {command: run(f"{command} --json") for command in ASKED}
    Path("answers.json").write_text(json.dumps(answers))
    stop_a_run()
    shutil.rmtree("people")
    shutil.make_archive(str(RELEASES / version), "xztar", owner="root", group="root")
