"""Muon (Jordan et al. 2024): momentum whose step is orthogonalised, so that weak directions are learned too."""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_DECAY = 0.1
_ROUNDS = 5
_A = 3.4445
_B = -4.775
_C = 2.0315


class Muon:
    """For the matrices of hidden layers. torch's own works in bfloat16, which most processors only emulate."""

    def __init__(self, matrices: list[nn.Parameter]) -> None:
        self._momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in self._momenta.items():
            if matrix.grad is not None:
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                matrix.mul_(1 - rate * _DECAY).sub_(_orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM)), alpha=rate)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz rounds, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    # Each round multiplies by a polynomial of the small Gram matrix, so the wide one is touched only twice.
    gram = matrix @ matrix.T
    product = torch.eye(len(matrix), device=matrix.device)
    for left in reversed(range(_ROUNDS)):
        factor = torch.addmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal().add_(_A)
        product = factor @ product
        gram = factor @ gram @ factor if left else gram
    return product @ matrix
