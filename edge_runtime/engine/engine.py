"""Readings and a time in, results out. Training, replay and the live agent all come through here."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np

from edge_runtime.alerts.rule_watch import RuleWatch
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import Readings
from edge_runtime.engine.crossed_limits import CrossedLimits
from edge_runtime.engine.invalid_readings import InvalidReadings
from edge_runtime.engine.silence import SilenceWatch
from edge_runtime.errors import KithError
from edge_runtime.stream.step_grid import StepGrid
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks import start_tasks
from edge_runtime.tasks.results import Output
from edge_runtime.tasks.state import TaskState
from edge_runtime.teaching.examples import Example
from edge_runtime.times import NEVER, micros

TRUST_STEPS = 16
"""Suspicions pass between tasks only at multiples of this, so that results do not depend on batching."""


class Engine:
    def __init__(self, bundle: Bundle) -> None:
        sensors = bundle.manifest.sensors
        self.bundle = bundle
        self.stream = Stream(sensors)
        self.tasks = start_tasks(bundle)
        self.silence = SilenceWatch(sensors)
        self._invalid = InvalidReadings(sensors, bundle.manifest.step)
        self.distrusted = np.zeros(len(sensors), bool)
        self.on_failure: Callable[[Exception], object] | None = None
        """If set, it is told what a task raises, and the other tasks go on."""
        self._by_reading = [task for task in self.tasks.values() if not task.stepped]
        self._by_step = [task for task in self.tasks.values() if task.stepped]
        self._watchers = dict(self.tasks)
        if any(sensor.low is not None or sensor.high is not None for sensor in sensors):
            self._watchers["limit"] = CrossedLimits(bundle)
            self._by_step.append(self._watchers["limit"])
        self._unstarted = {self.tasks[name]: micros(each.lookback) for name, each in bundle.manifest.tasks.items()}
        """While warming, a task starts only as far back as it looks."""
        self._judges = [task for task in self._by_step if task.judges_sensors]
        self._grid = StepGrid(sensors, micros(bundle.manifest.step))
        self._trust_period = -NEVER
        rules = [rule for rule in bundle.manifest.alerts.rules if rule.task in self.tasks]
        self._rules = [(RuleWatch(rule, bundle.manifest.timezone), self.tasks[rule.task]) for rule in rules]
        self._steps_for_rules: list[int] = []

    def feed(self, readings: Readings, now: int = -NEVER, wanted_from: int = -NEVER) -> Output:
        """Takes the next readings, then moves time on to `now` if that is later."""
        batch = self.stream.feed(readings, now)
        out = Output(now=batch.now, wanted_from=wanted_from)
        if batch.now == -NEVER:
            return out
        self.silence.on_readings(batch, out)
        self._invalid.on_readings(batch, out)
        for task in self._by_reading:
            try:
                task.on_readings(batch, out)
            except Exception as error:
                self._failed(error)
        if self._by_step:
            self._step(self._grid.feed(batch), out)
        return self._with_rules(out)

    def finish(self) -> Output:
        """Ends a history: closes the steps that were still waiting for readings."""
        out = Output(now=self.stream.now)
        for task in self._by_reading:
            task.finish(out)
        self._step(self._grid.finish(self.stream.now), out)
        return self._with_rules(out)

    def watches(self, key: str) -> bool:
        """Whether this engine can ever say that the condition with this key is over."""
        manifest, (source, _, rest) = self.bundle.manifest, key.partition("/")
        if source == "silent":
            return any(sensor.name == rest for sensor in manifest.sensors)
        if key in self._invalid.keys:
            return True
        if source == "rule":
            return any(key == rule.key(subject) for rule, task in self._rules for subject in task.subjects)
        return source in self._watchers and key in self._watchers[source].keys

    def save_state(self) -> dict[str, TaskState]:
        """What the tasks have learned, by task."""
        return {name: state for name, task in self.tasks.items() if (state := task.save_state())}

    def restore_state(self, states: dict[str, TaskState]) -> list[str]:
        """For an engine that has taken no reading yet. Gives the tasks whose state could not be read."""
        unread = []
        for name in states.keys() & self.tasks.keys():
            if states[name].version > self.tasks[name].state_version:
                unread.append(name)
                continue
            try:
                self.tasks[name].restore_state(states[name])
            except (msgspec.ValidationError, ValueError):
                unread.append(name)
        return sorted(unread)

    def teach(self, example: Example) -> None:
        if example.task not in self.tasks:
            raise KithError(f"the bundle has no task {example.task}")
        context = example.context.for_sensors(self.bundle.manifest.sensors)
        self.tasks[example.task].learn(replace(example, context=context))

    def forget(self, example_id: str) -> None:
        for task in self.tasks.values():
            task.forget(example_id)

    def _with_rules(self, out: Output) -> Output:
        if self._rules and (out.results or self._steps_for_rules):
            steps, self._steps_for_rules = self._steps_for_rules, []
            for rule, _ in self._rules:
                out.concerns += rule.concerns(out.results, steps)
        return out

    def _step(self, closed: Iterable[Steps], out: Output) -> None:
        for steps in closed:
            if self._rules:
                self._steps_for_rules += steps.time[steps.time >= out.wanted_from].tolist()
            if not self._judges:
                self._run(steps, out)
                continue
            period = steps.time // (TRUST_STEPS * self._grid.step)
            for start, stop in pairwise([0, *(np.flatnonzero(np.diff(period)) + 1).tolist(), len(steps)]):
                if period[start] != self._trust_period:
                    self._trust_period = int(period[start])
                    self.distrusted = np.any([judge.suspects() for judge in self._judges], axis=0)
                self._run(steps[start:stop], out)

    def _run(self, steps: Steps, out: Output) -> None:
        for task in self._by_step:
            if steps.time[-1] >= out.wanted_from - self._unstarted.get(task, NEVER):
                self._unstarted.pop(task, None)
                try:
                    task.on_steps(steps, self.distrusted, out)
                except Exception as error:
                    self._failed(error)

    def _failed(self, error: Exception) -> None:
        if self.on_failure is None:
            raise error
        self.on_failure(error)
