"""What comes next for each measurement, with a 90% interval, and whether that crosses a limit."""

from collections.abc import Hashable
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.forecast.bridge import BridgeWeights
from edge_runtime.tasks.forecast.early_warning import EarlyWarning
from edge_runtime.tasks.forecast.inputs import Inputs
from edge_runtime.tasks.forecast.runaway import follow_runaways
from edge_runtime.tasks.forecast.spec import HELD, LAGS, LONGEST_SILENCE, SILENCE, Spec
from edge_runtime.tasks.results import Output, Result
from edge_runtime.times import to_datetime

_NUMBERS_AT_ONCE = 2**18  # keeps memory flat while a long recording passes


class Forecast(Result, tag="forecast"):
    """Each list runs from one step after `time` to the horizon."""

    values: dict[str, list[float]]
    low: dict[str, list[float]]
    high: dict[str, list[float]]

    def gist(self) -> Hashable:
        return tuple((name, path[0], path[-1]) for name, path in self.values.items())


class Forecasting(Task):
    def __init__(self, bundle: Bundle) -> None:
        manifest, spec = bundle.manifest, bundle.spec("forecast", Spec)
        forecast = spec.nodes[: len(spec.decimals)]
        bridge = BridgeWeights(*(bundle.arrays[f"forecast.{part.name}"] for part in fields(BridgeWeights)))
        self._graph = bundle.graph("forecast")
        self._nodes = np.array(spec.nodes)
        self._current = Current(manifest.sensors, spec.nodes, manifest.step)
        self._inputs = Inputs(spec, bridge, manifest.step, manifest.timezone)
        self._warning = EarlyWarning(manifest.sensors, forecast, spec.horizon, manifest.step)
        self._names = [manifest.sensors[index].name for index in forecast]
        self._quanta = 10.0 ** np.array(spec.decimals)[:, None]
        self._records, self._bounds = bundle.arrays["forecast.records"], bundle.arrays["forecast.bounds"]
        self._any_bound = np.isfinite(self._bounds).any()
        self._unchanged = np.flatnonzero(bundle.arrays["forecast.unchanged"])
        self.keys = self._warning.keys
        self._rows_at_once = max(1, _NUMBERS_AT_ONCE // (len(spec.nodes) * (spec.channels + spec.horizon)))

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        for start in range(0, len(steps), self._rows_at_once):
            self._forecast(steps[start : start + self._rows_at_once], distrusted, out)

    def _forecast(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        wanted = steps.time >= out.wanted_from
        inputs = self._inputs.push(steps.time, self._current(steps), distrusted[self._nodes], wanted)
        if not len(inputs):
            return
        bands, inputs = self._graph.run(inputs)[0], inputs[:, : len(self._names)]  # (steps, 3, sensors, horizon)
        follow_runaways(bands, inputs, self._records)
        if len(self._unchanged):
            self._widen_unchanged(bands, inputs)
        if self._any_bound:
            self._keep_bounds(bands, inputs[..., HELD])
        bands = np.rint(bands * self._quanta) / self._quanta
        given = (inputs[..., SILENCE] <= LONGEST_SILENCE) & np.isfinite(bands).all((1, 3))
        self._report(steps.time[wanted], bands, given, out)
        if self.keys:
            values = np.where(given[..., None], bands[:, 0], np.nan)
            self._warning.check(steps[-len(inputs) :], inputs, values, distrusted, out)

    def _widen_unchanged(self, bands: NDArray[np.float32], inputs: NDArray[np.float32]) -> None:
        """Training never saw these sensors move, so their recent range is all that tells how far they may."""
        reach = np.ptp(inputs[:, self._unchanged, : len(LAGS)], axis=2, keepdims=True)
        bands[:, 1, self._unchanged] -= reach
        bands[:, 2, self._unchanged] += reach

    def _keep_bounds(self, bands: NDArray[np.float32], last: NDArray[np.float32]) -> None:
        """A bound that the sensor's last reading has broken is none."""
        floor, ceiling = self._bounds
        np.maximum(bands, np.where(last < floor, -np.inf, floor)[:, None, :, None], out=bands)
        np.minimum(bands, np.where(last > ceiling, np.inf, ceiling)[:, None, :, None], out=bands)

    def _report(self, time: NDArray[np.int64], bands: NDArray, given: NDArray[np.bool_], out: Output) -> None:
        for instant, band, shown in zip(time.tolist(), bands, given, strict=True):
            complete = shown.all()
            names = self._names if complete else [self._names[column] for column in np.flatnonzero(shown).tolist()]
            tables = (dict(zip(names, paths, strict=True)) for paths in (band if complete else band[:, shown]).tolist())
            out.results.append(Forecast(to_datetime(instant), *tables))
