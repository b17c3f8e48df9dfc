"""Which models are averaged as seeds, and which get a row each."""

import pytest

from gaitembed.evaluation import Protocol
from gaitembed.evaluation.methods import Entrant, by_method, method_of
from gaitembed.models import build
from gaitembed.models.config import Branch, ModelConfig, People


def config(shares=(1, 1), seed=0, stated=(), start="a.toml", parents=None, people=(), networks=()):
    recipe = {"train": {"seed": seed}, "model": {"start_from": [start], "weights": list(stated)}}
    recipe["model"]["networks"] = dict.fromkeys(networks)
    if parents:
        recipe["parents"] = [method_of(parent) for parent in parents]
    branches = tuple(Branch("gei_cnn", {"width": 2}, share) for share in shares)
    return ModelConfig(branches, recipe=recipe, trained_on=tuple(People("folders", (p,)) for p in people))


SEEDS, OTHER_START = [config(seed=0), config(seed=1)], config(start="b.toml")


@pytest.mark.parametrize(
    ("one", "other", "rows"),
    [
        (*SEEDS, 1),
        (config(people="a"), config(people="b"), 1),
        (config(parents=SEEDS[:1]), config((3, 1), start="seed1", parents=SEEDS[1:]), 1),
        (config(networks="ab"), config((3, 1), seed=1, networks="ab"), 1),
        (config(), config((3, 1), seed=1), 2),
        (config(stated=(1, 1), parents=SEEDS), config((3, 1), stated=(3, 1), parents=SEEDS), 2),
        (config(parents=SEEDS[:1]), config(parents=[OTHER_START]), 2),
        (config(seed=1), OTHER_START, 2),
        (config(), config(), 2),
    ],
    ids=[
        "seeds",
        "other people",
        "seeds of a fusion, whose weights validation chose",
        "the same, trained in one run",
        "other weights",
        "other stated weights",
        "other parts",
        "another start",
        "parameters that differ for no recorded reason",
    ],
)
def test_only_seeds_and_folds_share_a_row(one, other, rows):
    assert len(by_method([Entrant(build(each), Protocol("general")) for each in (one, other)])) == rows
