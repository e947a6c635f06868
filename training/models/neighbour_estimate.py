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
from training.core.scaling import Scaler, without_wild
from training.models.neighbour_regression import (
    among_neighbours,
    choose_neighbours,
    correlations,
    newcomers,
    regression_tables,
    validated_ridges,
)

LIE = 4.0
"""Spreads from its estimate beyond which a reading may be a lie."""
_ORDINARY = 3.0
_NEVER = 1e9
_NEIGHBOURS = 8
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
    weighs: Tensor
    """(sensors, k): 1 for a neighbour that has a say in the estimate, and less for one that has little."""
    lie: Tensor
    """LIE for each sensor, but for those that are always believed."""

    def __init__(self, centre: NDArray, scale: NDArray, index: NDArray, table: NDArray) -> None:
        super().__init__()
        sensors, k = index.shape
        for name, array in (("centre", centre), ("scale", scale), ("table", table.reshape(-1, k + 1))):
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))
        self.register_buffer("index", torch.tensor(index, dtype=torch.int64))
        real = index != np.arange(sensors)[:, None]
        self.register_buffer("bits", torch.tensor(real * 2.0 ** np.arange(k), dtype=torch.float32))
        self.register_buffer("first_row", torch.arange(sensors) * 2**k)
        self.register_buffer("lie", torch.full((sensors,), LIE))
        self.register_buffer("weighs", (5 * self._subsets()[:, -1, :-1].abs()).clamp(max=1) * self.bits.sign())
        self.optimism = np.ones(sensors)
        """How much of each spread allows for errors being larger on new time."""

    @staticmethod
    def most_neighbours(sensors: int, wanted: int) -> int:
        """Large sites get fewer, as the table doubles with each."""
        return max(1, min(wanted, sensors - 1, int(np.log2(_TABLE_ROWS / sensors))))

    @classmethod
    def fit(
        cls,
        value: NDArray,
        sensors: Sequence[Sensor] = (),
        index: NDArray | None = None,
        least_scale: NDArray | float = 0.0,
        optimism: NDArray | float = 1.0,
        exempt: NDArray[np.bool_] | None = None,
    ) -> "NeighbourEstimate":
        """`value` is (steps, sensors) in time order with NaN for missing, such as `Steps.value`.

        Without an `index` it chooses the neighbours: then categories among `sensors` and `newcomers` inform no other.
        No spread is under half of `least_scale`. `optimism` is how much larger errors are known to be on new time.
        """
        count = value.shape[1]
        rows = min(len(value), _FIT_ROWS, _FIT_CELLS // count)
        sample = without_wild(value[np.linspace(0, len(value) - 1, rows).astype(int)])
        scaler = Scaler.fit(sample)
        centre = scaler.centre
        scale = np.maximum(scaler.scale, least_scale)
        standard = ((sample - centre) / scale).astype(np.float32)
        standard[:, [n for n, sensor in enumerate(sensors) if sensor.kind == "category"]] = np.nan
        if index is None:
            index, _ = choose_neighbours(standard, cls.most_neighbours(count, _NEIGHBOURS), newcomers(value))
        known = ~np.isnan(standard)
        complete = np.nan_to_num(standard)
        if not known.all():
            # Correlations over different rows disagree with each other. Drawing the missing values mends that.
            covariance = among_neighbours(correlations(standard), index)
            rough = regression_tables(covariance, np.full(count, 0.02), np.ones(count))
            expected, spread = cls(np.zeros(count), np.ones(count), index, rough).estimate(standard)
            drawn = expected + 0.7 * spread * np.random.default_rng(0).standard_normal(standard.shape, np.float32)
            complete = np.where(known, standard, drawn)
            shift = complete.mean(0) * known.any(0)
            centre = centre + scale * shift
            complete = complete - shift
        covariance, ridge, growth = validated_ridges(complete, known, index)
        table = regression_tables(covariance, ridge, growth * optimism)
        table[..., -1] = np.maximum(table[..., -1], (least_scale / scale / 2)[:, None])
        fitted = cls(centre, scale, index, table)
        fitted.optimism = growth * optimism
        if exempt is not None:
            fitted.lie[torch.from_numpy(exempt)] = _NEVER
        return fitted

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
        believed = self.without_lies(surprise, usable)
        return *self._regress(around, believed), believed

    def without_lies(self, surprise: Tensor, usable: Tensor) -> Tensor:
        """`usable` without the readings that are far more surprising, in spreads, than their neighbours'."""
        rival = (self._around(surprise) * self.bits.sign()).amax(-1)
        return usable * (surprise <= (_MARGIN * rival).maximum(self.lie)).float()

    def carried(self, change: Tensor, usable: Tensor) -> Tensor:
        """How far each estimate moves when the `usable` sensors change by so much."""
        return self.scale * self._regress(self._around(change / self.scale), usable)[0]

    def stretch(self, standard: Tensor) -> Tensor:
        """1, or more as a sensor's neighbours leave their ordinary range, beyond which the relation is a guess."""
        return ((self._around(standard.abs()) * self.weighs).amax(-1) / _ORDINARY).clamp(min=1)

    def all_neighbours(self, flag: Tensor) -> Tensor:
        """1 for a sensor whose neighbours all have the `flag`, which is 1 or 0."""
        return 1 - (self._around(1 - flag) * self.bits.sign()).amax(-1)

    def weights(self) -> Tensor:
        """(sensors, k): of each neighbour when all are there, from its unit to the sensor's."""
        return self._subsets()[:, -1, :-1] * self.bits.sign() * self.scale[:, None] / self._around(self.scale)

    def spread(self) -> NDArray[np.float32]:
        """Each sensor's, in its own unit, with all of its neighbours there."""
        return (self.scale * self._subsets()[:, -1, -1]).numpy()

    def explained(self) -> NDArray[np.float32]:
        """Each sensor's spread with all of its neighbours, over that with none."""
        return (self._subsets()[:, -1, -1] / self._subsets()[:, 0, -1]).numpy()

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
        centre = self.centre.cpu().numpy()
        scale = self.scale.cpu().numpy()
        return centre + scale * expected, scale * spread, believed > 0

    def named(self, sensors: Sequence[Sensor]) -> dict[str, list[str]]:
        """Each sensor's neighbours that carry weight, for `TaskEntry.neighbours`."""
        weights = self._subsets()[:, -1, :-1].abs() * self.bits.sign()
        rows = zip(sensors, self.index.tolist(), (weights > 0.02).tolist(), strict=True)
        return {
            sensor.name: [sensors[n].name for n, counts in zip(others, heavy, strict=True) if counts]
            for sensor, others, heavy in rows
        }

    def _subsets(self) -> Tensor:
        return self.table.reshape(len(self.index), -1, self.table.shape[1])  # (sensors, 2**k, k + 1)

    def _around(self, per_sensor: Tensor) -> Tensor:
        return per_sensor[..., self.index]  # (..., sensors, k)

    def _regress(self, around: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
        subset = (self._around(usable) * self.bits).sum(-1).long()
        row = nn.functional.embedding(self.first_row + subset, self.table)
        return (row[..., :-1] * around).sum(-1), row[..., -1]
