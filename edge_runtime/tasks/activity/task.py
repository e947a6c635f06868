"""Traces in, one labelled result per moment out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import Batch, Stream
from edge_runtime.tasks.activity.explain import Explainer
from edge_runtime.tasks.activity.smoothing import Sticky
from edge_runtime.tasks.activity.spec import NAME, Activity, Spec
from edge_runtime.tasks.activity.taught import Space, Taught
from edge_runtime.tasks.activity.traces import Moments, Traces
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.results import Output
from edge_runtime.teaching.examples import Example
from edge_runtime.times import HOUR, SECOND, to_datetime

_BYTES_AT_ONCE = 2**18
_SETTLING = HOUR
"""While warming up, the graph runs only this long before results are wanted: enough to settle the label."""
_ROWS_PER_EXAMPLE = 64


class ActivityTask(Task):
    stepped = False

    def __init__(self, bundle: Bundle) -> None:
        self._manifest, self._spec = bundle.manifest, bundle.spec(NAME, Spec)
        self._graph = bundle.graph(NAME)
        self._traces = self._new_traces()
        self._rows_at_once = max(1, _BYTES_AT_ONCE // self._traces.snapshot_bytes)
        self._sticky = Sticky(self._spec.stickiness)
        self._explainer = Explainer(self._spec.inputs.sensors, self._traces.paces)
        self._taught = Taught(self._spec.labels, Space(*(bundle.arrays[f"{NAME}.{name}"] for name in Space._fields)))
        self._deciders: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The trained activities, then the new ones that were taught."""
        return self._taught.labels

    def on_readings(self, batch: Batch, out: Output) -> None:
        self._follow(self._traces.walk(batch), out)

    def finish(self, out: Output) -> None:
        self._follow(self._traces.finish(), out)

    def _follow(self, moments: Iterator[int], out: Output) -> None:
        traces, times, first = self._traces, [], out.wanted_from - _SETTLING
        for time in moments:
            if time >= first:
                traces.snapshot()
                times.append(time)
                if len(times) == self._rows_at_once:
                    self._answer(times, traces.taken(), out)
                    times = []
        if times:
            self._answer(times, traces.taken(), out)

    def learn(self, example: Example) -> None:
        batch = replace(Stream(self._manifest.sensors).feed(example.context.readings), now=example.end + SECOND)
        inside = [time for time in self._new_traces().walk(batch) if example.start <= time <= example.end]
        if not inside:
            raise KithError("no sensor that the model reads fired in or before that interval; choose a longer one")
        times = sorted(set(inside[:: -(-len(inside) // _ROWS_PER_EXAMPLE)]))
        traces, waiting = self._new_traces(), set(times)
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

    def _new_traces(self) -> Traces:
        return Traces(self._manifest.sensors, self._spec.inputs, self._manifest.timezone)

    def _relabel(self) -> None:
        published = self.labels[self._sticky.current] if self._sticky.current >= 0 else None
        self._taught.refresh()
        self._sticky.current = self.labels.index(published) if published in self.labels else -1

    def _run(self, moments: Moments) -> list[NDArray[np.float32]]:
        return self._graph.run(*moments.inputs(self._spec.inputs.traces))

    def _judge(self, moments: Moments) -> list[NDArray[np.float32]]:
        """Per moment and label: the score that decides, and the chance that the label is right."""
        score, chance, described = self._run(moments)
        return self._taught.blend(described, score, chance) if self._taught.prototypes else [score, chance]

    def _answer(self, times: list[int], moments: Moments, out: Output) -> None:
        score, chance = self._judge(moments)
        before, scores = self._sticky.current, score.tolist()
        chosen = self._sticky.follow(scores)
        changes = self._explained(moments, scores, before, chosen) if chosen.count(before) < len(chosen) else {}
        labels, deciders, results = self.labels, self._deciders, out.results
        for row, label in enumerate(chosen):
            deciders = changes.get(row, deciders)
            confidence = round(1000 * chance.item(row, label)) / 1000
            results.append(Activity(to_datetime(times[row]), labels[label], confidence, deciders))
        self._deciders = deciders

    def _explained(
        self, moments: Moments, scores: list[list[float]], before: int, chosen: list[int]
    ) -> dict[int, tuple[str, ...]]:
        rows = [row for row, (old, new) in enumerate(zip([before, *chosen], chosen, strict=False)) if old != new]
        deciders = self._explainer.deciders(
            moments[np.array(rows)],
            [chosen[row] for row in rows],
            [scores[row][chosen[row]] for row in rows],
            lambda masked: self._judge(masked)[0],
        )
        return dict(zip(rows, deciders, strict=True))
