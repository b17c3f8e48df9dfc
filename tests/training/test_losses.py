import sys
from itertools import permutations, product
from statistics import fmean

import pytest
import torch
from pytorch_metric_learning import losses, miners
from torch.nn.functional import cross_entropy, normalize

from gaitembed import GaitError, load, register_loss, train
from gaitembed.models.peers import pair_network
from gaitembed.training.losses import Objective, Output
from gaitembed.training.recipe import SHIPPED, read_recipe, settings_of
from gaitembed.training.setup_model import starting_model

LABELS = torch.tensor([7, 2, 5, 0]).repeat_interleave(3)
VECTORS = normalize(torch.randn(12, 6, generator=torch.Generator().manual_seed(0)))
VECTOR = Output((6,))


def objective(branches=1, output=VECTOR, **tables):
    return Objective(settings_of({"losses": tables}).losses, [output] * branches, 9, 4, 3)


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


def test_a_backbones_parts_each_get_the_loss_and_a_classifier_of_their_own():
    parts, loss = VECTORS.view(12, 2, 3), losses.SupConLoss()
    value = objective(output=Output((2, 3)), SupConLoss={})([parts], LABELS)
    assert torch.allclose(value, (loss(parts[:, 0], LABELS) + loss(parts[:, 1], LABELS)) / 2)
    classifiers = objective(output=Output((2, 3)), ArcFaceLoss={}).parameters()
    assert [weights.shape for weights in classifiers] == [(9, 3), (9, 3)]


def test_a_miner_picks_the_tuples():
    mined = objective(TripletMarginLoss={"miner": {"name": "BatchHardMiner"}})([VECTORS], LABELS)
    assert torch.allclose(
        mined, losses.TripletMarginLoss()(VECTORS, LABELS, miners.BatchHardMiner()(VECTORS, LABELS))
    )


def test_a_classifier_is_sized_for_the_people_and_each_branch():
    assert [weights.shape for weights in objective(2, ArcFaceLoss={}).parameters()] == [(9, 6), (9, 6)]


def test_losses_stay_in_float32_under_autocast():
    loss = objective(SupConLoss={})
    with torch.autocast("cpu", torch.bfloat16):
        value = loss([VECTORS], LABELS)
    assert torch.equal(value, loss([VECTORS], LABELS))


def test_a_nan_vector_is_not_hidden():
    broken = VECTORS.clone()
    broken[0] = torch.nan
    assert objective(TripletMarginLoss={})([broken], LABELS).isnan().all()


@pytest.mark.parametrize("name", ["ContrastiveLoss", "TripletMarginLoss"])
def test_the_default_losses_never_make_the_host_wait(name):
    """The meta device holds no values, so whatever reads one on the host fails there."""
    (term,) = objective(**{name: {}}).terms
    assert term(VECTORS.to("meta"), LABELS.to("meta")).is_meta


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_users_loss_may_name_types_that_it_does_not_import():
    @register_loss("Annotated")
    class Annotated(torch.nn.Module):
        def __init__(self, scale: Unimported = 1.0):  # noqa: F821
            super().__init__()

        def forward(self, vectors, labels):
            return vectors.sum()

    assert objective(Annotated={"scale": 2})([VECTORS], LABELS).isfinite().all()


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
        ({"ArcFaceLoss": {"num_weights": 3}}, "unknown key losses.ArcFaceLoss.num_weights"),
        ({"ArcFaceLoss": {"weight_reg_weight": "low"}}, "must be a number"),
        ({"ArcFaceLoss": {"margin": 28.6}}, "in radians.*For 28.6 degrees, write 0.4992"),
        ({"SubCenterArcFaceLoss": {"margin": 1}}, "in radians"),
        ({"CircleLoss": {"m": 0.4}}, "losses.CircleLoss.m is now called margin"),
        ({"CircleLoss": {"miner": {"name": "AngularMiner", "angle": 20}}}, "miner.angle is now called alpha"),
        ({}, "removes every loss"),
    ],
)
def test_mistakes_are_named(tables, message):
    with pytest.raises(GaitError, match=message):
        objective(**tables)


