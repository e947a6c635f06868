"""Steps in, the graph's input out. Training builds its examples with this too."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.holding import newest
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.windows import Windows
from edge_runtime.tasks.forecast import spec as layout
from edge_runtime.tasks.forecast.bridge import Bridge, BridgeWeights
from edge_runtime.tasks.forecast.seasons import Seasons, is_weekend
from edge_runtime.tasks.forecast.spec import LAGS, LONGEST_SILENCE, Spec
from edge_runtime.times import DAY, micros

_WINDOW_ROWS = LAGS[-1] - np.array(LAGS)


class Inputs:
    def __init__(self, spec: Spec, bridge: BridgeWeights, step: float, timezone: str) -> None:
        count = len(spec.nodes)
        self._spec, self._timezone = spec, timezone
        self._bridge = Bridge(bridge)
        self._window = Windows(LAGS[-1] + 1, (count,))
        self.seasons = Seasons(spec, micros(step), timezone) if spec.views else None
        self._held = bridge.centre.astype(np.float32)
        self._heard = np.full(count, -LONGEST_SILENCE - 1)
        """Each sensor's last step with a reading, counted from the next step."""
        self._missed = np.full(count, -1)

    def push(
        self, time: NDArray[np.int64], value: NDArray, distrusted: NDArray[np.bool_], wanted: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        """Takes the nodes' `Current` values, and gives (steps, nodes, channels) for the `wanted` steps."""
        known, row = ~np.isnan(value), np.arange(len(time))[:, None]
        held = newest(value, known, self._held)
        numbers = np.broadcast_to(row, value.shape)
        heard, missed = newest(numbers, known, self._heard), newest(numbers, ~known, self._missed)
        self._held, self._heard, self._missed = held[-1].copy(), heard[-1] - len(time), missed[-1] - len(time)
        silence = np.minimum(row - heard, LONGEST_SILENCE + 1)
        gone = silence > LONGEST_SILENCE

        filled = self._bridge.push(np.where(distrusted, np.nan, value))
        filled = np.where(known, value, np.where(distrusted, held, filled))
        lasting = np.where(gone, np.nan, filled)
        span = self._window.extend(lasting)
        views = self.seasons.push(time, lasting, wanted) if self.seasons else None

        rows = np.flatnonzero(wanted)
        inputs = np.empty((len(rows), value.shape[1], self._spec.channels), np.float32)
        if not len(rows):
            return inputs
        recent = span[rows[:, None] + _WINDOW_ROWS].transpose(0, 2, 1)
        inputs[..., : len(LAGS)] = np.where(np.isnan(recent), filled[rows, :, None], recent)
        inputs[..., layout.HELD] = np.where(gone, filled, held)[rows]
        inputs[..., layout.SILENCE] = silence[rows]
        inputs[..., layout.UNBROKEN] = np.minimum(row - missed, LAGS[-1])[rows]
        inputs[..., layout.TRUSTED] = ~(distrusted | gone[rows])
        since_monday = time_of_week(time[rows], self._timezone)[:, None]
        inputs[..., layout.TIME_OF_DAY] = since_monday % DAY / DAY
        inputs[..., layout.WEEKEND] = is_weekend(since_monday)
        if views is not None:
            inputs[..., layout.VIEWS :] = views.reshape(*views.shape[:2], -1)
        return inputs
