"""From a history to the expectation model's share of a bundle."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import TaskEntry
from edge_runtime.data.angles import shorter_way
from edge_runtime.expectation import NAME
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.inputs import Standardiser
from edge_runtime.expectation.model import Expectation
from edge_runtime.expectation.profile import clock_terms, profile_at
from edge_runtime.expectation.relations import no_relations
from edge_runtime.expectation.spec import PAST_STEPS, RunSensor, Spec
from edge_runtime.settings import plain
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.steps import Steps
from edge_runtime.times import DAY, SECOND, micros
from export.freeze import freeze
from training.core.job import Job, Part
from training.models.expectation.daily_profile import fit_profile
from training.models.expectation.members import JUDGED, healthy_history
from training.models.expectation.network import INPUTS, OUTPUTS, PEERS, ExpectationNetwork, StepInputs
from training.models.expectation.seasons import SeasonFit, fit_seasons
from training.models.expectation.step_fit import fit_step, innovations
from training.models.expectation.tuning import TUNING
from training.models.neighbour_estimate import NeighbourEstimate
from training.models.neighbour_regression import choose_neighbours, newcomers

_FIT_ROWS = 2**14
_FIT_CELLS = 2**19
_LEAST_FIT_ROWS = 1024
_DAY_STEPS = 24, 7200
_LEAST_BLOCK = 24


@dataclass(frozen=True)
class Pace:
    """How quickly the model adapts."""

    day: int
    """The time over which a level or a peak counts as one: a day, unless that is very many or very few steps."""
    block_steps: int
    adapts: bool

    @classmethod
    def of(cls, step_seconds: float, accept_after: float | None) -> "Pace":
        """A short `accept_after` shortens the day. One of 0 stops all adapting."""
        day_steps = int(np.clip(min(DAY / SECOND, accept_after or np.inf) / step_seconds, *_DAY_STEPS))
        block_steps = max(_LEAST_BLOCK, day_steps // 4)
        return cls(round(day_steps / block_steps) * block_steps * micros(step_seconds), block_steps, accept_after != 0)


@dataclass(frozen=True)
class FittedExpectation:
    """The model, and the means to see the history as it does."""

    part: Part
    bundle: Bundle
    """With nothing but the model."""
    pace: Pace
    steps: Steps
    """The history without what must not become normal."""
    seasons: SeasonFit
    optimism: NDArray
    """(2, members): how much larger residuals and surprises are on new time than on the history itself."""

    def start(self) -> Expectation:
        return Expectation(self.bundle)

    def through(self, model: Expectation, rows: slice, as_if_new: bool = True) -> Iterator[Comparison]:
        """Takes a model through these rows, by default with residuals as large as they will be on new time."""
        model.baselines.level = self.seasons.path[self.seasons.block[rows.start]]
        model.time = int(self.steps.time[rows.start])
        for block in model.blocks(self.steps[rows]):
            seen = model.compare(block)
            model.learn(seen, np.zeros(seen.reading.shape, bool))
            if as_if_new:
                seen.spread = seen.spread / self.optimism[0]
                seen.surprise = seen.surprise * self.optimism[1]
            yield seen


def fit_expectation(job: Job, run_sensors: list[RunSensor], pace: Pace) -> FittedExpectation:
    healthy = healthy_history(job, run_sensors)
    step = micros(job.step)
    spec = Spec(
        members=healthy.members, block=pace.block_steps, run_sensors=run_sensors, longest_quiet=healthy.longest_quiet
    )
    sensors = [job.history.sensors[each.sensor] for each in spec.members]
    inputs = Standardiser(spec, job.history.sensors, step)
    time = healthy.steps.time
    standard = shorter_way(inputs.standard(healthy.value), inputs.turns)
    clock = time_of_week(time, job.site.timezone)
    profile = fit_profile(standard, time, clock, step)
    daily = profile_at(profile.table, clock)
    seasons = fit_seasons(standard - daily, time, pace.block_steps, step, pace.day, pace.adapts)
    members = spec.members
    arrays = {f"{NAME}.profile": profile.table} | no_relations(len(sensors))
    graphs = {}
    neighbours = {}
    optimism = np.ones((2, len(members)))
    if members:
        least = np.array([each.resolution / each.scale for each in members])
        judged = np.array([sensor.kind in JUDGED for sensor in sensors])
        barred = (inputs.turns > 0) | newcomers(standard)
        # Baselines that all move alike leave every linear relation as it is, so relations are found with those.
        given = _inputs(standard, daily, seasons.paths[0][seasons.block], time, clock, step, inputs.turns)
        index = _neighbours(given, barred)
        cluster = _clusters(NeighbourEstimate.fit(given.departure.numpy(), index=index, least_scale=least))
        seasons = seasons.agreed_in(cluster)
        given = _inputs(standard, daily, seasons.path[seasons.block], time, clock, step, inputs.turns)
        level = NeighbourEstimate.fit(given.departure.numpy(), (), index, least, profile.optimism, ~judged)
        moves = (given.changes[:, -TUNING.peer_span :].mean(1) - given.profile_change).numpy()
        network = ExpectationNetwork(level, least / 2, *_peers(moves, barred | ~judged))
        optimism = np.stack(
            [
                level.optimism,
                fit_step(network, given, judged, ~seasons.wanders, np.isfinite(standard).sum(axis=0) * step >= 2 * DAY),
            ]
        )
        spread = level.spread()
        with torch.no_grad():
            step_spread = network(*(each[:_LEAST_FIT_ROWS] for each in given))[3].median(0).values
        real = [each[np.linspace(0, len(each) - 1, 24).astype(int)].numpy() for each in given]
        graphs[NAME] = freeze(network, dict(zip(INPUTS, real, strict=True)), OUTPUTS)
        members = [
            replace(
                member,
                baseline=float(seasons.path[-1, column]),
                rate=float(seasons.rate[column]),
                sway=float(level.scale[column]),
                spread=float(spread[column]),
                step_spread=float(step_spread[column]),
                wanders=bool(seasons.wanders[column]),
                cluster=int(cluster[column]) if np.count_nonzero(cluster == cluster[column]) > 1 else None,
                related=bool(explained < TUNING.related),
            )
            for column, (member, explained) in enumerate(zip(members, level.explained(), strict=True))
        ]
        neighbours = {name: others for name, others in level.named(sensors).items() if others}
        relations = level.index, level.weights(), network.peers, network.peer_gains
        arrays |= {name: each.numpy() for name, each in zip(no_relations(0), relations, strict=True)}

    spec = replace(spec, members=members)
    entry = TaskEntry(lookback=PAST_STEPS * job.step, spec=plain(spec), neighbours=neighbours, notes=healthy.notes)
    part = Part(entry, graphs, arrays)
    return FittedExpectation(part, job.bundle({NAME: part}), pace, healthy.steps, seasons, optimism.astype(np.float32))


def _inputs(
    standard: NDArray, daily: NDArray, baseline: NDArray, time: NDArray, clock: NDArray, step: int, turns: NDArray
) -> StepInputs:
    """What the graph would be given at an even sample of the steps."""
    count = min(len(time), max(_LEAST_FIT_ROWS, min(_FIT_ROWS, _FIT_CELLS // standard.shape[1])))
    rows = np.sort(np.random.default_rng(0).choice(len(time), count, replace=False))
    past = (rows[:, None] + np.arange(-PAST_STEPS, 1)).clip(min=0)  # (rows, PAST_STEPS + 1)
    changes = shorter_way(np.diff(standard[past], axis=1), turns)
    changes[np.diff(time[past], axis=1) != step] = np.nan
    usual = baseline[rows] + daily[rows]
    departure = shorter_way(standard[rows] - usual, turns)
    profile_change = daily[rows] - daily[past[:, -2]]
    arrays = (
        departure,
        np.zeros_like(usual),
        changes,
        profile_change,
        usual,
        np.zeros_like(usual),
        clock_terms(clock[rows]),
    )
    return StepInputs(*(torch.tensor(each, dtype=torch.float32) for each in arrays))


def _neighbours(given: StepInputs, barred: NDArray[np.bool_]) -> NDArray[np.intp]:
    departure = given.departure.numpy()
    change = given.changes[:, -1].numpy()
    count = len(barred)
    k = NeighbourEstimate.most_neighbours(count, TUNING.neighbours)
    surprise = innovations(ExpectationNetwork.own_terms(given).numpy(), change)
    for_level, for_step = (choose_neighbours(each, k, barred)[0] for each in (departure, surprise))
    index = np.repeat(np.arange(count)[:, None], k, axis=1)
    for sensor, row in enumerate(index):
        ranked = [
            *for_level[sensor, : k * TUNING.neighbours_for_level // TUNING.neighbours],
            *for_step[sensor],
            *for_level[sensor],
        ]
        chosen = list(dict.fromkeys(other for other in ranked if other != sensor))[:k]
        row[: len(chosen)] = chosen
    return index


def _clusters(level: NeighbourEstimate) -> NDArray[np.intp]:
    """Numbers the sets of sensors that are joined by relations so tight that a baseline's own error would show."""
    index = level.index.numpy()
    pull = np.abs(level.weights().numpy()) * level.scale.numpy()[index]
    sensor, slot = np.nonzero(pull > TUNING.tight * level.spread()[:, None])
    edges = coo_array((np.ones(len(sensor)), (sensor, index[sensor, slot])), shape=(len(index), len(index)))
    return connected_components(edges, directed=False)[1]


def _peers(moves: NDArray, barred: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """The sensors that move most like each, and the factor from a move of theirs to its own. Fewer than four repeat."""
    size = np.sqrt(np.nan_to_num(moves**2).mean(axis=0)) + 1e-9
    index, correlation = choose_neighbours((moves / size).clip(-5, 5), PEERS, barred, alike=True)
    chance = 3 * (TUNING.peer_span / len(moves)) ** 0.5
    peers = np.repeat(np.arange(len(index))[:, None], PEERS, axis=1)
    gains = np.zeros(index.shape)
    for sensor, alike in enumerate(correlation[:, 0, 1:]):
        good = np.flatnonzero(np.abs(alike) > max(TUNING.least_peer_correlation, chance, np.abs(alike).max() / 2))
        if len(good):
            slots = np.resize(good, PEERS)
            peers[sensor] = index[sensor, slots]
            gains[sensor] = np.sign(alike[slots]) * size[sensor] / size[peers[sensor]]
    return peers, gains
