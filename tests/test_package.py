import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]

MAIN_JOB = """
import gaitembed, pathlib
from gaitembed.simulation.datasets import synthesize

assert pathlib.Path(gaitembed.__file__).parents[1].name == "site"
synthesize(pathlib.Path("people"), 2, views=[90])
run = gaitembed.train("finetune", data="people", overrides=["train.steps=1"])
gallery = gaitembed.Gallery("office.gallery", run.model)
gallery.add("people")
last_walk = max(pathlib.Path("people").glob("*/*"))
print(gallery.search(last_walk)[0].matches[0].subject, last_walk.parent.name)
"""


def test_the_wheel_holds_the_recipes_the_simulator_and_the_model(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", MAIN_JOB], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    found, expected = done.stdout.split()
    assert found == expected
