import json

import numpy as np
import pytest
from click.testing import CliRunner

from gaitembed import GaitError, load
from gaitembed.baselines.method import euclidean, unit
from gaitembed.cli import main
from gaitembed.gallery import audit
from gaitembed.simulation import Population


def vectors(count, seed, dimensions=44):
    """They spread over the first `dimensions` of the model's 44."""
    points = np.random.default_rng(seed).normal(size=(count, dimensions))
    return unit(np.pad(points, ((0, 0), (0, 44 - dimensions)))).astype(np.float32)


def test_distances_to_more_probes_than_dimensions_give_the_template_itself():
    probes, targets = vectors(60, 0).astype(float), vectors(5, 1).astype(float)
    among, scores = euclidean(probes, probes), euclidean(targets, probes)
    np.testing.assert_allclose(audit.rebuilt(probes, among, scores, 0), targets, atol=1e-4)
    errors = [
        np.linalg.norm(audit.rebuilt(probes, among, (scores / step).round() * step, step) - targets)
        for step in (0.002, 0.02, 0.2)
    ]
    assert errors[0] < errors[1] / 3 < errors[2] / 9


@pytest.mark.parametrize("people", [1, 12, 250])
def test_templates_are_rebuilt_only_as_far_as_the_probes_span_them(calibrated, index_kind, people):
    calibrated.add({"embeddings": vectors(people, 1), "subject": np.arange(people)})
    before = calibrated.path.read_bytes()
    spanning, narrow = calibrated.audit(vectors(80, 0)), calibrated.audit(vectors(80, 0, dimensions=3))
    assert list(spanning.accepted) == ["exact", "1000", "100", "10"]
    assert [spanning.accepted[levels] for levels in ("exact", "1000", "100")] == [100] * 3
    assert (spanning.people, spanning.probes, spanning.reason) == (min(people, 200), 80, None)
    assert narrow.accepted["exact"] <= 1
    assert list(calibrated.path.parent.iterdir()) == [calibrated.path]
    assert calibrated.path.read_bytes() == before


def test_names_alone_give_away_only_those_whom_a_probe_resembles(calibrated):
    enrolled = vectors(10, 1)
    calibrated.add({"embeddings": enrolled, "subject": np.arange(10)})
    assert calibrated.audit(np.concatenate([vectors(50, 0), enrolled[:3]])).accepted_from_names == 30


def test_an_empty_gallery_is_refused(calibrated, crowd):
    calibrated.add(crowd.walks("a"), "a")
    calibrated.remove("a")
    with pytest.raises(GaitError, match="gallery is empty"):
        calibrated.audit()


def test_a_model_that_reads_joints_needs_probes_of_ones_own():
    with pytest.raises(GaitError, match="reads joints, which simulated walks lack"):
        audit.simulated_probes(load("rectified"), gei_only=False)


def test_the_command_needs_only_the_gallery_and_says_if_that_names_nobody(tmp_path, people, monkeypatch):
    monkeypatch.setattr(audit, "_POPULATION", Population(people=2, walks=2, frames=10))
    path = str(tmp_path / "g")
    CliRunner().invoke(
        main, ["index", str(people / "001/view090-01"), "--subject=a", "--model=gei", "--out", path]
    )
    found = json.loads(CliRunner().invoke(main, ["audit", path, "--json"]).stdout)
    assert (found["accepted"], found["probes"]) == ({"exact": 0, "1000": 0, "100": 0, "10": 0}, 4)
    assert found["reason"] in CliRunner().invoke(main, ["audit", path]).stdout
