"""Learns activities from the first nine tenths of the labels, scores them on the rest, then learns that too."""

from dataclasses import replace

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from edge_runtime.bundle.manifest import Score, TaskEntry
from edge_runtime.data.readings import Readings
from edge_runtime.settings import plain
from edge_runtime.tasks.activity.spec import NAME, ActivitySpec, Scales, TraceSpec
from edge_runtime.times import HOUR, SECOND, micros, to_datetime
from export.freeze import freeze
from training.core.fit import Plan
from training.core.job import Job, NotEnoughData, Part
from training.core.replay import results_of
from training.history.labels import Labels
from training.tasks.activity import baseline
from training.tasks.activity.evaluate import scores_against
from training.tasks.activity.given_labels import renamed
from training.tasks.activity.graph import INPUTS, OUTPUTS, ActivityGraph
from training.tasks.activity.instants import Instants, labelled_instants, silence_at
from training.tasks.activity.label_plan import plan_labels
from training.tasks.activity.learning import calibrate, learn, place_prototypes, set_priors
from training.tasks.activity.network import HIDDEN_MATRICES, ActivityNetwork
from training.tasks.activity.pool import PoolMaker, Sampler
from training.tasks.activity.selection import (
    LONGEST_LOOKBACK,
    discrete_events,
    firing_order,
    near_labels,
    unheard_spans,
)
from training.tasks.activity.settings import ActivitySettings, settings_of
from training.tasks.activity.trace_features import MEMORY
from training.tasks.activity.tuning import TUNING

_HELD_OUT = 0.1
_CHECKS = 8
_PAPER_BATCH = 128
_MAX_SCORED_READINGS = 300_000


def train(job: Job) -> Part:
    return ActivityTrainer(job).run()


