"""Learns activities from the first nine tenths of the labels, scores them on the rest, then learns that too."""

from dataclasses import replace

import msgspec
import numpy as np
import torch

from edge_runtime.bundle.manifest import Score, TaskEntry
from edge_runtime.data.readings import Readings
from edge_runtime.settings import plain
from edge_runtime.tasks.activity.spec import NAME, Inputs, Scales, Spec
from edge_runtime.times import HOUR, SECOND, micros, to_datetime
from export.freeze import freeze
from training.core.fit import Plan
from training.core.job import Job, NotEnoughData, Part
from training.core.replay import results_of
from training.tasks.activity import baseline
from training.tasks.activity.evaluate import evaluate
from training.tasks.activity.examples import labelled_instants
from training.tasks.activity.graph import INPUTS, OUTPUTS, ActivityGraph
from training.tasks.activity.learning import Lesson, calibrate, learn, place_prototypes, set_priors
from training.tasks.activity.network import HIDDEN_MATRICES, ActivityNetwork
from training.tasks.activity.pool import Source, as_features
from training.tasks.activity.selection import LONGEST_LOOKBACK, choose_inputs, firing_order, near_labels, paced_events
from training.tasks.activity.settings import Settings, settings_of
from training.tasks.activity.trace_features import MEMORY, TraceFeatures
from training.tasks.activity.truth import labels_of, renamed

_HELD_OUT = 0.1
_BUDGETS = {"traces": (256, 60, 1400), "paper": (128, 50, 1400)}
"""The batch, the labelled instants that earn an optimiser step, and the most steps."""
_LEAST_STEPS = 300
_RECENCY = 1.0
"""Habits drift, so the newest labels weigh e to this power times as much as the oldest."""
_WITHOUT_CLOCK = Scales(
    events=(2, 8, 32, 128, 512, 2048), moves=(2, 8, 32, 128), visits=(2, 8, 32, 128, 512), seconds=()
)
"""Slower sums stand in for the time of day."""
_SAMPLE_ROWS = 512
_MAX_SCORED_READINGS = 300_000


