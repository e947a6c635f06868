import pytest
import torch

from training.core.muon import Muon


@pytest.mark.parametrize("shape", [(16, 200), (200, 16)])
def test_a_step_is_about_as_long_in_a_weak_direction_as_in_a_strong_one(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = torch.nn.Parameter(torch.zeros(shape))
    matrix.grad = left * torch.logspace(0, -2, 16) @ right
    Muon([matrix]).step(1.0)
    lengths = -(left.T @ matrix.detach() @ right.T).diagonal()
    assert 0.6 < lengths.min() <= lengths.max() < 1.3
