"""Trains the task on the earlier time, and calibrates and scores it on the last tenth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from edge_runtime.bundle.manifest import Score, TaskEntry
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.settings import plain
from edge_runtime.stream.current import Current
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.tasks.forecast.seasons import is_weekend
from edge_runtime.tasks.forecast.spec import Spec
from edge_runtime.tasks.results import Result
from edge_runtime.times import DAY, micros, spoken
from export.freeze import freeze
from training.core.blackouts import without_blackouts
from training.core.job import Job, NotEnoughData, Part
from training.models.neighbour_regression import newcomers
from training.tasks.forecast.attention_forecaster import AttentionForecaster
from training.tasks.forecast.calibrate import choose_last_value, choose_linear, widen_intervals
from training.tasks.forecast.edges import edge_weights
from training.tasks.forecast.evaluate import COVERED, evaluate
from training.tasks.forecast.examples import Examples, Source, outages, roughen
from training.tasks.forecast.forecaster import Ensemble, Forecaster, Network, Units
from training.tasks.forecast.learn import MANY_SENSORS, learn, units_of
from training.tasks.forecast.neighbours import affinity, fit_bridge, no_bridge, strongest
from training.tasks.forecast.plan import bounds, memory, records, tamed
from training.tasks.forecast.settings import Settings
from training.tasks.forecast.st_gat import StGat

_MOST_ROWS, _MOST_CELLS = 150_000, 8_000_000
"""Of a longer history, the newest part is used."""
_TRAINING_NUMBERS, _HELD_OUT_NUMBERS = 60_000_000, 6_000_000
_FEWEST_ROWS, _FEWEST_READINGS = 100, 30
_OUTAGE_SHARES = (0.0, 0.15, 0.4)
_OUTAGE_DRAWS = 3
_ROWS_FOR_EDGE_WEIGHTS = 5000
"""With fewer rows, weights of its own for each edge only memorise them."""
_NETWORKS, _A_QUICK_TRY = 3, 500
_LINEAR_ROWS = 800
_READINGS_AT_ONCE = 20_000


def train(job: Job) -> Part:
    settings, sensors = job.site.task("forecast", Settings), job.history.sensors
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
    cut = len(steps) - max(len(steps) // 10, 2 * horizon)
    value = Current(sensors, range(len(sensors)), job.step)(steps)
    forecast, nodes, index = _graph(value[:cut], sensors, edges, horizon, settings.neighbours)
    value, linked = value[:, nodes], [sensors[node] for node in nodes]
    calm = tamed(value[:cut])
    units, weight = units_of(calm, linked, horizon)
    slot, days, weeks = memory(settings, horizon, job.step, len(nodes), cut)
    decimals = _decimals(units)[:forecast]
    spec = Spec(horizon=horizon, nodes=nodes, decimals=decimals, slot=slot, days=days, weeks=weeks)
    is_plain = settings.method == "st-gat"
    bridge = no_bridge(calm) if is_plain else fit_bridge(calm, index)
    whole = Source(spec, bridge, job.step, job.site.timezone, steps.time, value)
    earlier = replace(whole, time=steps.time[:cut], value=value[:cut])

    rng = np.random.default_rng(job.site.general.seed)
    rows = _some(np.arange(cut, len(value) - 1), _HELD_OUT_NUMBERS, spec, rng)
    clean = whole.examples(rows)
    draws = min(_OUTAGE_DRAWS, max(1, _HELD_OUT_NUMBERS // clean.inputs.size))
    with_outages = Examples.joined([whole.examples(rows, outages(value.shape, 0.3, rng)) for _ in range(draws)])
    network = Ensemble(units, _networks(settings, units, index, earlier))
    learn(network, weight, _training_examples(earlier, is_plain, settings.steps, rng), clean, settings.steps)
    model = Forecaster(network, forecast, horizon).eval()
    if settings.fallback:
        choose_last_value(model, clean, with_outages)
    widen_intervals(model, clean, with_outages, len(value) - cut)
    if settings.fallback and not is_plain:
        sample = _some(np.arange(cut - 1), _HELD_OUT_NUMBERS, spec, rng, _LINEAR_ROWS)
        choose_linear(model, index, replace(earlier, value=calm).examples(sample), clean)

    names = [sensor.name for sensor in linked]
    entry = TaskEntry(
        lookback=spec.lookback(job.step),
        spec=plain(spec),
        neighbours={names[own]: [names[n] for n in row if n != own] for own, *row in index[:forecast].tolist()},
        notes=_notes(job, spec, model, len(steps), len(recorded)),
    )
    samples = with_outages.inputs[np.linspace(0, len(rows) - 1, 8).astype(int)]
    graphs = {"forecast": freeze(model, {"readings": samples}, ["forecast"])}
    past = calm[:, :forecast]
    arrays = vars(bridge) | {"records": records(past), "bounds": bounds(past, linked[:forecast])}
    arrays["unchanged"] = np.nanmin(past, 0) == np.nanmax(past, 0)
    part = Part(entry, graphs, {f"forecast.{name}": array for name, array in arrays.items()})
    scores = _scores(job, part, int(steps.time[max(cut, len(steps) - len(rows) - 1)]))
    return replace(part, entry=msgspec.structs.replace(entry, scores=scores))


def _graph(
    value: NDArray, sensors: Sequence[Sensor], edges: NDArray | None, horizon: int, neighbours: int
) -> tuple[int, list[int], NDArray[np.int64]]:
    """How many sensors get a forecast; the nodes, which begin with those; and each node's neighbours."""
    kinds, heard = np.array([sensor.kind for sensor in sensors]), (~np.isnan(value)).sum(0) >= _FEWEST_READINGS
    forecast = np.flatnonzero(heard & (kinds == "measurement"))
    if not len(forecast):
        raise NotEnoughData(f"it needs a measurement with values in {_FEWEST_READINGS} steps or more")
    usable = np.concatenate([forecast, np.flatnonzero(heard & ~np.isin(kinds, ("measurement", "category")))])
    strength = affinity(tamed(value[:, usable]), horizon) * ~newcomers(value[:, usable])
    if edges is not None:
        strength = edges[np.ix_(usable, usable)] * (1 + 1e-4 * strength)  # the data only settle ties
    kept = np.unique(strongest(strength, neighbours)[: len(forecast)])
    return len(forecast), usable[kept].tolist(), strongest(strength[np.ix_(kept, kept)], neighbours)