def train(job: Job) -> Part:
    return Trainer(job).run()


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job, self.settings = job, settings_of(job.site.table)
        settings, labels = self.settings, labels_of(job, self.settings)
        if labels is None or not len(labels.start):
            raise NotEnoughData("it needs --labels, or a helper entity as activity.label_sensor")
        history, left_out = choose_inputs(job.history, settings)
        history, cut_down = near_labels(history, labels)
        self.notes, self.events = left_out + cut_down, paced_events(history)
        inputs = _inputs(tuple(sensor.name for sensor in history.sensors), settings)
        stride = settings.window // 2 if settings.method == "paper" else 1  # its windows overlap by half
        instants = labelled_instants(self.events.time, job.history.end, labels, inputs, stride)
        self.source, self.names = Source(history, inputs, job.site.timezone, instants), instants.names
        if unseen := sorted({labels.names[code] for code in np.unique(labels.label)} - set(self.names)):
            self.notes.append(f"left out, as the history has nothing in their time: {', '.join(unseen)}")
        self.event_labels = renamed(labels, self.names)[labels.at(self.events.time)]
        self.progress = np.cumsum(instants.weight) / instants.weight.sum()
        self.since = int(instants.time[self.progress.searchsorted(1 - _HELD_OUT)])
        if self.since == instants.time[0]:
            raise NotEnoughData("nearly all labelled events have the same time")

        self.sample = self.source.sample(_SAMPLE_ROWS)
        features = TraceFeatures(history.sensors, inputs, self.sample)
        traces, site, *_ = as_features(features, self.sample)
        order = torch.from_numpy(firing_order(self.events, len(history.sensors), settings.neighbours))
        network = ActivityNetwork(settings, traces, site.shape[1], len(self.names), order)
        network.scale *= features.emphasis
        self.graph = ActivityGraph(features, network, len(self.names))
        self.batch, per_step, most = _BUDGETS[settings.method]
        self.steps = settings.steps or int(np.clip(len(instants.time) // per_step, _LEAST_STEPS, most))

    def run(self, scored: bool = True) -> Part:
        whole, earlier, held_out = self.lessons()
        self.study("activity", earlier, held_out, self._plan(self.steps, checks=8))
        calibrate(self.graph, held_out)
        part = self.part(earlier, self.since)
        scores, notes = self._scores(part) if scored else [], self.notes
        if self.settings.refit:
            self.study("activity, on all labels", whole, whole, self._plan(self.steps, checks=1))
            part = self.part(whole, self.job.history.end + 1)
            notes = [*notes, "the scores are from before it also learned the held-out last tenth of the labels"]
        return replace(part, entry=msgspec.structs.replace(part.entry, scores=scores, notes=notes))

    def lessons(self) -> tuple[Lesson, Lesson, Lesson]:
        """All labelled time, its first nine tenths, and the last tenth in its natural shares."""
        instants, settings = self.source.instants, self.settings
        paper = settings.method == "paper"
        weight = instants.weight if paper else instants.levelled() * np.exp(_RECENCY * self.progress)
        draws, seed = self.steps * self.batch, self.job.site.general.seed
        pool = self.source.pool(self.graph.features, self.sample, weight, draws, settings.sensor_dropout, seed)
        early, natural = instants.time[pool.instant] < self.since, (instants.weight / weight)[pool.instant]
        held_out = Lesson(pool, pool.weight * natural * (pool.intact & ~early))
        return Lesson(pool, pool.weight), Lesson(pool, pool.weight * early), held_out

    def study(self, title: str, lesson: Lesson, check: Lesson, plan: Plan) -> None:
        learn(title, self.graph.network, lesson, check, plan, self.batch)
        set_priors(self.graph, lesson, self.source.instants.prior, self.settings.balance)

    def part(self, lesson: Lesson, until: int) -> Part:
        """The graph as it stands, exported. The baseline beside it knows the labels before `until`."""
        inputs, messages = self.source.inputs, self.graph.network.messages
        space = place_prototypes(self.graph, lesson)
        known = np.where(self.events.time < until, self.event_labels, -1)
        zone = self.source.timezone if inputs.clock else None
        habits = baseline.habits(self.events, known, (len(inputs.sensors), len(self.names)), zone)
        edges = messages.graph().tolist() if messages else []
        entry = TaskEntry(
            lookback=_lookback(self.events, inputs.clock),
            spec=plain(Spec(labels=self.names, inputs=inputs, stickiness=self.settings.stickiness)),
            neighbours={inputs.sensors[own]: [inputs.sensors[each] for each in others] for own, *others in edges},
            notes=self.notes,
        )
        names = INPUTS if inputs.traces else INPUTS[-1:]
        real = dict(zip(names, self.sample[::16].inputs(inputs.traces), strict=False))
        arrays = {f"{NAME}.{name}": array for name, array in (space._asdict() | {"habits": habits}).items()}
        return Part(entry, {NAME: freeze(self.graph, real, OUTPUTS)}, arrays)

    def _plan(self, steps: int, checks: int) -> Plan:
        if self.settings.method == "paper":
            return Plan(steps if self.settings.steps else 2 * steps, 1e-3, anneal=False)
        return Plan(steps, 3e-3, weight_decay=0.9, checks=checks, muon=HIDDEN_MATRICES)

    def _scores(self, part: Part) -> list[Score]:
        history, bundle = self.job.history, self.job.bundle({NAME: part})
        last = min(int(history.readings.time.searchsorted(self.since)) + _MAX_SCORED_READINGS, len(history.readings))
        end = min(int(history.readings.time[last - 1]), int(self.source.instants.time[-1]))
        replayed = results_of(bundle, history.between(self.since - micros(bundle.lookback), end))
        first = to_datetime(self.since)
        job = replace(self.job, history=history.between(history.start, end))
        return evaluate(job, bundle, [result for result in replayed if result.time >= first], self.since)


def _inputs(sensors: tuple[str, ...], settings: Settings) -> Inputs:
    scales = Scales() if settings.clock else _WITHOUT_CLOCK
    return Inputs(
        sensors=sensors,
        clock=settings.clock,
        tick=float(settings.tick) if settings.clock else 0.0,
        traces=settings.traces,
        scales=scales if settings.traces else Scales(events=(), moves=(), visits=(), seconds=()),
        window=0 if settings.encoder == "none" else settings.window,
    )


def _lookback(events: Readings, clock: bool) -> float:
    """The time that the longest memory usually spans."""
    span = events.time[MEMORY[0] :] - events.time[: -MEMORY[0]]
    usual = np.median(span) if len(span) else LONGEST_LOOKBACK
    return float(np.clip(usual, MEMORY[-1] * SECOND if clock else HOUR, LONGEST_LOOKBACK) // SECOND)
