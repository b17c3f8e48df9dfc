"""Where a model's GEI network looks in an energy image."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gaitembed.models.attention import SpatialAttention
from gaitembed.models.matcher import Matcher

_IMAGES_AT_ONCE = 32


def attention_maps(model: Matcher, energies: Sequence[np.ndarray]) -> np.ndarray | None:
    """uint8 energy images -> their weights, (images, height, width) in 0..1. The model is in eval mode.

    None if no GEI network has attention. Of several such layers the last is taken, which steers the pooling.
    """
    layers = [
        (network, layer)
        for network, takes in zip(getattr(model, "networks", ()), model.takes, strict=False)
        for layer in network.modules()
        if takes == "energy" and isinstance(layer, SpatialAttention)
    ]
    if not layers or model.config.template != "gei":
        return None
    network, layer = layers[-1]

    def weigh(images: Tensor) -> Tensor:
        seen: list[Tensor] = []
        with torch.no_grad(), layer.register_forward_hook(lambda _, __, weights: seen.append(weights)):
            network(images)
        return interpolate(seen[-1], images.shape[-2:], mode="bilinear")

    maps = []
    for batch in (torch.from_numpy(np.stack(energies))[:, None].to(model.device) / 255).split(
        _IMAGES_AT_ONCE
    ):
        # A mirroring model's vector comes from both sides, so its map does too.
        maps.append(
            (weigh(batch) + weigh(batch.flip(-1)).flip(-1)) / 2 if model.config.mirror else weigh(batch)
        )
    return torch.cat(maps)[:, 0].cpu().numpy()