class ActivityTrainer:
    """One training of the activity graph."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.settings = settings = settings_of(job.site.table)
        self.plan = plan = plan_labels(job, settings)
        history, cut_down = near_labels(plan.history, [plan.labels, *([plan.first] if plan.first else [])])
        self.notes = plan.notes + cut_down
        self.events = discrete_events(history)
        self.unheard = unheard_spans(history)
        self.spec = _trace_spec(tuple(sensor.name for sensor in history.sensors), settings)
        self.instants = instants = self._instants(plan.labels, plan.inferred)
        if unseen := sorted({plan.labels.names[code] for code in np.unique(plan.labels.label)} - set(instants.names)):
            self.notes.append(f"left out, as the history has nothing in their time: {', '.join(unseen)}")
        lived = np.cumsum(instants.weight * (instants.time >= job.history.start))  # shuffled days come before it
        self.since = int(instants.time[lived.searchsorted((1 - _HELD_OUT) * lived[-1])])
        """Where the held-out time starts."""
        if self.since == instants.time[0]:
            raise NotEnoughData("nearly all labelled events have the same time")

        self.maker = maker = PoolMaker(history, self.spec, job.site.timezone, instants.time)
        edges = torch.from_numpy(firing_order(self.events, len(history.sensors), settings.neighbours))
        sample = maker.features_of(maker.sample)
        network = ActivityNetwork(settings, sample, maker.features.emphasis, edges, len(instants.names))
        self.graph = ActivityGraph(maker.features, network)
        self.batch = _PAPER_BATCH if settings.method == "paper" else TUNING.batch

    def run(self, scored: bool = True) -> Part:
        if self.plan.first:
            self._pretrain(self._instants(self.plan.first, inferred=True))
        steps = self._steps(self.instants, self.plan.inferred)
        whole, earlier, held_out = self._samplers(steps)
        self._learn("activity", earlier, held_out, self._schedule(steps, _CHECKS))
        calibrate(self.graph, held_out, earlier)
        part = self._part(earlier, self.since)
        scores = self._scores(part) if scored else []
        notes = self.notes
        if self.settings.refit:
            self._learn("activity, on all labels", whole, whole, self._schedule(steps, checks=1))
            part = self._part(whole, self.job.history.end + 1)
            notes = [*notes, "the scores are from before it also learned the held-out last tenth of the labels"]
        return replace(part, entry=msgspec.structs.replace(part.entry, scores=scores, notes=notes))

    def _instants(self, labels: Labels, inferred: bool) -> Instants:
        silence_share = TUNING.inferred_silence_share if inferred else TUNING.silence_share
        stride = self.settings.window // 2 if self.settings.method == "paper" else 1  # its windows overlap by half
        end = self.job.history.end
        return labelled_instants(
            self.events.time, self.unheard, end, labels, micros(self.spec.tick), silence_share, stride
        )

    def _steps(self, instants: Instants, inferred: bool) -> int:
        earned = len(instants.time) // TUNING.instants_per_step
        earned = min(earned, TUNING.most_steps)
        if self.settings.clock and self.settings.method != "paper" and not inferred:
            earned = round(earned * TUNING.labelled_clock_steps)
        return self.settings.steps or max(earned, TUNING.least_steps)

    def _sampler(self, instants: Instants, weight: NDArray[np.float64], steps: int) -> Sampler:
        seed = self.job.site.general.seed
        pool = self.maker.pool(instants, weight, steps * self.batch, self.settings.sensor_dropout, seed)
        return Sampler(pool, pool.weight)

    def _samplers(self, steps: int) -> tuple[Sampler, Sampler, Sampler]:
        """Of all labelled time, of its first nine tenths, and of the last tenth in its natural shares."""
        instants = self.instants
        weight = instants.weight
        if self.settings.method != "paper":
            weight = instants.levelled() * np.exp(TUNING.recency * _progress(instants))
        if self.plan.inferred and self.plan.given:
            is_given = self.plan.given.at(instants.time) >= 0
            odds = TUNING.given_share / (1 - TUNING.given_share)
            weight[is_given] *= max(1, odds * weight[~is_given].sum() / (weight[is_given].sum() or 1))
        whole = self._sampler(instants, weight, steps)
        pool = whole.pool
        early = instants.time[pool.instant] < self.since
        natural = (instants.weight / weight)[pool.instant]
        return whole, Sampler(pool, pool.weight * early), Sampler(pool, pool.weight * natural * (pool.intact & ~early))

    def _pretrain(self, instants: Instants) -> None:
        """Trains all layers but the last on other labels."""
        network = self.graph.network
        head = network.head
        network.head = torch.nn.Linear(head.in_features, len(instants.names))
        steps = self._steps(instants, inferred=True)
        sampler = self._sampler(instants, instants.levelled(), steps)
        learn("activity, on inferred labels", network, sampler, sampler, self._schedule(steps, checks=1), self.batch)
        network.head = head

    def _learn(self, title: str, training: Sampler, check: Sampler, schedule: Plan) -> None:
        learn(title, self.graph.network, training, check, schedule, self.batch)
        set_priors(self.graph, training, self.instants.prior, self.settings.balance)

    def _schedule(self, steps: int, checks: int) -> Plan:
        if self.settings.method == "paper":
            return Plan(steps if self.settings.steps else 2 * steps, 1e-3, anneal=False)
        return Plan(steps, TUNING.learning_rate, weight_decay=TUNING.weight_decay, checks=checks, muon=HIDDEN_MATRICES)

    def _part(self, training: Sampler, until: int) -> Part:
        """The graph as it stands, exported. The baseline beside it knows the labels before `until`."""
        sensors = self.spec.sensors
        messages = self.graph.network.messages
        edges = messages.graph().tolist() if messages else []
        spec = ActivitySpec(
            labels=self.instants.names,
            inputs=self.spec,
            stickiness=self.settings.stickiness,
            tick_margin=TUNING.tick_margin,
            longest_silence=() if self.plan.inferred else self._longest_silences(),
            inferred=self.plan.inferred,
            refined=self.plan.inferred and self.plan.given is not None,
        )
        entry = TaskEntry(
            lookback=_lookback(self.events, self.spec.clock),
            spec=plain(spec),
            neighbours={sensors[own]: [sensors[each] for each in others] for own, *others in edges},
            notes=self.notes,
        )
        names = INPUTS if self.spec.traces else INPUTS[-1:]
        real = dict(zip(names, self.maker.sample[::16].inputs(self.spec.traces), strict=False))
        arrays = place_prototypes(self.graph, training)._asdict() | {"habits": self._habits(until)}
        graphs = {NAME: freeze(self.graph, real, OUTPUTS)}
        return Part(entry, graphs, {f"{NAME}.{name}": array for name, array in arrays.items()})

    def _longest_silences(self) -> tuple[float, ...]:
        """Past these the network would only guess. Inferred labels need none, since hindsight has checked them."""
        longest = np.zeros(len(self.instants.names))
        np.maximum.at(longest, self.instants.label, silence_at(self.events.time, self.instants.time))
        return tuple((longest / SECOND + self.spec.tick).round().tolist())

    def _habits(self, until: int) -> NDArray[np.int16]:
        names = self.instants.names
        if self.plan.inferred:
            roles = self.job.site.roles(self.maker.history.sensors)
            code = {activity: names.index(name) for activity, name in self.plan.called.items() if name in names}
            return baseline.room_table([roles.get(name) for name in self.spec.sensors], code)
        labels = self.plan.labels
        known = np.where(self.events.time < until, renamed(labels, names)[labels.at(self.events.time)], -1)
        timezone = self.job.site.timezone if self.spec.clock else None
        return baseline.habit_table(self.events, known, (len(self.spec.sensors), len(names)), timezone)

    def _scores(self, part: Part) -> list[Score]:
        history = self.job.history
        bundle = self.job.bundle({NAME: part})
        last = min(int(history.readings.time.searchsorted(self.since)) + _MAX_SCORED_READINGS, len(history.readings))
        end = min(int(history.readings.time[last - 1]), int(self.instants.time[-1]))
        replayed = results_of(bundle, history.between(self.since - micros(bundle.lookback), end))
        first = to_datetime(self.since)
        held_out = [result for result in replayed if result.time >= first]
        scores = scores_against(self.plan.labels, history.between(history.start, end), bundle, held_out, self.since)
        if not self.plan.inferred:
            return scores
        # Inferred labels are no truth, so these only say how well the network foresees what hindsight makes of it.
        return [
            msgspec.structs.replace(each, name=f"{each.name}, on inferred labels")
            for each in scores
            if each.unit == "%"
        ]


def _progress(instants: Instants) -> NDArray[np.float64]:
    """The share of all weight up to each instant."""
    return np.cumsum(instants.weight) / instants.weight.sum()


def _trace_spec(sensors: tuple[str, ...], settings: ActivitySettings) -> TraceSpec:
    scales = TUNING.scales if settings.clock else TUNING.scales_without_clock
    return TraceSpec(
        sensors=sensors,
        clock=settings.clock,
        tick=float(settings.tick) if settings.clock else 0.0,
        traces=settings.traces,
        scales=scales if settings.traces else Scales(),
        window=0 if settings.encoder == "none" else settings.window,
    )


def _lookback(events: Readings, clock: bool) -> float:
    """The time that the longest memory usually spans."""
    span = events.time[MEMORY[0] :] - events.time[: -MEMORY[0]]
    usual = np.median(span) if len(span) else LONGEST_LOOKBACK
    return float(np.clip(usual, MEMORY[-1] * SECOND if clock else HOUR, LONGEST_LOOKBACK) // SECOND)