def _decimals(units: Units) -> list[int]:
    finest = np.maximum(units.move / 100, 1e-6 * np.abs(units.centre))  # float32 has seven digits
    most = np.where(units.centre == 0, 9, 30)  # a sensor that stayed at 0 has shown no scale
    return np.ceil(-np.log10(finest)).clip(3, most).astype(int).tolist()


def usual_networks(nodes: int) -> int:
    return _NETWORKS - (nodes > MANY_SENSORS)


def _networks(settings: Settings, units: Units, index: NDArray[np.int64], source: Source) -> list[Network]:
    if settings.method == "st-gat":
        return [StGat(units, torch.tensor(index), source.spec.horizon)]
    days = len(source.time) * micros(source.step) / DAY
    weekend = is_weekend(time_of_week(source.time[:: max(1, len(source.time) // 500)], source.timezone)).mean()
    knows = days >= 2, days >= 4 and 0.1 < weekend < 0.6  # a clock learned from one day would replay that day
    per_edge = len(source.time) >= _ROWS_FOR_EDGE_WEIGHTS
    usual = usual_networks(len(index))
    count = settings.networks or (1 if settings.steps and settings.steps < _A_QUICK_TRY else usual)
    return [AttentionForecaster(units, torch.tensor(index), source.spec, knows, per_edge) for _ in range(count)]


def _training_examples(source: Source, plain: bool, steps: int | None, rng: np.random.Generator) -> Iterator[Examples]:
    shares = _OUTAGE_SHARES[:1] if plain else _OUTAGE_SHARES
    numbers = _TRAINING_NUMBERS * min(1, (steps or 1000) / 1000) / len(shares)
    for share in shares:
        rows = _some(np.arange(len(source.value) - 1), numbers, source.spec, rng)
        examples = source.examples(rows, outages(source.value.shape, share, rng), wrap=True)
        roughen(examples.inputs, rng)
        yield examples


def _some(
    rows: NDArray[np.intp], numbers: float, spec: Spec, rng: np.random.Generator, least: int = 16
) -> NDArray[np.intp]:
    """As many of `rows` as make examples of that size in all."""
    most = max(least, int(numbers / (len(spec.nodes) * (spec.channels + spec.horizon))))
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _notes(job: Job, spec: Spec, model: Forecaster, rows: int, recorded: int) -> list[str]:
    sensors, forecast = job.history.sensors, spec.nodes[: model.sensors]
    views = [f"{count} earlier {unit}(s)" for unit, count in (("day", spec.days), ("week", spec.weeks)) if count]
    notes = [f"Looks {spec.horizon} steps ({spoken(spec.horizon * job.step)}) ahead"]
    notes[0] += f", with views of {' and '.join(views)}." if views else "."
    if rows < recorded:
        notes.append(f"Trained on the newest {spoken(rows * job.step)} of the history.")
    names, linear = [sensors[node].name for node in forecast], model.linear.index[:, 0].tolist() if model.linear else []
    if linear:
        notes.append(f"Uses a linear model, which beat the network, for: {', '.join(names[n] for n in linear)}.")
    if last := [name for n, name in enumerate(names) if model.use_last[0, n] and n not in linear]:
        notes.append(f"Uses the last value, which training did not beat on held-out time, for: {', '.join(last)}.")
    measured = {index for index, sensor in enumerate(sensors) if sensor.kind == "measurement"}
    if left_out := [sensors[index].name for index in sorted(measured - set(forecast))]:
        notes.append(f"No forecast, for lack of readings, for: {', '.join(left_out)}.")
    return notes


def _scores(job: Job, part: Part, since: int) -> list[Score]:
    bundle = job.bundle({"forecast": part})
    engine, readings = Engine(bundle), job.history.between(since - micros(bundle.lookback), job.history.end).readings

    def results() -> Iterator[Result]:
        for start in range(0, len(readings), _READINGS_AT_ONCE):
            yield from engine.feed(readings[start : start + _READINGS_AT_ONCE], wanted_from=since).results

    # The intervals were fitted to this same time, so their coverage of it says nothing.
    return [score for score in evaluate(job, bundle, results(), since) if score.name != COVERED]
