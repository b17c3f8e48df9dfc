"""Where a model's GEI network looks in an energy image."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gaitembed.hardware import full_precision
from gaitembed.models.attention import SpatialAttention
from gaitembed.models.matcher import Matcher
from gaitembed.models.networks import NetworkMatcher

_IMAGES_AT_ONCE = 32


def attention_maps(model: Matcher, geis: Sequence[np.ndarray]) -> np.ndarray | None:
    """The weight that the model gives each pixel of each GEI.

    Of several attention layers the last is taken, which steers the pooling.

    Args:
        model: Any model.
        geis: Gait energy images, each (height, width) uint8.

    Returns:
        (images, height, width) in 0..1, or None if the model has no GEI network with attention.

    Example:
        >>> (weights,) = attention_maps(gaitembed.load("runs/casiaa"), [gei])
    """
    if not isinstance(model, NetworkMatcher) or model.config.template != "gei":
        return None
    private = model.frozen()  # the hook must not see other threads' images
    layers = [
        (network, layer)
        for network, takes in zip(private.networks, private.takes, strict=True)
        for layer in network.modules()
        if takes == "energy" and isinstance(layer, SpatialAttention)
    ]
    if not layers:
        return None
    network, layer = layers[-1]
    seen: list[Tensor] = []
    layer.register_forward_hook(lambda _, __, weights: seen.append(weights))

    def weigh(images: Tensor) -> Tensor:
        with full_precision(model.device):
            network(images)
        return interpolate(seen.pop(), images.shape[-2:], mode="bilinear")

    maps = []
    for levels in torch.from_numpy(np.stack(geis))[:, None].split(_IMAGES_AT_ONCE):
        batch = levels.to(model.device).float() / 255
        # A mirroring model's vector comes from both sides, so its map does too.
        maps.append(
            (weigh(batch) + weigh(batch.flip(-1)).flip(-1)) / 2 if model.config.mirror else weigh(batch)
        )
    return torch.cat(maps)[:, 0].cpu().numpy()
