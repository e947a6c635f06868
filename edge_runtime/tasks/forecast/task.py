"""What comes next for each measurement, with a 90% interval, and whether that crosses a limit."""

from collections.abc import Collection, Hashable

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.angle_parts import AngleParts
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.bounds import known_bounds, rounded_within, tightest
from edge_runtime.tasks.forecast.drafting import Drafting
from edge_runtime.tasks.forecast.early_warning import EarlyWarning
from edge_runtime.tasks.forecast.feedback import Drafts, Feedback, new_adaptation
from edge_runtime.tasks.forecast.runaway import follow_runaways
from edge_runtime.tasks.forecast.spec import HELD, LAGS, LONGEST_SILENCE, SILENCE, Spec
from edge_runtime.tasks.results import Output, Result
from edge_runtime.tasks.state import TaskState
from edge_runtime.times import NEVER, micros, to_datetime

_NUMBERS_AT_ONCE = 2**18  # keeps memory flat while a long recording passes
_NEWCOMERS_DIGITS = 6
_MOST_CAUGHT_UP = 200
"""Forecasts that a restart makes again to learn from."""


class Forecast(Result, tag="forecast"):
    """Each list runs from one step after `time` to the horizon."""

    values: dict[str, list[float]]
    low: dict[str, list[float]]
    high: dict[str, list[float]]

    def gist(self) -> Hashable:
        return tuple((name, path[0], path[-1]) for name, path in self.values.items())


