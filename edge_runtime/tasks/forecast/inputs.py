"""Steps in, the graph's input out. Training builds its examples with this too."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_runtime.stream.holding import newest
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.windows import Windows
from edge_runtime.tasks.forecast import spec as layout
from edge_runtime.tasks.forecast.bridge import Bridge, BridgeWeights
from edge_runtime.tasks.forecast.seasons import Seasons, is_weekend
from edge_runtime.tasks.forecast.spec import LAGS, LONGEST_SILENCE, Spec
from edge_runtime.times import DAY, micros


class Lagged:
    """Means over `width` steps, centred on fixed numbers of steps back."""

    def __init__(self, lags: NDArray[np.intp], width: int, sensors: int) -> None:
        ends = lags - (width - 1) // 2
        self._rows = ends.max() - ends
        self._unaveraged = Windows(width, (sensors,))
        self._means = Windows(ends.max() + 1, (sensors,))

    def push(self, value: NDArray[np.float32], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Remembers the steps, and gives (rows, sensors, lags), with NaN for what lies before the start or in a gap."""
        if (width := self._unaveraged.length) > 1:
            value = sliding_window_view(self._unaveraged.extend(value), width, axis=0).mean(2, np.float64)
        return self._means.extend(value).take(rows[:, None] + self._rows, 0).transpose(0, 2, 1)


class InputBuilder:
    """Keeps the past of the graph's sensors, with their gaps bridged."""

    def __init__(self, spec: Spec, bridge: BridgeWeights, step: float, timezone: str) -> None:
        count = len(spec.nodes)
        self._spec = spec
        self._timezone = timezone
        self._bridge = Bridge(bridge, spec.recent_steps)
        self._lagged = [(slice(len(LAGS)), Lagged(np.array(LAGS), 1, count))]
        if spec.slot_lags:
            means = Lagged(np.array(spec.slot_lags) * spec.slot, spec.slot, count)
            self._lagged.append((slice(spec.first_slot_lag, None), means))
        self.seasons = Seasons(spec, micros(step), timezone) if spec.views else None
        self._held = bridge.centre.astype(np.float32)
        self._heard = np.full(count, -LONGEST_SILENCE - 1)
        """Each sensor's last step with a reading, counted from the next step."""
        self._missed = np.full(count, -1)

    def push(
        self, time: NDArray[np.int64], value: NDArray, distrusted: NDArray[np.bool_], wanted: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        """Takes the nodes' `Current` values, and gives (steps, nodes, channels) for the `wanted` steps."""
        known = ~np.isnan(value)
        row = np.arange(len(time))[:, None]
        numbers = np.broadcast_to(row, value.shape)
        held = newest(value, known, self._held)
        heard = newest(numbers, known, self._heard)
        missed = newest(numbers, ~known, self._missed)
        self._held = held[-1].copy()
        self._heard = heard[-1] - len(time)
        self._missed = missed[-1] - len(time)
        silence = np.minimum(row - heard, LONGEST_SILENCE + 1)
        gone = silence > LONGEST_SILENCE

        filled = self._bridge.push(np.where(distrusted, np.nan, value))
        filled = np.where(known, value, np.where(distrusted, held, filled))
        lasting = np.where(gone, np.nan, filled)

        rows = np.flatnonzero(wanted)
        inputs = np.empty((len(rows), value.shape[1], self._spec.channels), np.float32)
        for channels, lagged in self._lagged:
            past = lagged.push(lasting, rows)
            inputs[..., channels] = np.where(np.isnan(past), filled[rows, :, None], past)
        if self.seasons:
            views = self.seasons.push(time, lasting, wanted)
            if len(rows):
                inputs[..., layout.VIEWS : self._spec.first_slot_lag] = views.reshape(*views.shape[:2], -1)
        inputs[..., layout.HELD] = np.where(gone, filled, held)[rows]
        inputs[..., layout.SILENCE] = silence[rows]
        inputs[..., layout.UNBROKEN] = np.minimum(row - missed, LAGS[-1])[rows]
        inputs[..., layout.TRUSTED] = ~(distrusted | gone[rows])
        since_monday = time_of_week(time[rows], self._timezone)[:, None]
        inputs[..., layout.TIME_OF_DAY] = since_monday % DAY / DAY
        inputs[..., layout.WEEKEND] = is_weekend(since_monday)
        return inputs
