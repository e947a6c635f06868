"""The first graph of `fill`: scales a step's readings, and says which of them the others contradict."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from training.models.neighbour_estimate import NeighbourEstimate
from training.models.warp import Warp

_CELLS_AT_ONCE = 2**15


class Screen(nn.Module):
    """Of two sensors that have only each other, it cannot tell which is lying."""

    exempt: Tensor

    def __init__(self, value: NDArray, is_measurement: NDArray[np.bool_]) -> None:
        """`value` is (steps, sensors) in time order, with NaN for missing."""
        super().__init__()
        self.warp = Warp(value)
        self.neighbours = NeighbourEstimate.fit(self.warp.standard(value))
        self.register_buffer("exempt", torch.from_numpy(~is_measurement).float())  # a rare state is no lie

    def forward(self, value: Tensor, distrusted: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Standardised readings, the neighbours' estimates, their spread, and 1 for each reading that is believed."""
        neighbours = self.neighbours
        warped = torch.where(value.isnan(), value, self.warp(value))
        standard, usable = neighbours.standardised(warped, distrusted)
        expected, spread, believed = neighbours.judge(standard, usable)
        standard, expected = (neighbours.centre + neighbours.scale * each for each in (standard, expected))
        return standard, expected, neighbours.scale * spread, believed.maximum(usable * self.exempt)

    def run(self, value: NDArray, distrusted: NDArray | None = None) -> list[NDArray]:
        """`forward` for arrays of any length."""
        outputs = np.empty((4, *value.shape), np.float32)
        barred = np.zeros(value.shape, bool) if distrusted is None else distrusted
        at_once = max(1, _CELLS_AT_ONCE // value.shape[1])
        for start in range(0, len(value), at_once):
            rows = slice(start, start + at_once)
            outputs[:, rows] = torch.stack(self(torch.tensor(value[rows]).float(), torch.tensor(barred[rows]))).numpy()
        return list(outputs)
