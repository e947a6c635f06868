"""Teaches the pretrained network the earlier time of a site, and calibrates and scores it on the rest."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import FrozenGraph
from edge_runtime.bundle.manifest import Score, TaskEntry
from edge_runtime.engine.engine import Engine
from edge_runtime.settings import plain
from edge_runtime.tasks.forecast.drafting import NEWCOMERS
from edge_runtime.tasks.forecast.spec import TRUSTED
from edge_runtime.tasks.results import Result
from edge_runtime.times import micros, spoken
from export.compact import compacted
from export.freeze import freeze
from training.core.bounds import learned_bounds
from training.core.job import Job, Part
from training.core.listing import listed
from training.tasks.forecast import plan
from training.tasks.forecast.calibrate import (
    bands_of,
    calibrate_intervals,
    choose_linear,
    drop_idle_networks,
    judge_rivals,
)
from training.tasks.forecast.evaluate import COVERED, SHARE_OF_LAST, evaluate
from training.tasks.forecast.examples import ExampleMaker, ForecastExamples
from training.tasks.forecast.forecaster import Forecaster, mirror_of
from training.tasks.forecast.learn import batch_rows, learn
from training.tasks.forecast.network import Network
from training.tasks.forecast.settings import Settings
from training.tasks.forecast.site_network import PretrainedNetwork, SiteNetwork
from training.tasks.forecast.site_table import SiteTable, site_table
from training.tasks.forecast.st_gat import StGat
from training.tasks.forecast.tuning import TUNING

_TAUGHT_CELLS = 300_000
_HELD_OUT_CELLS = 35_000
_HELD_OUT_NUMBERS = 2_000_000
"""Cells times the horizon."""
_HELD_OUT_OUTAGES = 0.3
_LINEAR_ROWS = 3000
_READINGS_AT_ONCE = 20_000


def train(job: Job) -> Part:
    settings = job.site.task("forecast", Settings)
    table = site_table(job, settings)
    spec = table.spec
    cut = table.cut
    rng = np.random.default_rng(job.site.general.seed)
    steps = _optimiser_steps(settings, table)
    model = _untrained(settings, table, job.step)
    whole = ExampleMaker(spec, table.bridge, job.step, job.site.timezone, table.time, table.value, model.describe)
    earlier = replace(whole, time=table.time[:cut], value=table.value[:cut])

    cells = min(_HELD_OUT_CELLS, _HELD_OUT_NUMBERS // spec.horizon)
    rows = _some(np.arange(cut, len(table.value) - 1), cells // len(spec.nodes), rng)
    ahead = np.arange(1, spec.horizon + 1)
    clean = ForecastExamples.joined(whole.examples(rows, ahead, whole.value), len(rows))
    _teach(model, table, earlier, clean, steps, rng)
    model.eval()
    if settings.fallback and settings.method == "default":
        choose_linear(model, table.index, table.units, _for_regression(earlier, table, rng), clean)

    horizons = (len(table.value) - cut) / spec.horizon
    draws = int(np.clip(cells // clean.recent[..., 0].numel(), 1, 3))
    heard = (whole.with_outages(_HELD_OUT_OUTAGES, rng) for _ in range(draws))
    parts = (part for value in heard for part in whole.examples(rows, ahead, value))
    holed = ForecastExamples.joined(parts, draws * len(rows))
    if model.pretrained:
        drop_idle_networks(model, clean, holed)
    calibrate_intervals(model, clean, False, table.units, horizons)
    calibrate_intervals(model, holed, True, table.units, horizons)
    losses, wins = judge_rivals(bands_of(model, clean), clean, horizons)

    arrays = _arrays(table) | {"losses": losses, "may_warn": wins}
    samples = np.concatenate([inputs for _, inputs in whole.inputs(_some(rows, 8, rng), whole.with_outages(0.2, rng))])
    entry = TaskEntry(lookback=spec.lookback(job.step), spec=plain(spec), neighbours=table.named_neighbours())
    part = Part(entry, _graphs(model, table, job.step, samples), {f"forecast.{n}": a for n, a in arrays.items()})
    scores = _scores(job, part, int(table.time[max(cut, len(table.time) - len(rows) - 1)]))
    if any(score.name == SHARE_OF_LAST and score.value >= 1 for score in scores):
        wins[:] = False
    notes = _notes(job, table, model, wins)
    return replace(part, entry=msgspec.structs.replace(entry, scores=scores, notes=notes))


def _optimiser_steps(settings: Settings, table: SiteTable) -> int:
    if settings.steps or settings.method == "st-gat":
        return settings.steps or TUNING.st_gat_steps
    steps = TUNING.passes * table.cut / batch_rows(len(table.index))
    return int(np.clip(steps, TUNING.fewest_steps, TUNING.most_steps))


def _untrained(settings: Settings, table: SiteTable, step: float) -> Forecaster:
    spec = table.spec
    units = table.units
    shape = len(spec.decimals), spec.horizon
    if settings.method == "st-gat":
        return Forecaster([StGat(units, table.index, spec.horizon)], None, *shape)
    pretrained = PretrainedNetwork(spec, step, table.index, units.move)
    networks = [SiteNetwork(spec, step, table.index, units, table.clock) for _ in range(settings.networks)]
    model = Forecaster(networks, pretrained, *shape)
    if step >= TUNING.mirrored_from:
        model.mirror = mirror_of(spec)
    return model


def _teach(
    model: Forecaster,
    table: SiteTable,
    earlier: ExampleMaker,
    clean: ForecastExamples,
    steps: int,
    rng: np.random.Generator,
) -> None:
    networks = [network for network in model.networks if isinstance(network, Network)]
    leads = networks[0].leads
    nodes = len(table.index)
    shares = (0.0,) if isinstance(networks[0], StGat) else TUNING.outage_shares
    most = min(_TAUGHT_CELLS // nodes, steps * batch_rows(nodes) // 2) // len(shares)
    rows = [_some(np.arange(table.cut - 1), most, rng) for _ in shares]
    parts = (
        part
        for share, taken in zip(shares, rows, strict=True)
        for part in earlier.examples(taken, leads, earlier.with_outages(share, rng), rng)
    )
    taught = ForecastExamples.joined(parts, sum(map(len, rows)))
    checked = replace(clean, future=clean.future[..., np.minimum(leads, table.spec.horizon) - 1])
    for number, network in enumerate(networks, 1):
        title = "forecast" if len(networks) == 1 else f"forecast {number} of {len(networks)}"
        learn(title, network, table.units, taught, checked, steps)
        for weight in network.parameters():  # half the digits forecast as well, and halve the bundle
            weight.data = weight.data.half().float()


def _for_regression(earlier: ExampleMaker, table: SiteTable, rng: np.random.Generator) -> ForecastExamples:
    """With no views and no features, which the regression does not read, and no wild readings."""
    spec = msgspec.structs.replace(table.spec, views=[], slot_lags=[])
    maker = replace(earlier, spec=spec, value=table.tame, describe=lambda inputs: ())
    most = 6_000_000 // (len(spec.nodes) * (spec.channels + spec.horizon))
    rows = _some(np.arange(table.cut - 1), int(np.clip(most, 800, _LINEAR_ROWS)), rng)
    return ForecastExamples.joined(maker.examples(rows, np.arange(1, spec.horizon + 1), maker.value), len(rows))


def _some(rows: NDArray[np.intp], most: int, rng: np.random.Generator) -> NDArray[np.intp]:
    most = max(most, 8)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _arrays(table: SiteTable) -> dict[str, NDArray]:
    count = len(table.spec.decimals)
    past = table.tame[:, :count]
    records = plan.records(past)
    records[:, [sensor.angle for sensor in table.sensors[:count]]] = [[-np.inf], [np.inf]]
    return vars(table.bridge) | {
        "records": records,
        "bounds": learned_bounds(past, table.sensors[:count]),
        "least_reach": plan.least_reach(table.units)[:count],
        "unchanged": table.units.move[:count] == 0,
    }


def _graphs(model: Forecaster, table: SiteTable, step: float, samples: NDArray) -> dict[str, FrozenGraph]:
    spec = table.spec
    graphs = {"forecast": freeze(model, {"readings": samples}, ["forecast"])}
    if spec.serves_newcomers:
        alone = PretrainedNetwork(spec, step, np.zeros((1, 1), np.int64), np.zeros(1))
        liveliest = int(np.argmax(table.units.move / table.units.scaler.scale + samples[..., TRUSTED].min(0)))
        graph = Forecaster([], alone, 1, spec.horizon)
        graphs[NEWCOMERS] = freeze(graph, {"readings": samples[:, [liveliest]]}, ["forecast"])
    return {name: replace(graph, model=compacted(graph.model)) for name, graph in graphs.items()}


def _notes(job: Job, table: SiteTable, model: Forecaster, wins: NDArray[np.bool_]) -> list[str]:
    spec = table.spec
    names = np.array([sensor.name for sensor in table.sensors[: model.sensors]])
    notes = [f"Looks {spec.horizon} steps ({spoken(spec.horizon * job.step)}) ahead"]
    notes[0] += f", with views of {len(spec.views)} earlier day(s)." if spec.views else "."
    if table.is_cut_short:
        notes.append(f"Trained on the newest {spoken(len(table.time) * job.step)} of the history.")
    if not model.networks:
        notes.append("Uses the pretrained network as it is: this history taught it nothing more.")
    if model.linear:
        notes.append(f"Uses a linear model, which beat the network, for: {listed(names[model.linear.sensors])}.")
    if not wins.all():
        whom = listed(names[~wins]) if wins.any() else "any sensor"
        notes.append(
            f"The forecast did not beat the last value on held-out time, so it raises no early warning, for {whom}. "
            "A steady climb or fall toward a limit still does."
        )
    measured = [sensor.name for sensor in job.history.sensors if sensor.kind == "measurement"]
    if untrained := [name for name in measured if name not in set(names.tolist())]:
        what = "Forecast from their own past alone" if spec.serves_newcomers else "No forecast"
        notes.append(f"{what}, for lack of readings to train on: {listed(untrained)}.")
    return notes


def _scores(job: Job, part: Part, since: int) -> list[Score]:
    bundle = job.bundle({"forecast": part})
    engine = Engine(bundle)
    readings = job.history.between(since - micros(bundle.lookback), job.history.end).readings

    def results() -> Iterator[Result]:
        for start in range(0, len(readings), _READINGS_AT_ONCE):
            yield from engine.feed(readings[start : start + _READINGS_AT_ONCE], wanted_from=since).results

    # The intervals were fitted to this same time, so their coverage of it says nothing.
    return [score for score in evaluate(job, bundle, results(), since) if score.name != COVERED]
