import numpy as np
import torch
from torch.nn.functional import normalize

from gaitembed import load
from gaitembed.training.whitening import whiten, whitening


def test_only_the_direction_in_which_a_person_varies_is_shrunk():
    across, within = torch.tensor([0.6, 0.8, 0.0]), torch.tensor([0.8, -0.6, 0.0])
    matrix = whitening([torch.stack([n * across + within, n * across - within]) for n in range(3)])
    torch.testing.assert_close(matrix @ across, across)
    torch.testing.assert_close(matrix @ within, within / 101**0.5)


def test_copies_of_one_walk_change_nothing():
    torch.testing.assert_close(whitening([torch.full((3, 4), 0.1)] * 2), torch.eye(4))


def test_each_network_then_gives_the_whitened_vectors(store):
    model, clips = load(device="cpu"), [store.clip(walk) for walk in store.table.walks[:24]]
    before = model.embed_branches(clips)
    whiten(model, store, np.arange(16).reshape(4, 4))
    for old, new in zip(before, model.embed_branches(clips), strict=True):
        expected = normalize((old - old[:16].mean(0) / 2) @ whitening(old[:16].split(4)))
        assert new.dist(expected) < 0.35 * old.dist(expected)