def peer_loss(name, features, network=None, **options):
    built = objective(output=Output(features.shape[1:], network), **{name: options})
    return built, built([features], LABELS).item()


def test_the_part_triplet_loss_matches_its_formula():
    features, means = 2 * VECTORS.view(12, 2, 3), []
    for part in features.unbind(1):
        triplets = [(a, p, n) for a, p, n in product(range(12), repeat=3) if a // 3 == p // 3 != n // 3]
        values = [part[a].dist(part[p]) - part[a].dist(part[n]) + 0.7 for a, p, n in triplets]
        means.append(fmean(value for value in values if value > 0))
    assert peer_loss("PartTripletLoss", features, margin=0.7)[1] == pytest.approx(fmean(means), rel=1e-5)


def test_the_siamese_loss_matches_its_formula():
    pairs = [(a // 3 == b // 3, 2 * VECTORS[a].dist(VECTORS[b])) for a, b in permutations(range(12), 2)]
    pull = fmean(distance**2 for same, distance in pairs if same)
    push = fmean(max(3 - distance, 0) ** 2 for same, distance in pairs if not same)
    assert peer_loss("SiameseLoss", 2 * VECTORS)[1] == pytest.approx((pull + push) / 2, rel=1e-5)


def test_the_part_softmax_is_a_cosine_classifier_for_each_part():
    features = VECTORS.view(12, 2, 3)
    built, value = peer_loss("PartSoftmaxLoss", features)
    normed = (features - features.mean(0)) / features.std(0, correction=0)
    each = [
        cross_entropy(16 * normalize(part) @ normalize(centres, dim=0), LABELS, label_smoothing=0.1).item()
        for part, centres in zip(normed.unbind(1), built.terms[0].loss.centres, strict=True)
    ]
    assert value == pytest.approx(fmean(each), rel=1e-3)


def test_pairs_are_balanced_and_the_head_stays_the_models(monkeypatch):
    network, seen = pair_network(64, "middle", stride=5), []

    def compare(probes, gallery):
        seen[:] = zip(probes.long().flatten().tolist(), gallery.long().flatten().tolist(), strict=True)
        same = probes // 3 == gallery // 3
        return 20.0 * torch.cat([~same, same], 1)

    monkeypatch.setattr(network, "compare", compare)
    built, value = peer_loss("PairLoss", torch.arange(12.0)[:, None], network, partners=5)
    assert (len(seen), sum(a // 3 == b // 3 and a != b for a, b in seen)) == (120, 60)
    assert value == pytest.approx(0, abs=1e-6)
    assert not built.state_dict()
    with pytest.raises(GaitError, match="PairLoss alone"):
        peer_loss("TripletMarginLoss", VECTORS, network)


@pytest.mark.parametrize("recipe", ["peers/takemura_3in", "peers/deepgaitv2", "pairs/lb", "pairs/3d"])
def test_a_peer_trains_every_weight_in_the_one_loop(recipe, store_path):
    small = ["preprocessing.height=64", "preprocessing.alignment=robust", "batch.people=2", "batch.walks=2"]
    small += ["train.steps=2", "train.weight_decay=0", "data.protocol=all"]
    if "deepgait" in recipe:
        small += ["model.networks.deepgaitv2.width=2", "model.window=8"]
    trained = load(train(recipe, store_path, overrides=small, device="cpu").model, "cpu")
    fresh = starting_model(read_recipe(recipe, small), []).state_dict()
    assert [name for name, weights in trained.named_parameters() if weights.equal(fresh[name])] == []


@pytest.mark.parametrize(
    "recipe",
    sorted({*SHIPPED.glob("peers/*"), *SHIPPED.glob("pairs/*")} - {SHIPPED / "peers/gaitnet.toml"}),
    ids=lambda p: p.stem,
)
def test_every_peers_recipe_builds_its_own_network(recipe):
    with torch.device("meta"):
        assert not starting_model(read_recipe(recipe), []).euclidean
