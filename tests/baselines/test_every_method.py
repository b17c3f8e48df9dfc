import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from baselines.figures import clip, crowd, walker

import gaitembed
from gaitembed import GaitError
from gaitembed.baselines import METHODS, ScoringMethod
from gaitembed.baselines.method import euclidean, unit
from gaitembed.data.store import write_store
from gaitembed.training.recipe import read_recipe
from gaitembed.walks.preprocessing import Preprocessing

pytestmark = pytest.mark.filterwarnings("error", "ignore:Setting the shape:DeprecationWarning:hmmlearn.utils")
crowd = cache(crowd)
LEARNERS = [name for name, method in METHODS.items() if method.learns]


def ready(name, height=64):
    method = METHODS[name]()
    if method.learns:
        method.fit(iter(crowd(height)))
    return method


def distances(method, probes, gallery, view="090"):
    first, second = ([method.describe(each) for each in side] for side in (probes, gallery))
    if isinstance(method, ScoringMethod):
        return method.distances(first, second, "090", view)
    return euclidean(unit(np.array(first)), unit(np.array(second)))


@pytest.mark.parametrize("height", [64, 128])
@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if not method.extras])
def test_it_tells_people_apart_and_survives_broken_walks(name, height, caplog):
    method, people = ready(name, height), crowd(height)
    if name != "thigh":  # the drawn thighs are all pure cosines, whose signature is zero
        assert distances(method, people[::4], people[1::4]).argmin(1).tolist() == [0, 1, 2, 3]

    broken = walker(length=14, height=height)
    broken[2], broken[3], broken[4, height // 2 :], broken[5, 10:20], broken[6, 1:] = 0, 255, 0, 0, 0
    broken[7], broken[8] = np.random.default_rng(0).integers(0, 256, broken.shape[1:]), 0
    broken[8, 9, 9] = 255
    odd = [
        clip(frames) for frames in (broken, broken[:1], broken[2:3].repeat(12, 0), broken[:1].repeat(30, 0))
    ]
    found = distances(method, odd, odd[:3], "030")
    assert found.shape == (4, 3)
    assert np.isfinite(found).all()
    assert found.min() >= 0
    assert not caplog.records


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name]().needs_frames])
def test_an_energy_image_is_refused_where_frames_are_needed(name):
    method, alone = METHODS[name](), replace(crowd()[0], frames=None)
    with pytest.raises(GaitError, match="is an energy image"):
        method.fit([alone]) if method.learns else method.describe(alone)


@pytest.mark.parametrize("name", LEARNERS)
def test_its_recipe_fits_it_and_the_file_restores_it(name, tmp_path):
    store = write_store(crowd(), tmp_path / "store", Preprocessing(), "simulated")
    assert [*read_recipe(f"baselines/{name}").settings.model.networks] == [name]
    run = gaitembed.train(
        f"baselines/{name}",
        store.path,
        tmp_path / "run",
        ["data.protocol=all", "preprocessing.alignment=robust"],
    )
    restored = gaitembed.load(run.model).method
    expected = distances(ready(name), crowd()[:8:4], crowd()[2::4], "030")
    assert distances(restored, crowd()[:8:4], crowd()[2::4], "030") == pytest.approx(expected, abs=1e-3)


def test_the_templates_need_no_extra_and_the_rest_say_which(monkeypatch):
    for module in ("sklearn.utils.extmath", "sklearn.mixture", "scipy.linalg", "hmmlearn.hmm"):
        monkeypatch.setitem(sys.modules, module, None)
    for name in ("geni", "gfi", "cgi"):
        assert METHODS[name]().describe(crowd()[0]).any()
    with pytest.raises(GaitError, match="`baselines` extra"):
        ready("lda")


@pytest.mark.parametrize(
    "options", [{"components": 0}, {"components": 2.5}, {"shrinkage": "x"}, {"template": "x"}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(GaitError, match=next(iter(options))):
        METHODS["lda"](**options)
