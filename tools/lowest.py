"""Prints pip constraints that hold each dependency at the lower bound that pyproject.toml declares."""

import re
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    # The Makefile chooses torch, since on Linux any other version is several gigabytes of CUDA.
    if (bound := re.match(r"([\w.-]+)>=([\d.]+)", requirement)) and bound[1] != "torch":
        print(f"{bound[1]}=={bound[2]}")
