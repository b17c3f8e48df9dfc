import cv2
import numpy as np
import pytest
import torch
from torch import nn

from gaitembed.models import build, load, registry
from gaitembed.models.attention import SpatialAttention
from gaitembed.models.config import Branch, ModelConfig
from gaitembed.models.saliency import attention_maps

IMAGES = list(np.random.default_rng(0).integers(0, 256, (35, 64, 44), np.uint8))


def new_model(backbone, mirror=False, **options):
    return build(ModelConfig((Branch(backbone, {"width": 4, **options}),), mirror=mirror)).eval()


class Coarse(nn.Module):
    def __init__(self, height, size):
        super().__init__()
        self.shrink, self.look = nn.AdaptiveAvgPool2d(size), SpatialAttention(1, size[0])

    def forward(self, energy):
        return self.look(self.shrink(energy)).flatten(1)


@pytest.mark.parametrize("size", [(8, 6), (16, 11), (64, 44)])
def test_a_map_of_any_size_is_stretched_over_its_image(size, monkeypatch):
    monkeypatch.setitem(registry._BACKBONES, "coarse", registry._network(Coarse, "energy"))
    model = build(ModelConfig((Branch("3d_cnn", {"width": 4}), Branch("coarse", {"size": size})))).eval()
    weights = model.networks[1](torch.tensor(np.stack(IMAGES))[:, None] / 255).detach().numpy()
    expected = [cv2.resize(each.reshape(size), (44, 64)) for each in weights]
    np.testing.assert_allclose(attention_maps(model, IMAGES), expected, atol=1e-5)
    assert not model.networks[1].look._forward_hooks


def test_a_mirroring_model_gives_a_mirror_image_the_mirrored_map():
    maps = attention_maps(new_model("gei_cnn", mirror=True), [IMAGES[0], IMAGES[0][:, ::-1]])
    assert np.ptp(maps) > 1e-4
    np.testing.assert_allclose(maps[0], maps[1, :, ::-1], atol=1e-6)


def test_only_a_gei_network_with_attention_has_maps():
    for model in (load("gei"), new_model("3d_cnn"), new_model("gei_cnn", attention=False)):
        assert attention_maps(model, IMAGES) is None
