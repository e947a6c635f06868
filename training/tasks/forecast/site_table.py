"""From a job to the table that `forecast` trains on: which steps, which sensors, and who neighbours whom."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.current import Current
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.tasks.angle_parts import AngleParts, with_angles_twice
from edge_runtime.tasks.forecast.bridge import BridgeWeights
from edge_runtime.tasks.forecast.seasons import is_weekend
from edge_runtime.tasks.forecast.spec import Spec
from edge_runtime.times import spoken
from training.core.blackouts import without_blackouts
from training.core.job import Job, NotEnoughData
from training.core.scaling import without_wild
from training.models.neighbour_regression import newcomers
from training.tasks.forecast import plan
from training.tasks.forecast.edges import edge_weights
from training.tasks.forecast.layout import spec_of
from training.tasks.forecast.neighbours import affinity, fit_bridge, strongest
from training.tasks.forecast.network import Units
from training.tasks.forecast.settings import Settings
from training.tasks.forecast.tuning import TUNING

_MOST_ROWS = 150_000
_MOST_CELLS = 8_000_000
"""Of a longer history, the newest part is used."""
_FEWEST_ROWS = 100
_FEWEST_READINGS = 30
_YOUNG_CELLS = 50_000
"""With fewer, the network has little to learn, and a fifth of the time is held out in place of a tenth."""


@dataclass(frozen=True)
class SiteTable:
    """Columns are the graph's nodes. All that was fitted saw only the rows before `cut`."""

    spec: Spec
    sensors: list[Sensor]
    time: NDArray[np.int64]
    value: NDArray[np.float32]
    cut: int
    tame: NDArray[np.float32]
    """The rows before `cut`, without wild readings."""
    index: NDArray[np.int64]
    """Each node, then its neighbours."""
    units: Units
    bridge: BridgeWeights
    clock: tuple[bool, bool]
    """Whether the history can teach the time of day, and the weekend."""
    is_cut_short: bool

    def named_neighbours(self) -> dict[str, list[str]]:
        names = [sensor.name for sensor in self.sensors]
        rows = self.index[: len(self.spec.decimals)].tolist()
        return {names[own]: list(dict.fromkeys(names[n] for n in row if names[n] != names[own])) for own, *row in rows}


def site_table(job: Job, settings: Settings) -> SiteTable:
    sensors = job.history.sensors
    measured = sum(sensor.kind == "measurement" for sensor in sensors)
    if not measured:
        raise NotEnoughData("it needs a sensor that measures something, such as a temperature")
    horizon = settings.horizon_steps(job.step, measured)
    edges = edge_weights(job.site.folder / settings.edges, sensors, job.site) if settings.edges else None
    recorded = without_blackouts(job)
    steps = recorded[-min(_MOST_ROWS, max(_MOST_CELLS // len(sensors), 10 * horizon)) :]
    if len(steps) < (needed := max(_FEWEST_ROWS, 8 * horizon)):
        raise NotEnoughData(
            f"to look {horizon} steps ahead it needs {needed} steps ({spoken(needed * job.step)}) of history, "
            f"and has {len(steps)}"
        )
    held_out = len(steps) // (5 if len(steps) * measured < _YOUNG_CELLS else 10)
    cut = len(steps) - max(held_out, 2 * horizon)

    columns = np.array(with_angles_twice(sensors, range(len(sensors))))
    value = AngleParts(sensors, columns.tolist()).split(Current(sensors, columns.tolist(), job.step)(steps))
    tame = without_wild(value[:cut])
    edges = None if edges is None else edges[np.ix_(columns, columns)]
    count, kept, index = _graph(tame, [sensors[n] for n in columns], edges, horizon, settings.neighbours)
    nodes = columns[kept].tolist()
    linked = [sensors[node] for node in nodes]
    tame = tame[:, kept]
    units = Units.of(tame, linked, horizon)

    days, weeks = plan.days_and_weeks(settings, horizon, job.step, len(nodes))
    spec = spec_of(horizon, job.step, days, weeks, nodes, plan.decimals(units)[:count])
    spec = msgspec.structs.replace(spec, falls_back=settings.fallback, recent_steps=TUNING.recent_steps)
    bridge = fit_bridge(tame, index, units.scaler)
    if settings.method == "st-gat":
        spec = msgspec.structs.replace(spec, views=[], slot_lags=[], serves_newcomers=False)
        bridge = BridgeWeights.holding(units.scaler.centre)
    clock = _clock(steps.time[:cut], job)
    return SiteTable(
        spec, linked, steps.time, value[:, kept], cut, tame, index, units, bridge, clock, len(steps) < len(recorded)
    )


def _graph(
    value: NDArray, sensors: Sequence[Sensor], edges: NDArray | None, horizon: int, neighbours: int
) -> tuple[int, NDArray[np.intp], NDArray[np.int64]]:
    """How many columns get a forecast; the nodes' columns, which begin with those; and each node's neighbours."""
    kinds = np.array([sensor.kind for sensor in sensors])
    heard = (~np.isnan(value)).sum(0) >= _FEWEST_READINGS
    forecast = np.flatnonzero(heard & (kinds == "measurement"))
    if not len(forecast):
        raise NotEnoughData(f"it needs a measurement with values in {_FEWEST_READINGS} steps or more")
    usable = np.concatenate([forecast, np.flatnonzero(heard & ~np.isin(kinds, ("measurement", "category")))])
    strength = affinity(value[:, usable], horizon) * ~newcomers(value[:, usable])
    if edges is not None:
        strength = edges[np.ix_(usable, usable)] * (1 + 1e-4 * strength)  # the data only settle ties
    kept = np.unique(strongest(strength, neighbours)[: len(forecast)])
    return len(forecast), usable[kept], strongest(strength[np.ix_(kept, kept)], neighbours)


def _clock(time: NDArray[np.int64], job: Job) -> tuple[bool, bool]:
    """A clock learned from one day would replay that day."""
    days = len(time) * job.step / 86400
    weekend = is_weekend(time_of_week(time[:: max(1, len(time) // 500)], job.site.timezone)).mean()
    return days >= 2, bool(days >= 4 and 0.1 < weekend < 0.6)
