"""Runs the gateway's input code over a history, as it is and with made-up outages, and keeps examples of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge_runtime.tasks.forecast import spec as channel
from edge_runtime.tasks.forecast.bridge import BridgeWeights
from edge_runtime.tasks.forecast.inputs import InputBuilder
from edge_runtime.tasks.forecast.spec import LONGEST_SILENCE, Spec
from edge_runtime.times import DAY, WEEK, micros
from training.core.outages import outages

_CELLS_AT_ONCE = 2048
_LONGEST_OUTAGE = 150


@dataclass(frozen=True)
class ForecastExamples:
    """Each has a row for each step from which a forecast is made."""

    recent: Tensor
    """(examples, nodes, channels): the inputs up to the views."""
    described: tuple[Tensor, ...]
    future: Tensor
    """(examples, sensors, steps ahead); NaN where there is nothing to score."""

    def __len__(self) -> int:
        return len(self.recent)

    def __getitem__(self, rows: slice | Tensor) -> "ForecastExamples":
        return ForecastExamples(self.recent[rows], tuple(part[rows] for part in self.described), self.future[rows])

    def parts(self) -> Iterator["ForecastExamples"]:
        rows = max(1, _CELLS_AT_ONCE // self.recent.shape[1])
        return (self[start : start + rows] for start in range(0, len(self), rows))

    @classmethod
    def joined(cls, parts: Iterable["ForecastExamples"], rows: int) -> "ForecastExamples":
        """The parts have `rows` in all. They are taken one at a time, so that no example is held twice."""
        columns: list[Tensor] = []
        start = 0
        for part in parts:
            given = (part.recent, part.future, *part.described)
            columns = columns or [torch.empty(rows, *each.shape[1:]) for each in given]
            for column, each in zip(columns, given, strict=True):
                column[start : start + len(part)] = each
            start += len(part)
        return cls(columns[0], tuple(columns[2:]), columns[1])


@dataclass(frozen=True)
class ExampleMaker:
    """A history on the step grid, with all that turns it into the graph's input."""

    spec: Spec
    bridge: BridgeWeights
    step: float
    timezone: str
    time: NDArray[np.int64]
    value: NDArray[np.float32]
    """(steps, nodes)"""
    describe: Callable[[Tensor], tuple[Tensor, ...]]

    def with_outages(self, share: float, rng: np.random.Generator) -> NDArray[np.float32]:
        """The values that a gateway might have heard. The two parts of an angle go missing together."""
        _, sensor = np.unique(self.spec.nodes, return_inverse=True)
        hidden = outages((len(self.value), sensor.max() + 1), share, _LONGEST_OUTAGE, rng)
        return np.where(hidden[:, sensor], np.nan, self.value)

    def examples(
        self, rows: NDArray[np.intp], ahead: NDArray[np.intp], heard: NDArray, rng: np.random.Generator | None = None
    ) -> Iterator[ForecastExamples]:
        """The examples at the rising `rows`, with the truth at the steps `ahead`. An `rng` varies them for training."""
        for taken, inputs in self.inputs(rows, heard, wrap=rng is not None):
            if rng:
                self._roughen(inputs, rng)
            later = np.minimum(taken[:, None] + ahead, len(heard) - 1)
            sensors = len(self.spec.decimals)
            on_time = self.time[later] - self.time[taken, None] == ahead * micros(self.step)
            scored = on_time[:, None] & (inputs[:, :sensors, channel.SILENCE, None] <= LONGEST_SILENCE)
            future = np.where(scored, self.value[later, :sensors].transpose(0, 2, 1), np.nan)
            given = torch.from_numpy(inputs)
            yield ForecastExamples(given[..., : channel.VIEWS], self.describe(given), torch.from_numpy(future))

    def inputs(self, rows: NDArray[np.intp], heard: NDArray, wrap: bool = False) -> Iterator[tuple[NDArray, NDArray]]:
        """Some of the `rows` at a time, with the graph's input at each.

        `wrap` lets the first week view the days after it in place of the days before it, which it lacks. Without
        that, a network trained on one week would hardly ever see the full views that the gateway will give it.
        """
        builder = InputBuilder(self.spec, self.bridge, self.step, self.timezone)
        nobody = np.zeros(heard.shape[1], bool)
        # Tomorrow's lead-up must not reach back into the horizon, or the view would hold the answer.
        view_span = (self.spec.knots[-1] - self.spec.knots[0] + 2) * self.spec.slot * micros(self.step)
        first_week = (self.time < self.time[0] + WEEK) & wrap & (view_span < DAY)
        if builder.seasons and first_week.any():
            builder.seasons.push(self.time[first_week] - WEEK, self.value[first_week], np.zeros(first_week.sum(), bool))
        wanted = np.isin(np.arange(len(heard)), rows)
        start = int(self.time.searchsorted(self.time[rows[0]] - micros(self.spec.lookback(self.step))))
        for taken in np.array_split(rows, min(len(rows), 1 + len(rows) * len(nobody) // _CELLS_AT_ONCE)):
            part = slice(start, taken[-1] + 1)
            start = part.stop
            inputs = builder.push(self.time[part], heard[part], nobody, wanted[part])
            if 7 in self.spec.days_back:  # a week before a wrapped step lies that step itself
                self._views(inputs)[first_week[taken], :, self.spec.days_back.index(7)] = 0
            yield taken, inputs

    def _roughen(self, inputs: NDArray[np.float32], rng: np.random.Generator) -> None:
        """Makes a few examples those of a new gateway, which has no earlier days, and a few sensors distrusted."""
        self._views(inputs)[rng.random(len(inputs)) < 0.05] = 0
        inputs[..., channel.TRUSTED] *= rng.random(inputs.shape[:2]) > 0.02

    def _views(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """(rows, nodes, views, knots + 1), sharing the inputs' memory."""
        shape = (*inputs.shape[:2], len(self.spec.views), len(self.spec.knots) + 1)
        return inputs[..., channel.VIEWS : self.spec.first_slot_lag].reshape(shape)
