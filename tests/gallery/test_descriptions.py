import json

import numpy as np
import pytest
from click.testing import CliRunner

from gaitembed import GaitError
from gaitembed.cli import main


def at(distance, axis):
    """A unit vector this far from `PROBE`."""
    vector, cosine = np.zeros(44, np.float32), 1 - distance**2 / 2
    vector[[0, axis]] = cosine, (1 - cosine**2) ** 0.5
    return vector


PROBE = at(0, 1)


def enrol(gallery, **people):
    """Each is a distance from `PROBE`, and their descriptions."""
    gallery.add(
        {
            "embeddings": [at(distance, axis) for axis, (distance, _) in enumerate(people.values(), 1)],
            "subject": list(people),
            "extra": [json.dumps(columns) for _, columns in people.values()],
        }
    )


def order(gallery, **describe):
    return "".join(match.subject for match in gallery.search(PROBE, describe=describe)[0].matches)


def test_each_description_that_differs_counts_as_a_tenth_further(calibrated):
    enrol(
        calibrated,
        a=(0.80, {"sex": "male", "build": "slim"}),
        b=(0.85, {"sex": "Female", "build": "slim"}),
        c=(0.90, {"sex": ""}),
        d=(0.95, {"sex": "female", "build": "stout"}),
        e=(1.00, {"sex": "female", "build": "stout"}),
    )
    assert order(calibrated) == "abcde"
    assert order(calibrated, sex="female") == "bacde"  # a counts as 0.88
    assert order(calibrated, sex="female", build="stout") == "cbdae"  # b as 0.935, and a as 0.968
    assert calibrated.search(PROBE, 1, describe={"sex": "female"})[0].matches[0].distance == pytest.approx(
        0.85
    )


def test_one_wrong_description_makes_a_name_harder_and_excludes_nobody(calibrated):
    enrol(calibrated, a=(0.6, {"sex": "male", "age": "old"}), b=(1.2, {"sex": "female", "age": "young"}))
    plain, one, two = (
        calibrated.search(PROBE, describe=said)[0]
        for said in ({}, {"sex": "female"}, {"sex": "female", "age": "young"})
    )
    assert (plain.identity, one.identity, two.identity) == ("a", "a", None)
    assert (one.threshold, two.threshold) == pytest.approx((plain.threshold / 1.1, plain.threshold / 1.21))
    assert "description differs from that of a" in two.reason
    assert calibrated.verify("a", PROBE, describe={"sex": "female"})[0].threshold == one.threshold


def test_a_description_that_fits_one_person_alone_gives_a_stranger_no_better_chance(calibrated):
    enrol(
        calibrated,
        **{name: (0.7 + number / 20, dict.fromkeys("xyz", name)) for number, name in enumerate("abcdef")},
    )
    plain = calibrated.search(PROBE)[0].false_match_chance
    for name in "abcdef":
        (result,) = calibrated.search(PROBE, describe=dict.fromkeys("xyz", name))
        assert result.false_match_chance >= plain > 0.05


def test_mistakes_are_explained(calibrated, capsys):
    enrol(calibrated, a=(0.5, {"sex": "male"}))
    for describe, message in [
        ({"age": "old"}, "described by 'age'.* It has sex.*new gallery"),
        ({"sex": None}, "do not give the walker's sex"),
        ({"sex": 1}, "dict of text"),
        (["sex"], "dict of text"),
    ]:
        with pytest.raises(GaitError, match=message):
            calibrated.search(PROBE, describe=describe)
    calibrated.search(PROBE, describe={"sex": "m"})
    assert "Nobody enrolled has the sex m. They have male." in capsys.readouterr().err


def test_the_command_takes_a_value_or_each_querys_own(tmp_path, calibrated):
    enrol(calibrated, a=(0.80, {"sex": "male"}), b=(0.85, {"sex": "female"}))
    extra = [json.dumps({"sex": sex}) for sex in ("female", "male", "")]
    np.savez(tmp_path / "q.npz", embeddings=[PROBE] * 3, extra=extra, model=calibrated.model.identity)

    def firsts(describe):
        arguments = [
            "search",
            str(calibrated.path),
            str(tmp_path / "q.npz"),
            "--json",
            "--describe",
            describe,
        ]
        lines = CliRunner().invoke(main, arguments).stdout.splitlines()
        return "".join(json.loads(line)["matches"][0]["subject"] for line in lines)

    assert (firsts("sex"), firsts("sex=female")) == ("baa", "bbb")
