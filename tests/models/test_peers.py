"""The published networks, against their published sizes and plain versions of their layers."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d, conv3d, local_response_norm

from gaitembed.models import build, from_bytes, to_bytes
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.models.peers import DeepGaitV2, GaitBase, GaitSet, GEINet, SlicePair, pair_network
from gaitembed.models.peers.layers import ResponseNorm
from gaitembed.models.peers.pairs import EarlyPair
from gaitembed.walks.table import Clip, Walk


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


class SquarePair(EarlyPair):
    aspect = 1


def noise(lengths):
    random = np.random.default_rng(0)
    return [Clip.from_frames(Walk(""), random.integers(0, 256, (n, 64, 44), np.uint8)) for n in lengths]


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_published_parameter_counts():
    with torch.device("meta"):
        assert parameters(GaitBase(64).trunk) == 4_896_960
        assert parameters(GaitBase(64)) == 4_896_960 + 2_097_152
        assert parameters(DeepGaitV2(64).trunk) == 5_930_944
        assert parameters(DeepGaitV2(64, depth=4).trunk) == 11_098_816
        assert parameters(GaitSet(64)) // 10_000 == 259
        assert round(parameters(GaitSet(64, width=64)), -4) == 6_310_000
        assert parameters(GEINet(128)) // 100_000 == 232
        assert parameters(SquarePair(126)) == 1_080_690
        assert pair_network(128, "middle", stride=5)(torch.zeros(3, 1, 128, 88)).shape == (3, 2, 3_840)


def test_response_norm_is_torchs():
    features = 100 * torch.rand(2, 18, 5, 4)
    torch.testing.assert_close(ResponseNorm(18)(features), local_response_norm(features, 5, 1e-4, 0.75, 2))


@pytest.mark.parametrize("height", [64, 128])
def test_gaitbase_pools_frames_then_strips(height):
    network, frames = GaitBase(height, width=2).eval(), torch.rand(2, 3, height, height * 11 // 16)
    for walk, parts in zip(frames, network(frames), strict=True):
        strips = network.trunk(walk[:, None]).amax(0).chunk(16, 1)
        expected = [
            (strip.mean((1, 2)) + strip.amax((1, 2))) @ weights
            for strip, weights in zip(strips, network.project, strict=True)
        ]
        torch.testing.assert_close(parts, torch.stack(expected))


def test_gaitbase_averages_its_parts_distances():
    model, clips = build(ModelConfig((Branch("gaitbase", {"width": 2}),))).eval(), noise([4, 7, 4])
    parts = torch.cat([model.networks[0](torch.from_numpy(clip.frames)[None] / 255) for clip in clips])
    _, vectors = model.describe(clips)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    expected = (parts[:1] - parts[1:]).norm(dim=2).mean(1)
    np.testing.assert_allclose(model.distance(vectors[:1], vectors[1:])[0], expected, rtol=1e-3)


def test_a_pseudo_3d_block_convolves_each_walk_over_time():
    block, features = DeepGaitV2(64, width=2).eval().trunk[3], torch.rand(2 * 5, 2, 8, 6)
    spatial = block.first(features).relu().unflatten(0, (2, 5)).transpose(1, 2)
    temporal = conv3d(spatial, block.temporal[0].weight[..., None], padding=(1, 0, 0))
    both = (
        (spatial + block.temporal[1](temporal.flatten(3)).view_as(temporal))
        .relu()
        .transpose(1, 2)
        .flatten(0, 1)
    )
    shortcut = block.shortcut[1](conv2d(features, block.shortcut[0].weight, stride=2))
    torch.testing.assert_close(block(features, 2), (block.second(both) + shortcut).relu())


def test_stored_halves_add_up_to_a_filter_over_the_pair():
    network, images = pair_network(64, "middle").eval(), torch.rand(2, 1, 64, 44)
    first, second = network.halves
    nn.init.normal_(second.weight, std=0.02)
    pair = network.shared(network.centre(images)).flatten(0, 1)[None]
    logits = network.classify(
        conv2d(pair, torch.cat([first.weight, second.weight], 1), first.bias).flatten(1)
    )
    probe, mate = network(images).split(1)
    expected = -logits.log_softmax(1)[0, 1].item()
    assert network.distances([probe], [mate]).item() == pytest.approx(expected, abs=1e-4)


def test_the_3d_pair_network_convolves_over_time_and_averages_slices():
    network, frames = SlicePair(64).eval(), torch.rand(22, 64, 44)
    features = frames[None, None, :9]
    for stage in network.shared[1::2]:
        kernel = stage[0].weight.unflatten(1, (3, -1)).transpose(1, 2)
        steps = conv3d(features, kernel, stage[0].bias, stride=(3, 1, 1))[0].transpose(0, 1)
        features = nn.Sequential(*stage[1:])(steps).transpose(0, 1)[None]
    torch.testing.assert_close(network.shared(frames[None, :9]), features[:, :, 0], atol=1e-4, rtol=1e-4)

    probe, mate = network(frames[None, 2:11]), network(torch.stack([frames[:9], frames[9:18], frames[13:]]))
    expected = -network.compare(probe, mate).mean(0).log_softmax(0)[1].item()
    actual = network.distances([probe], [probe, network(network.slices(frames))])[0, 1]
    assert actual.item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("branch", "template"),
    [
        (Branch("geinet"), "gei"),
        (Branch("deepgaitv2", {"width": 2}), "gei"),
        (Branch("pair"), "gei+cgi"),
        (Branch("pair", {"meet": "top", "stride": 5}), "gei"),
        (Branch("pair_3d"), "gei"),
    ],
)
def test_distances_survive_the_file_and_depend_on_no_other_walk(branch, template):
    clips = noise([5, 12, 20])
    model = build(ModelConfig((branch,), template=template))
    _, features = model.describe(clips)
    together = model.distance(features[:2], features[1:], "", "")
    opened = from_bytes(to_bytes(model), "peer", "cpu")
    alone = opened.distance(*(opened.describe([clip]).features for clip in clips[::2]), "", "")
    assert alone[0, 0] == pytest.approx(together[0, 1], rel=1e-3)
    assert len(np.unique(together)) == 4


def test_walks_of_one_length_share_a_batch_and_keep_their_order():
    model, clips, batches = build(ModelConfig((Branch("deepgaitv2", {"width": 2}),))), noise([4, 7, 4, 4]), []
    alone = np.concatenate([model.embed([clip]) for clip in clips])
    model.networks[0].register_forward_pre_hook(lambda _, inputs: batches.append(inputs[0].shape[:2]))
    np.testing.assert_allclose(model.embed(clips), alone, atol=1e-5)
    assert batches == [(3, 4), (1, 7)]


def test_opengaits_networks_start_by_xaviers_rule():
    convolution, norm = GaitBase(64, width=16).trunk[-1].second
    assert convolution.weight.std() == pytest.approx((2 / (2 * 128 * 9)) ** 0.5, rel=0.02)
    assert (norm.weight.mean(), norm.weight.std()) == pytest.approx((1, 0.02), abs=0.005)
