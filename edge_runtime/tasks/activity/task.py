"""Traces in, one labelled result per moment out."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import Batch, Stream
from edge_runtime.tasks.activity.explain import ActivityExplainer
from edge_runtime.tasks.activity.smoothing import LabelSmoother
from edge_runtime.tasks.activity.snapshots import Snapshots
from edge_runtime.tasks.activity.spec import NAME, Activity, ActivitySpec
from edge_runtime.tasks.activity.taught import EmbeddingSpace, TaughtActivities
from edge_runtime.tasks.activity.traces import Traces
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.results import Output
from edge_runtime.teaching.examples import Example
from edge_runtime.times import HOUR, SECOND, to_datetime

_BYTES_AT_ONCE = 2**20
"""Of snapshots. Each such batch costs one more run of the graph, to explain its changes of label."""
_SETTLING = HOUR
"""While warming up, the graph runs only this long before results are wanted: enough to settle the label."""
_ROWS_PER_EXAMPLE = 64


class ActivityTask(Task):
    """Says what people are doing at each event and tick. It has one label for the home, however many live there."""

    stepped = False

    def __init__(self, bundle: Bundle) -> None:
        self._manifest = bundle.manifest
        self._spec = bundle.spec(NAME, ActivitySpec)
        self._graph = bundle.graph(NAME)
        self._traces = self._new_traces()
        self._rows_at_once = max(1, _BYTES_AT_ONCE // self._traces.snapshot_bytes)
        self._smoother = LabelSmoother(self._spec)
        self._explainer = ActivityExplainer(self._spec.inputs.sensors, self._traces.discrete)
        space = EmbeddingSpace(*(bundle.arrays[f"{NAME}.{name}"] for name in EmbeddingSpace._fields))
        self._taught = TaughtActivities(self._spec.labels, space)
        self._deciders: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The trained activities, then the new ones that were taught."""
        return self._taught.labels

    def on_readings(self, batch: Batch, out: Output) -> None:
        self._follow(self._traces.walk(batch), out)

    def finish(self, out: Output) -> None:
        self._follow(self._traces.finish(), out)

    def learn(self, example: Example) -> None:
        batch = replace(Stream(self._manifest.sensors).feed(example.context.readings), now=example.end + SECOND)
        inside = [time for time in self._new_traces().walk(batch) if example.start <= time <= example.end]
        if not inside:
            raise KithError("no sensor that the model reads fired in or before that interval; choose a longer one")
        times = sorted(set(inside[:: ceil(len(inside) / _ROWS_PER_EXAMPLE)]))
        traces = self._new_traces()
        waiting = set(times)
        for time in traces.walk(batch):
            if time in waiting:
                waiting.remove(time)
                traces.snapshot()
        spelt = {label.casefold(): label for label in self.labels}.get(example.label.casefold(), example.label)
        directions = self._taught.space.directions(self._run(traces.taken())[2])
        self._taught.prototypes.add(replace(example, label=spelt), times, directions)
        self._relabel()

    def forget(self, example_id: str) -> None:
        if self._taught.prototypes.remove(example_id):
            self._relabel()

    def _follow(self, moments: Iterator[int], out: Output) -> None:
        traces = self._traces
        first = out.wanted_from - _SETTLING
        times: list[int] = []
        silences: dict[int, int] = {}
        for time in moments:
            if time >= first:
                traces.snapshot()
                if traces.silence:
                    silences[len(times)] = traces.silence
                times.append(time)
                if len(times) == self._rows_at_once:
                    self._answer(times, silences, traces.taken(), out)
                    times = []
                    silences = {}
        if times:
            self._answer(times, silences, traces.taken(), out)

    def _new_traces(self) -> Traces:
        return Traces(self._manifest.sensors, self._spec.inputs, self._manifest.timezone)

    def _relabel(self) -> None:
        published = self.labels[self._smoother.current] if self._smoother.current >= 0 else None
        self._taught.refresh()
        self._smoother.start_from(self.labels.index(published) if published in self.labels else -1)

    def _run(self, snapshots: Snapshots) -> list[NDArray[np.float32]]:
        return self._graph.run(*snapshots.inputs(self._spec.inputs.traces))

    def _judge(self, snapshots: Snapshots) -> list[NDArray[np.float32]]:
        """Per moment and label: the score that decides, and the probability that the label is right."""
        score, probability, embedding = self._run(snapshots)
        return self._taught.blend(embedding, score, probability) if self._taught.prototypes else [score, probability]

    def _answer(self, times: list[int], silences: dict[int, int], snapshots: Snapshots, out: Output) -> None:
        """`silences` has the rows that are ticks."""
        score, probability = self._judge(snapshots)
        before = self._smoother.current
        chosen = self._smoother.follow(score, probability, silences)
        changes = self._explained(snapshots, score, before, chosen) if chosen.count(before) < len(chosen) else {}
        labels = self.labels
        deciders = self._deciders
        for row, label in enumerate(chosen):
            deciders = changes.get(row, deciders)
            confidence = round(1000 * probability.item(row, label)) / 1000
            out.results.append(Activity(to_datetime(times[row]), labels[label], confidence, deciders))
        self._deciders = deciders

    def _explained(
        self, snapshots: Snapshots, score: NDArray[np.float32], before: int, chosen: list[int]
    ) -> dict[int, tuple[str, ...]]:
        """The deciding sensors, by the row of each change of label."""
        rows = [row for row, (old, new) in enumerate(zip([before, *chosen], chosen, strict=False)) if old != new]
        deciders = self._explainer.deciders(
            snapshots[np.array(rows)],
            [chosen[row] for row in rows],
            [score.item(row, chosen[row]) for row in rows],
            lambda masked: self._judge(masked)[0],
        )
        return dict(zip(rows, deciders, strict=True))
