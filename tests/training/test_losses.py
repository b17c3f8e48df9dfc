from itertools import permutations

import pytest
import torch
from pytorch_metric_learning import losses, miners
from torch.nn.functional import normalize

from gaitembed import GaitError, register_loss
from gaitembed.training.losses import Objective, Output
from gaitembed.training.settings import LossSettings
from gaitembed.training.strict import parse

LABELS = torch.tensor([7, 2, 5, 0]).repeat_interleave(3)
VECTORS = normalize(torch.randn(12, 6, generator=torch.Generator().manual_seed(0)))


def objective(branches=1, **tables):
    return Objective(parse(dict[str, LossSettings], tables, "losses"), [Output((6,))] * branches, 9, 4, 3)


def test_contrastive_and_triplet_match_their_formulas():
    def distance(a, b):
        return float((VECTORS[a] - VECTORS[b]).norm())

    def mean_of_positive(values):
        positive = [value for value in values if value > 0]
        return sum(positive) / len(positive)

    pairs = list(permutations(range(12), 2))
    pulls = mean_of_positive(distance(a, b) - 0.3 for a, b in pairs if a // 3 == b // 3)
    pushes = mean_of_positive(1.1 - distance(a, b) for a, b in pairs if a // 3 != b // 3)
    triplets = [(a, p, n) for a, p, n in permutations(range(12), 3) if a // 3 == p // 3 != n // 3]
    triplet = mean_of_positive(distance(a, p) - distance(a, n) + 0.2 for a, p, n in triplets)
    both = objective(
        ContrastiveLoss={"weight": 0.5, "pos_margin": 0.3, "neg_margin": 1.1},
        TripletMarginLoss={"margin": 0.2},
    )
    assert both([VECTORS], LABELS).tolist() == pytest.approx([0.5 * (pulls + pushes), triplet], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SupConLoss", {"temperature": 0.08}),
        ("NTXentLoss", {}),
        ("MultiSimilarityLoss", {}),
        ("CircleLoss", {}),
    ],
)
def test_each_branch_gets_the_library_loss(name, options):
    loss, other = getattr(losses, name)(**options), VECTORS.roll(1, 0)
    value = objective(2, **{name: options})([VECTORS, other], LABELS)
    assert torch.allclose(value, loss(VECTORS, LABELS) + loss(other, LABELS))


def test_a_miner_picks_the_tuples():
    mined = objective(TripletMarginLoss={"miner": {"name": "BatchHardMiner"}})([VECTORS], LABELS)
    assert torch.allclose(
        mined, losses.TripletMarginLoss()(VECTORS, LABELS, miners.BatchHardMiner()(VECTORS, LABELS))
    )


def test_a_classifier_is_sized_for_the_people_and_each_branch():
    assert [weights.shape for weights in objective(2, ArcFaceLoss={}).parameters()] == [(6, 9), (6, 9)]


def test_losses_stay_in_float32_under_autocast():
    loss = objective(SupConLoss={})
    with torch.autocast("cpu", torch.bfloat16):
        value = loss([VECTORS], LABELS)
    assert torch.equal(value, loss([VECTORS], LABELS))


def test_a_nan_vector_is_not_hidden():
    broken = VECTORS.clone()
    broken[0] = torch.nan
    assert objective(TripletMarginLoss={})([broken], LABELS).isnan().all()


def test_a_users_loss_gets_its_options():
    @register_loss("FirstValue")
    class FirstValue(torch.nn.Module):
        def __init__(self, num_classes, offset=0.0):
            super().__init__()
            self.offset = offset + num_classes

        def forward(self, vectors, labels):
            return vectors[0, 0] + self.offset

    assert torch.allclose(
        objective(FirstValue={"weight": 2, "offset": 1})([VECTORS], LABELS), 2 * (VECTORS[0, 0] + 10)
    )


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"SupconLoss": {}}, "nearest valid one is SupConLoss"),
        ({"SupConLoss": {"temprature": 1}}, "losses.SupConLoss.temperature"),
        ({"SupConLoss": {"wieght": 1}}, "losses.SupConLoss.weight"),
        ({"SupConLoss": {"temperature": "low"}}, "must be a number"),
        ({"SupConLoss": {"miner": {"name": "BatchHard"}}}, "BatchHardMiner"),
        ({"SoftTripleLoss": {"distance": "far"}}, "does not work with these options"),
        ({}, "removes every loss"),
    ],
)
def test_mistakes_are_named(tables, message):
    with pytest.raises(GaitError, match=message):
        objective(**tables)
