import torch

from gaitembed.training.optimizers import build_optimizer, orthogonalise
from gaitembed.training.settings import TrainSettings


def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values():
    generator = torch.Generator().manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(20, 6, generator=generator), full_matrices=False)
    matrix = left * torch.tensor([30.0, 10, 5, 2, 1, 0.5]) @ right
    core = left.T @ orthogonalise(matrix).float() @ right.T
    assert ((core.diag() - 1).abs() < 0.4).all()
    assert (core - core.diag().diag()).abs().max() < 0.2


def test_muon_fits_a_linear_map_and_its_bias():
    torch.manual_seed(0)
    layer, truth, inputs = torch.nn.Linear(5, 4), torch.nn.Linear(5, 4), torch.randn(64, 5)
    settings = TrainSettings(optimizer="muon", learning_rate=0.02, weight_decay=0)
    optimizer = build_optimizer(layer, torch.nn.Module(), settings)
    for _ in range(200):
        optimizer.zero_grad()
        (layer(inputs) - truth(inputs).detach()).square().mean().backward()
        optimizer.step()
    assert torch.allclose(layer.weight, truth.weight, atol=0.05)
    assert torch.allclose(layer.bias, truth.bias, atol=0.05)


def test_sgd_follows_a_worked_example():
    layer = torch.nn.PReLU(init=1.0)
    settings = TrainSettings(optimizer="sgd", learning_rate=0.1, weight_decay=0.5)
    optimizer = build_optimizer(layer, torch.nn.Module(), settings)
    for _ in range(2):
        layer.weight.grad = torch.ones(1)
        optimizer.step()
    first = 1 - 0.1 * 1.5
    assert torch.allclose(layer.weight, torch.tensor(first - 0.1 * (0.9 * 1.5 + 1 + 0.5 * first)))
