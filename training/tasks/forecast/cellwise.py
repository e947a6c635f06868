"""Arithmetic for features. A cell is one sensor at one step, and cells are the last axis.

onnxruntime is several times faster along one long last axis than along many short ones, and it multiplies matrices
faster than it sums.
"""

import math

import torch
from torch import Tensor

_FARTHEST = 50
"""Scales. A wild reading counts as this far off, so that it cannot swamp the rest."""


def clipped(change: Tensor) -> Tensor:
    return change.clamp(-_FARTHEST, _FARTHEST)


def softened(change: Tensor) -> Tensor:
    return change / (1 + change.abs()).sqrt()


def logarithm(size: Tensor) -> Tensor:
    return 0.5 * (size + 0.02).log() + 0.3


def total(terms: Tensor) -> Tensor:
    """(..., n, cells) to (..., 1, cells)."""
    return terms.new_ones(1, int(terms.shape[-2])) @ terms


def mean(terms: Tensor) -> Tensor:
    """(..., n, cells) to (..., 1, cells)."""
    count = int(terms.shape[-2])
    return terms.new_full((1, count), 1 / count) @ terms


def total_of_days(terms: Tensor) -> Tensor:
    """(days, n, cells) to (1, n, cells)."""
    days, count = map(int, terms.shape[:2])
    return total(terms.reshape(days, -1)).reshape(1, count, -1)


def stacked(*parts: Tensor) -> Tensor:
    """Any (..., cells) as rows of one (n, cells)."""
    rows = [part if part.ndim == 2 else part.reshape(math.prod(map(int, part.shape[:-1])), -1) for part in parts]
    return torch.cat(rows) if len(rows) > 1 else rows[0]
