"""The published peers' losses. They take a network's output as it is, not brought to unit length.

A batch holds each person's `walks_per_person` walks in a row, so none of them searches the labels.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize

from gaitembed.models.peers import PairNet


class SoftmaxLoss(nn.Module):
    """GEINet's: a linear classifier of the training people."""

    def __init__(self, num_classes: int, embedding_size: int) -> None:
        super().__init__()
        self.classify = nn.Linear(embedding_size, num_classes)

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(self.classify(vectors), labels)


class SiameseLoss(nn.Module):
    """2in's: the squared distance of genuine pairs, and impostors' squared shortfall from the margin."""

    def __init__(self, margin: float = 3.0) -> None:
        super().__init__()
        self.margin = margin

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        distances, same = torch.cdist(vectors, vectors), labels[:, None] == labels
        pull = (distances.square() * same).sum() / (same.sum() - len(labels))
        push = ((self.margin - distances).relu().square() * ~same).sum() / (~same).sum()
        return (pull + push) / 2


class PartTripletLoss(nn.Module):
    """GaitBase's and 3in's: for each part, the mean of all triplets' losses that are above 0.

    A plain vector is one part. An anchor counts among its own positives.
    """

    def __init__(self, walks_per_person: int, output_shape: tuple[int, ...], margin: float = 0.2) -> None:
        super().__init__()
        self.walks, self.dimensions, self.margin = walks_per_person, output_shape[-1], margin

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        parts = features.reshape(len(features), -1, self.dimensions).transpose(0, 1)
        distances = torch.cdist(parts, parts)  # (parts, anchors, others)
        rows = torch.arange(len(labels), device=labels.device)[:, None]
        mates = rows // self.walks * self.walks + rows[: self.walks, 0]
        negatives = distances.masked_fill(labels[:, None] == labels, math.inf)
        losses = (distances[:, rows, mates, None] - negatives[:, :, None] + self.margin).relu().flatten(1)
        return (losses.sum(1) / (losses > 0).sum(1).clamp_min(1)).mean()


class PartSoftmaxLoss(nn.Module):
    """GaitBase's: batch norm, then a cosine classifier for each part."""

    def __init__(
        self, num_classes: int, output_shape: tuple[int, ...], scale: float = 16.0, smoothing: float = 0.1
    ) -> None:
        super().__init__()
        self.scale, self.smoothing = scale, smoothing
        self.norm = nn.BatchNorm1d(math.prod(output_shape))
        shape = math.prod(output_shape[:-1]), output_shape[-1], num_classes
        self.centres = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        parts = normalize(self.norm(features.flatten(1)).unflatten(1, self.centres.shape[:2]), dim=2)
        cosines = parts.transpose(0, 1) @ normalize(self.centres, dim=1)
        return cross_entropy(
            self.scale * cosines.flatten(0, 1), labels.repeat(len(cosines)), label_smoothing=self.smoothing
        )


class MaskLoss(nn.Module):
    """GaitNet's, while it learns to segment: each pixel's cross entropy against the true mask."""

    def __init__(self, output_shape: tuple[int, ...]) -> None:
        super().__init__()
        if output_shape[:-1] != (2,):
            raise ValueError("it takes GaitNet with model.stage = 'segmentation'")

    def forward(self, logits_and_masks: Tensor, labels: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits_and_masks[:, 0], logits_and_masks[:, 1])


class PairLoss(nn.Module):
    """A pair network's own classifier, on `partners` genuine and as many impostor pairs for each walk."""

    def __init__(self, network: nn.Module, walks_per_person: int, partners: int = 1) -> None:
        super().__init__()
        if not isinstance(network, PairNet) or partners < 1:
            raise ValueError("it takes a pair network, and at least 1 partner")
        self.compare = network.compare  # not the module, whose weights are the model's to keep
        self.walks, self.partners = walks_per_person, partners

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        count, device = len(labels), labels.device
        rows = torch.arange(count, device=device).repeat(self.partners)
        first = rows // self.walks * self.walks
        mates = first + (rows + torch.randint_like(rows, 1, self.walks)) % self.walks
        impostors = (first + torch.randint_like(rows, self.walks, count)) % count
        probes, gallery = rows.repeat(2), torch.cat([mates, impostors])
        with torch.autocast(device.type, torch.bfloat16, enabled=features.dtype == torch.bfloat16):
            logits = self.compare(features.index_select(0, probes), features.index_select(0, gallery))
        return cross_entropy(logits.float(), (labels[probes] == labels[gallery]).long())
