"""Runs the gateway's input code over a history, as it is and with made-up outages, and keeps examples of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.forecast import spec as layout
from edge_runtime.tasks.forecast.bridge import BridgeWeights
from edge_runtime.tasks.forecast.inputs import Inputs
from edge_runtime.tasks.forecast.spec import KNOTS, LONGEST_SILENCE, Spec
from edge_runtime.times import DAY, WEEK, micros

_CELLS_AT_ONCE = 2**16
_SHORTEST_OUTAGE = 2


@dataclass(frozen=True)
class Examples:
    inputs: NDArray[np.float32]
    """(examples, nodes, channels)"""
    future: NDArray[np.float32]
    """(examples, sensors, horizon); NaN where there is nothing to score."""

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        return cls(np.concatenate([part.inputs for part in parts]), np.concatenate([part.future for part in parts]))


@dataclass(frozen=True)
class Source:
    spec: Spec
    bridge: BridgeWeights
    step: float
    timezone: str
    time: NDArray[np.int64]
    value: NDArray[np.float32]
    """(steps, nodes)"""

    def examples(self, rows: NDArray[np.intp], hidden: NDArray[np.bool_] | None = None, wrap: bool = False) -> Examples:
        """The examples at `rows`, in rising order, of a site whose `hidden` readings never arrived.

        `wrap` lets the first week view the days after it in place of the days before it, which it lacks. Without
        that, a network trained on one week would hardly ever see the full views that the gateway will give it.
        """
        builder, nobody = Inputs(self.spec, self.bridge, self.step, self.timezone), np.zeros(len(self.value.T), bool)
        if wrap and builder.seasons and not self.spec.weeks and self.spec.horizon * micros(self.step) <= DAY // 2:
            first_week = self.time < self.time[0] + WEEK
            earlier = self.time[first_week] - WEEK
            builder.seasons.push(earlier, self.value[first_week], np.zeros(len(earlier), bool))
        value = self.value if hidden is None else np.where(hidden, np.nan, self.value)
        wanted = np.zeros(len(value), bool)
        wanted[rows] = True
        first = int(self.time.searchsorted(self.time[rows[0]] - micros(self.spec.lookback(self.step))))
        at_once = max(1, _CELLS_AT_ONCE // len(nobody))
        parts = (slice(start, start + at_once) for start in range(first, rows[-1] + 1, at_once))
        inputs = np.concatenate([builder.push(self.time[part], value[part], nobody, wanted[part]) for part in parts])

        sensors, ahead = len(self.spec.decimals), np.arange(1, self.spec.horizon + 1)
        later = np.minimum(rows[:, None] + ahead, len(value) - 1)
        future = self.value[later, :sensors].transpose(0, 2, 1)
        on_time = self.time[later] - self.time[rows, None] == ahead * micros(self.step)
        scored = on_time[:, None] & (inputs[:, :sensors, layout.SILENCE, None] <= LONGEST_SILENCE)
        return Examples(inputs, np.where(scored, future, np.nan))


def outages(shape: tuple[int, ...], share: float, rng: np.random.Generator, longest: int = 72) -> NDArray[np.bool_]:
    """Hides about `share` of each column, in runs of up to `longest` rows."""
    rows, columns = shape
    longest = max(_SHORTEST_OUTAGE, min(longest, rows // 4))
    count = round(-np.log1p(-share) * rows * columns / ((_SHORTEST_OUTAGE + longest) / 2))
    start, column = rng.integers(rows, size=count), rng.integers(columns, size=count)
    stop = np.minimum(start + rng.integers(_SHORTEST_OUTAGE, longest + 1, count), rows)
    edges = np.zeros((rows + 1, columns), np.int16)
    np.add.at(edges, (start, column), 1)
    np.add.at(edges, (stop, column), -1)
    return edges[:-1].cumsum(0, dtype=np.int16) > 0


def roughen(inputs: NDArray[np.float32], rng: np.random.Generator) -> None:
    """Makes a few examples those of a new gateway, which has no earlier days, and a few sensors distrusted."""
    inputs[rng.random(len(inputs)) < 0.1, :, layout.VIEWS + len(KNOTS) :: len(KNOTS) + 1] = 0
    inputs[..., layout.TRUSTED] *= rng.random(inputs.shape[:2]) > 0.02
