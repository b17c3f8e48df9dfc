from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from torch import nn

from gaitembed import Gallery
from gaitembed.data.reader import read_clips
from gaitembed.evaluation.calibration import Calibration
from gaitembed.gallery import index
from gaitembed.models import build, registry
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.simulation import walk_masks
from gaitembed.simulation.datasets import synthesize
from gaitembed.walks.preprocessing import Preprocessing


class FirstRow(nn.Module):
    """Reads the vector off the image, so that a test can put a walk wherever it likes."""

    def __init__(self, height):
        super().__init__()

    def forward(self, energy):
        return energy[:, 0, 0] - 0.5


@cache
def some_gei():
    (clip,) = read_clips(walk_masks(0, 0, 0, 90, 25), Preprocessing())
    return clip.energy


class Crowd:
    """Energy images for `FirstRow`: each person is a point, and their walks scatter around it."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.centres = {}

    def walks(self, person, count=1):
        centre = self.centres.setdefault(person, self.random.normal(128, 25, 44))
        images = np.tile(some_gei(), (count, 1, 1))
        images[:, 1:8] = self.random.integers(0, 256, (count, 7, 44))  # no two alike
        images[:, 0] = self.random.normal(centre, 4, (count, 44)).clip(0, 255)
        return list(images)

    @staticmethod
    def vector(image):
        row = image[0] / 255 - 0.5
        return row / np.linalg.norm(row)


@pytest.fixture
def new_crowd():
    return Crowd


@pytest.fixture
def crowd():
    return Crowd()


@pytest.fixture
def model(monkeypatch):
    """It has no calibration."""
    monkeypatch.setattr(registry, "_BACKBONES", dict(registry._BACKBONES))
    registry.register_backbone("first_row", "energy")(FirstRow)
    return build(ModelConfig((Branch("first_row"),)))


@pytest.fixture
def calibrated(tmp_path, model):
    """An empty gallery whose model is calibrated as the bundled one is."""
    calibration = Calibration(1.2, (0.55, 0.55, 0.55, 0.45, 0.4), (0.3, 0.3, 0.3, 0.25, 0.2))
    model.config = replace(model.config, calibration=calibration.to_dict())
    with Gallery(tmp_path / "calibrated.gallery", model) as gallery:
        yield gallery


@pytest.fixture
def gallery(tmp_path, model):
    with Gallery(tmp_path / "office.gallery", model) as gallery:
        yield gallery


@pytest.fixture(params=["exact", "approximate"])
def index_kind(request, monkeypatch):
    """The kind that a gallery of more than 16 walks gets."""
    if request.param == "approximate":
        monkeypatch.setattr(index, "LARGEST_EXACT", 16)
    return request.param


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Folders 001 to 009, each with the walks view090-01 and view090-02."""
    root = tmp_path_factory.mktemp("gallery") / "people"
    synthesize(root, 9, views=[90], frames=14)
    return root
