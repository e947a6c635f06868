"""What should each sensor read, judging by the others?

Each sensor is a linear regression on a few neighbours, solved beforehand for every subset of them, so that any
pattern of silent or distrusted neighbours costs one look-up. A reading that is far from its own estimate, and further
than its neighbours are from theirs, is taken for a lie and left out of a second pass.

It fails where relations are not linear, and it cannot tell which of two lone twins is lying.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.data.sensors import Sensor
from training.models.neighbour_regression import (
    choose_neighbours,
    newcomers,
    regression_tables,
    standardise,
    validated_ridges,
)

LIE = 4.0
"""Spreads from its estimate beyond which a reading may be a lie."""
_MARGIN = 1.02  # keeps a tie between twins from being settled by rounding
_FURTHEST = 1e4
_FIT_ROWS = 4096
_FIT_CELLS = 2**21
_TABLE_ROWS = 2**16
_CELLS_AT_ONCE = 2**15


class NeighbourEstimate(nn.Module):
    """It has no trained weights, and exports as it is."""

    centre: Tensor
    scale: Tensor
    """Each sensor's mean and standard deviation; 1 for the scale of one that never changed."""
    index: Tensor
    """(sensors, k): the neighbours, most useful first. A sensor's own position pads its row."""
    table: Tensor
    """(sensors * 2**k, k + 1): for each subset of neighbours, their weights and then the spread."""
    bits: Tensor
    first_row: Tensor

    def __init__(self, centre: NDArray, scale: NDArray, index: NDArray, table: NDArray) -> None:
        super().__init__()
        sensors, k = index.shape
        for name, array in (("centre", centre), ("scale", scale), ("table", table.reshape(-1, k + 1))):
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))
        self.register_buffer("index", torch.tensor(index, dtype=torch.int64))
        real = index != np.arange(sensors)[:, None]
        self.register_buffer("bits", torch.tensor(real * 2.0 ** np.arange(k), dtype=torch.float32))
        self.register_buffer("first_row", torch.arange(sensors) * 2**k)

    @classmethod
    def fit(cls, value: NDArray, sensors: Sequence[Sensor] = (), neighbours: int = 8) -> "NeighbourEstimate":
        """`value` is (steps, sensors) in time order with NaN for missing, such as `Steps.value`.

        Categories among `sensors` neither get nor give an estimate, and `newcomers` give none.
        Large sites get fewer neighbours.
        """
        count = value.shape[1]
        rows = min(len(value), _FIT_ROWS, _FIT_CELLS // count)
        centre, scale, standard = standardise(value[np.linspace(0, len(value) - 1, rows).astype(int)])
        standard[:, [n for n, sensor in enumerate(sensors) if sensor.kind == "category"]] = np.nan
        k = max(1, min(neighbours, count - 1, int(np.log2(_TABLE_ROWS / count))))
        index, covariance = choose_neighbours(standard, k, newcomers(value))
        known = ~np.isnan(standard)
        complete = np.nan_to_num(standard)
        if not known.all():
            # Correlations over different rows disagree with each other. Drawing the missing values mends that.
            rough = regression_tables(covariance, np.full(count, 0.02), np.ones(count))
            expected, spread = cls(np.zeros(count), np.ones(count), index, rough).estimate(standard)
            drawn = expected + 0.7 * spread * np.random.default_rng(0).standard_normal(standard.shape, np.float32)
            complete = np.where(known, standard, drawn)
            shift = complete.mean(0) * known.any(0)
            centre, complete = centre + scale * shift, complete - shift
        return cls(centre, scale, index, regression_tables(*validated_ridges(complete, known, index)))

    def forward(self, value: Tensor, distrusted: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(..., sensors) readings, NaN where missing, to the expected value and its standard deviation, in their units.

        `distrusted` broadcasts against `value`, and is true or 1 for a sensor that must not inform the others.
        """
        expected, spread, _ = self.judge(*self.standardised(value, distrusted))
        return self.centre + self.scale * expected, self.scale * spread

    def standardised(self, value: Tensor, distrusted: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Readings in standard deviations from their mean, 0 where missing; and 1 where they may inform others."""
        missing = value.isnan()
        standard = (torch.where(missing, self.centre, value) - self.centre) / self.scale
        usable = 1 - missing.float()
        if distrusted is not None:
            usable = usable * (1 - distrusted.float())
        return standard.clamp(-_FURTHEST, _FURTHEST), usable

    def judge(self, standard: Tensor, usable: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The standardised estimate and spread, and `usable` without the readings that were taken for lies."""
        around = self._around(standard)
        expected, spread = self._regress(around, usable)
        surprise = usable * (standard - expected).abs() / spread
        rival = (self._around(surprise) * self.bits.sign()).amax(-1)
        believed = usable * (surprise <= (_MARGIN * rival).clamp(min=LIE)).float()
        return *self._regress(around, believed), believed

    def estimate(self, value: NDArray, distrusted: NDArray | None = None) -> tuple[NDArray, NDArray]:
        """`forward` for arrays shaped (steps, sensors), of any length."""
        return self.screen(value, distrusted)[:2]

    def screen(self, value: NDArray, distrusted: NDArray | None = None) -> tuple[NDArray, NDArray, NDArray[np.bool_]]:
        """`estimate`, and which readings are believed."""
        expected, spread, believed = judged = np.empty((3, *value.shape), np.float32)
        barred = np.broadcast_to(False if distrusted is None else distrusted, value.shape)
        at_once = max(1, _CELLS_AT_ONCE // value.shape[1])
        for start in range(0, len(value), at_once):
            rows = slice(start, start + at_once)
            given = (torch.tensor(x[rows], dtype=torch.float32, device=self.table.device) for x in (value, barred))
            judged[:, rows] = torch.stack(self.judge(*self.standardised(*given))).cpu().numpy()
        centre, scale = self.centre.cpu().numpy(), self.scale.cpu().numpy()
        return centre + scale * expected, scale * spread, believed > 0

    def named(self, sensors: Sequence[Sensor]) -> dict[str, list[str]]:
        """Each sensor's neighbours that carry weight, for `TaskEntry.neighbours`."""
        weights = self.table.reshape(len(sensors), -1, self.table.shape[1])[:, -1, :-1].abs() * self.bits.sign()
        rows = zip(sensors, self.index.tolist(), (weights > 0.02).tolist(), strict=True)
        return {
            sensor.name: [sensors[n].name for n, counts in zip(others, heavy, strict=True) if counts]
            for sensor, others, heavy in rows
        }

    def _around(self, per_sensor: Tensor) -> Tensor:
        return per_sensor[..., self.index]  # (..., sensors, k)

    def _regress(self, around: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
        subset = (self._around(usable) * self.bits).sum(-1).long()
        row = nn.functional.embedding(self.first_row + subset, self.table)
        return (row[..., :-1] * around).sum(-1), row[..., -1]
