import pytest

from gaitembed.data.store import Store, write_store
from gaitembed.simulation import Population, population_clips
from gaitembed.training.api import train
from gaitembed.walks.preprocessing import Preprocessing

TINY = """
[model.networks.gei_cnn]
width = 4
[batch]
people = 4
walks = 3
[train]
steps = 6
log_every = 1
precision = "float32"
[validation]
share = 0.25
"""


@pytest.fixture(scope="session")
def store_path(tmp_path_factory):
    """16 simulated people with 4 walks each."""
    path = tmp_path_factory.mktemp("training") / "store"
    clips = population_clips(Population(people=16, walks=4, frames=20), Preprocessing())
    write_store(clips, path, Preprocessing(), "simulated")
    return path


@pytest.fixture(scope="session")
def store(store_path):
    return Store.open(store_path)


@pytest.fixture(autouse=True)
def tiny(tmp_path, monkeypatch):
    """A recipe in the working directory, which is the test's own."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.toml").write_text(TINY)
    return tmp_path / "tiny.toml"


@pytest.fixture
def train_tiny(tiny, store_path):
    def run(*overrides, out=None, data=store_path):
        return train(tiny, data, out, overrides, "cpu")

    return run