class Forecasting(Task):
    """Drafts forecasts with the graphs, corrects them by recent errors, and keeps them within what can be."""

    def __init__(self, bundle: Bundle) -> None:
        self._manifest = manifest = bundle.manifest
        spec = bundle.spec("forecast", Spec)
        self._step = micros(manifest.step)
        self._drafting = Drafting(bundle, spec)
        self._columns = np.array(self._drafting.columns)
        sensors = [manifest.sensors[position] for position in self._drafting.columns]
        self._column_names = [sensor.name for sensor in sensors]
        self._angles = AngleParts(manifest.sensors, self._drafting.columns)
        self.names = list(dict.fromkeys(self._column_names))
        """The sensors that get a forecast."""

        def per_column(name: str, for_newcomers: NDArray | float) -> NDArray:
            trained = bundle.arrays[f"forecast.{name}"]
            whole = np.full((*trained.shape[:-1], len(sensors)), for_newcomers, trained.dtype)
            whole[..., : trained.shape[-1]] = trained
            return whole

        unbounded = np.array([[-np.inf], [np.inf]])
        self._records = per_column("records", unbounded)
        self._bounds = tightest(per_column("bounds", unbounded), known_bounds(sensors))[..., None]
        unchanged = per_column("unchanged", False)
        # A graph that reads no slot lags has one fixed scale for each sensor, and so none for these.
        self._unscaled = np.flatnonzero(unchanged & (not spec.slot_lags))
        self._trained_quanta = 10.0 ** np.array(spec.decimals)[:, None]
        self._feedback = Feedback(
            spec.horizon, per_column("least_reach", 0), new_adaptation(unchanged, spec.falls_back)
        )
        if "forecast.losses" in bundle.arrays:
            self._feedback.adaptation.losses[:] = per_column("losses", 0)
        self._newest: int | None = None

        may_warn = per_column("may_warn", True)
        self._warning = EarlyWarning(manifest.sensors, self._drafting.columns, may_warn, spec.horizon, manifest.step)
        self.keys = self._warning.keys
        nodes = len(spec.nodes) + len(sensors) - len(spec.decimals)
        self._rows_at_once = max(1, _NUMBERS_AT_ONCE // (nodes * (spec.channels + 8 * spec.horizon)))

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        wanted = self._wanted(steps, out.wanted_from)
        # Steps that get no forecast cost little, so a part is sized by those that do.
        cuts = np.flatnonzero(wanted)[self._rows_at_once :: self._rows_at_once].tolist()
        for start, stop in zip([0, *cuts], [*cuts, len(steps)], strict=True):
            self._forecast(steps[start:stop], distrusted, wanted[start:stop], out)
        self._newest = int(steps.time[-1])

    def excuse(self, sensors: Collection[int], out: Output) -> None:
        self._warning.dismiss(sensors, out)

    def save_state(self) -> TaskState | None:
        if self._newest is None:
            return None
        return self._feedback.adaptation.saved(self._column_names, self._manifest, self._newest)

    def restore_state(self, state: TaskState) -> None:
        if self._feedback.adaptation.restore(state, self._column_names, self._manifest):
            self._feedback.learned_until = state.time // self._step

    def _wanted(self, steps: Steps, wanted_from: int) -> NDArray[np.bool_]:
        """The steps that get a forecast. While warming, only those that a restored state has yet to score."""
        feedback = self._feedback
        numbers = steps.time // self._step
        scored = numbers % feedback.stride == 0
        wanted = steps.time >= wanted_from
        if self.sampled:
            wanted &= scored | self._warning.is_near(steps)
        if feedback.learned_until > -NEVER:
            caught_up_from = max(feedback.learned_until, wanted_from // self._step - _MOST_CAUGHT_UP * feedback.stride)
            wanted |= scored & (numbers > caught_up_from - feedback.delay)
        return wanted

    def _forecast(self, steps: Steps, distrusted: NDArray[np.bool_], wanted: NDArray[np.bool_], out: Output) -> None:
        value, inputs, answer = self._drafting.push(steps, distrusted, wanted)
        rows = np.flatnonzero(wanted)
        truth = np.where(distrusted[self._columns], np.nan, value)
        drafts = self._drafts(inputs, answer, ~np.isnan(truth[rows]))
        bands = self._feedback.correct(steps.time // self._step, truth, rows, drafts)  # (steps, 3, columns, horizon)
        if not (read := steps.time[rows] >= out.wanted_from).any():
            return
        if not read.all():
            rows, inputs, bands = (each[read] for each in (rows, inputs, bands))
        follow_runaways(bands, inputs, self._records)
        self._angles.join(bands.transpose(1, 0, 3, 2))
        bands = bands.swapaxes(0, 1)
        bands = rounded_within(bands, self._quanta(bands), self._bounds, inputs[..., HELD, None]).swapaxes(0, 1)
        given = (inputs[..., SILENCE] <= LONGEST_SILENCE) & np.isfinite(bands).all((1, 3))
        given[:, self._angles.sine] = False
        self._report(steps.time[rows], bands, given, out)
        if self.keys:
            values = np.where(given[..., None], bands[:, 0], np.nan)
            self._warning.check(steps[rows], inputs, values, distrusted, out)

    def _drafts(self, inputs: NDArray, answer: NDArray, sound: NDArray[np.bool_]) -> Drafts:
        rivals = answer[:, [0, 3, 0]]
        rivals[:, 2] = inputs[..., :1]
        reach = np.abs(answer[:, 1:3] - answer[:, :1])
        if len(self._unscaled):  # their recent range must serve
            reach[:, :, self._unscaled] += np.ptp(inputs[:, None, self._unscaled, : len(LAGS)], axis=3, keepdims=True)
        return Drafts(rivals, reach, sound)

    def _quanta(self, bands: NDArray) -> NDArray[np.float64]:
        """One over the last digit's unit, to broadcast against `bands`. A newcomer's follows the size of its values."""
        trained = self._trained_quanta
        if len(trained) == len(self._columns):
            return trained
        size = np.abs(bands[:, :, len(trained) :]).max((0, 3))[..., None].astype(np.float64)  # (steps, newcomers, 1)
        digits = _NEWCOMERS_DIGITS - np.ceil(np.log10(np.where(size > 1e-25, size, 1000)))
        return np.concatenate([np.broadcast_to(trained, (len(size), *trained.shape)), 10**digits], 1)

    def _report(self, time: NDArray[np.int64], bands: NDArray, given: NDArray[np.bool_], out: Output) -> None:
        for instant, band, shown in zip(time.tolist(), bands, given, strict=True):
            names = self._column_names
            if not shown.all():
                names = [names[column] for column in np.flatnonzero(shown).tolist()]
                band = band[:, shown]
            tables = (dict(zip(names, paths, strict=True)) for paths in band.tolist())
            out.results.append(Forecast(to_datetime(instant), *tables))
