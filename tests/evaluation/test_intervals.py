"""Confidence intervals, against worked values and against how often they hold the truth."""

from dataclasses import replace

import numpy as np
import pytest

from gaitembed.evaluation import Protocol, score
from gaitembed.evaluation.folds import differences, folds_to_dict
from gaitembed.evaluation.intervals import interval, paired_interval
from gaitembed.walks.table import Walk

PROTOCOL = Protocol("test", gallery=("g",), probes={"": ("p",)})


def with_hits(hits, name=None):
    """An evaluation in which `hits[person][probe]` says whether that probe is nearest to its own person."""
    people = len(hits)
    walks = [Walk("", str(person), "", "g") for person in range(people)]
    places = list(range(people))
    for person, own in enumerate(hits):
        walks += [Walk("", str(person), "", "p")] * len(own)
        places += [(person if hit else (person + 1) % people) + 0.3 for hit in own]
    return replace(score(walks, np.array(places)[:, None], PROTOCOL), name=name)


def interval_of(hits):
    return with_hits(hits).to_dict()["intervals"]["rank1"]


@pytest.mark.parametrize(("people", "quantile"), [(2, 12.706), (5, 2.776), (31, 2.042), (5001, 1.960)])
def test_a_paired_interval_is_students(people, quantile):
    gains = np.random.default_rng(0).normal(size=people) * people**0.5
    influences = dict(enumerate((gains - gains.mean()) / people))
    reach = quantile * gains.std(ddof=1) / people**0.5
    assert paired_interval(1, influences) == pytest.approx((1 - reach, 1 + reach), abs=0.01)


def test_one_probe_for_each_of_many_people_gives_wilsons_interval():
    assert interval_of([[person < 240] for person in range(300)]) == pytest.approx((75.11, 84.13), abs=0.05)


def test_more_probes_of_the_same_people_add_no_certainty_if_they_fail_together():
    hits = [[person < 7] for person in range(10)]
    assert interval_of([own * 20 for own in hits]) == interval_of(hits)


def test_a_perfect_score_on_few_people_is_not_certain_and_one_person_has_no_interval():
    assert interval_of([[True] * 3] * 10) == pytest.approx((100 * 10 / (10 + 2.262**2), 100), abs=0.01)
    assert interval(100, {"ann": 0}) is None


def test_the_intervals_hold_the_truth_about_as_often_as_they_say():
    random, held, paired = np.random.default_rng(0), [], []
    for _ in range(200):
        ease = random.beta(1.4, 0.6, (15, 1))  # the mean is 0.7, and people differ widely
        first, second = (with_hits(random.random((15, 6)) < ease * skill, str(skill)) for skill in (1, 0.8))
        low, high = first.to_dict()["intervals"]["rank1"]
        held.append(low <= 70 <= high)
        low, high = differences([[first], [second]])[0]["rank1"]["interval"]
        paired.append(low <= -14 <= high)
    assert 0.91 <= np.mean(held) <= 0.99
    assert 0.91 <= np.mean(paired) <= 0.99


def test_pairing_finds_a_steady_gain_that_the_two_intervals_hide():
    worse, better = (
        with_hits([[n < p + gain * (1 + p % 2) for n in range(12)] for p in range(10)]) for gain in (0, 1)
    )
    assert worse.to_dict()["intervals"]["rank1"][1] > better.cross_view_rank1
    assert differences([[worse], [better]])[0]["rank1"] == {"difference": 12.5, "interval": (9.36, 15.64)}


@pytest.mark.parametrize(("people", "reach"), [(5, 45.07), (300, 0.99)])
def test_methods_that_agree_on_a_few_people_are_not_shown_to_be_equal(people, reach):
    """With no disagreement in n people, up to 3 in n others might disagree."""
    perfect = [with_hits([[True]] * people)]
    assert differences([perfect, perfect])[0]["rank1"]["interval"] == (-reach, reach)


def test_seeds_on_the_same_people_do_not_count_as_more_people():
    run = with_hits([[person < 7] for person in range(10)])
    assert folds_to_dict([run] * 4)["intervals"] == run.to_dict()["intervals"]
