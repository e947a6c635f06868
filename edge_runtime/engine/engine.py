"""Readings and a time in, results out. Training, replay and the live agent all come through here."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from edge_runtime.alerts.rule_watch import RuleWatch
from edge_runtime.alerts.sensor_rules import RULES_LOOKBACK, sensor_rules
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import Readings
from edge_runtime.engine import expectation_state
from edge_runtime.engine.checkpoint import Checkpoint
from edge_runtime.engine.contacts import ContactWatch
from edge_runtime.engine.crossed_limits import CrossedLimits
from edge_runtime.engine.invalid_readings import InvalidReadings
from edge_runtime.engine.silence import SILENT, SilenceWatch
from edge_runtime.engine.stepping import Stepping
from edge_runtime.errors import KithError
from edge_runtime.expectation import NAME as EXPECTATION
from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.step_grid import StepGrid
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import GRACE, Stream
from edge_runtime.tasks import start_tasks
from edge_runtime.tasks.base import Judge
from edge_runtime.tasks.results import Output, Result
from edge_runtime.tasks.state import TaskState
from edge_runtime.teaching.examples import NORMAL, Example, learners_of
from edge_runtime.times import NEVER, micros, to_instant

_PRESENT_STEPS = 3
"""An example that ends within so many steps of now is about the present."""


class Engine:
    """Runs one bundle: its tasks, and the watches that need no model. It has no clock and does no I/O."""

    def __init__(self, bundle: Bundle) -> None:
        sensors = bundle.manifest.sensors
        self.bundle = bundle
        self.stream = Stream(sensors)
        self.expectation = Expectation(bundle) if bundle.manifest.expectation else None
        self.tasks = start_tasks(bundle, self.expectation)
        self.silence = SilenceWatch(sensors)
        self._invalid = InvalidReadings(sensors, bundle.manifest.step)
        self.on_failure: Callable[[Exception], object] | None = None
        """If set, it is told what a task raises, and the other tasks go on."""
        self._by_reading = [task for task in self.tasks.values() if not task.stepped]
        self._by_step = [task for task in self.tasks.values() if task.stepped]
        self._contacts = ContactWatch(sensors)
        lookbacks = {self.tasks[name]: micros(each.lookback) for name, each in bundle.manifest.tasks.items()}
        self.stepping = Stepping(self.expectation, self._by_step, lookbacks, len(sensors), self._failed)
        self._limits = None
        if any(sensor.low is not None or sensor.high is not None for sensor in sensors):
            self._limits = CrossedLimits(sensors, bundle.manifest.step, self.stepping.distrusted_at)
        self._grid = StepGrid(sensors, micros(bundle.manifest.step))
        rules = [rule for rule in bundle.manifest.alerts.rules if rule.task in self.tasks]
        self._rules = [(RuleWatch(rule, bundle.manifest.timezone), self.tasks[rule.task]) for rule in rules]
        self._steps_for_rules: list[int] = []
        quiet = [task for name, task in self.tasks.items() if not bundle.manifest.may_alert(name)]
        self._unheeded = frozenset(key for task in quiet for key in task.keys)
        """The keys of the tasks that lost to their baselines."""
        self._sensor_rules = sensor_rules(bundle.manifest.alerts.rules, sensors, bundle.manifest.timezone)

    @property
    def own_lookback(self) -> int:
        """How much of the past the engine needs beside its tasks: the open step, and the paces that have limits."""
        paces = self._limits and self._limits.paces
        own = GRACE + (paces.lookback if paces else self._grid.step)
        return max(own, RULES_LOOKBACK) if self._sensor_rules else own

    def feed(self, readings: Readings, now: int = -NEVER, wanted_from: int = -NEVER) -> Output:
        """Takes the next readings, then moves time on to `now` if that is later."""
        batch = self.stream.feed(readings, now)
        out = Output(now=batch.now, wanted_from=wanted_from)
        if batch.now == -NEVER:
            return out
        self._contacts.on_readings(batch, out)
        self.silence.on_readings(batch, out)
        self._invalid.on_readings(batch, out)
        for rule in self._sensor_rules:
            rule.on_readings(batch, out)
        for task in self._by_reading:
            try:
                task.on_readings(batch, out)
            except Exception as error:
                self._failed(error)
        if self._by_step:
            self._step(self._grid.feed(batch), out)
        if self._limits:
            try:
                self._limits.on_readings(batch, out)
            except Exception as error:
                self._failed(error)
        self.stepping.forget_earlier_distrust()
        return self._with_rules(out)

    def finish(self) -> Output:
        """Ends a history: closes the steps that were still waiting for readings."""
        out = Output(now=self.stream.now)
        for task in self._by_reading:
            task.finish(out)
        self._step(self._grid.finish(self.stream.now), out)
        if self._limits:
            self._limits.finish(self.stream.now, out)
        return self._with_rules(out)

    def take_over(self, checkpoint: Checkpoint, lost_at: int, silent: Collection[str], wanted_from: int) -> Output:
        """Makes every sensor unheard from `lost_at`, to go on from the checkpoint once it is heard again.

        `silent` are the keys of the silences that the alert policy holds.
        """
        sensors = self.bundle.manifest.sensors
        out = self.feed(self.stream.marks_of_loss(np.arange(len(sensors)), lost_at), wanted_from=wanted_from)
        checkpoint.restore(self.stream, sensors)
        self.silence.take_over(silent)
        if self._limits:
            self._limits.judge_levels_afresh()
        return out

    def judges_afresh(self, key: str) -> bool:
        """Whether, after `take_over`, this condition is judged from the checkpoint and not from earlier readings."""
        return key.startswith(SILENT) or bool(self._limits and key in self._limits.level_keys)

    def watches(self, key: str) -> bool:
        """Whether this engine can ever say that the condition with this key is over."""
        manifest = self.bundle.manifest
        (source, _, rest) = key.partition("/")
        if source == "silent":
            return any(sensor.name == rest for sensor in manifest.sensors)
        if key in self._invalid.keys or (self._limits and key in self._limits.keys):
            return True
        if any(key == rule.key for rule in self._sensor_rules):
            return True
        if source == "rule":
            return any(key == rule.key(subject) for rule, task in self._rules for subject in task.subjects)
        return source in self.tasks and key in self.tasks[source].keys and key not in self._unheeded

    def save_state(self) -> dict[str, TaskState]:
        """What the expectation model and the tasks have learned, by name."""
        states = {name: state for name, task in self.tasks.items() if (state := task.save_state())}
        return states | ({EXPECTATION: expectation_state.save(self.expectation)} if self.expectation else {})

    def restore_state(self, states: dict[str, TaskState]) -> list[str]:
        """For an engine that has taken no reading yet. Gives the names of the states that could not be read."""
        restorers = {name: (task.state_version, task.restore_state) for name, task in self.tasks.items()}
        if self.expectation:  # first, since the judges' states are relative to its baselines
            restore_model = partial(expectation_state.restore, self.expectation)
            restorers = {EXPECTATION: (expectation_state.VERSION, restore_model), **restorers}
        unread = []
        for name, (version, restore) in restorers.items():
            try:
                if name in states and states[name].version > version:
                    unread.append(name)
                elif name in states:
                    restore(states[name])
            except (msgspec.ValidationError, ValueError):
                unread.append(name)
        return unread

    def accept(self, names: Collection[str], keys: Collection[str] | None = None) -> Output:
        """A person takes these sensors, as they are now, for normal. Their baselines move and their concerns end.

        With `keys`, other concerns about the same sensors go on.
        """
        out = Output(now=self.stream.now)
        for task in self.tasks.values():
            if isinstance(task, Judge):
                task.accept(self._positions_of(names), keys, out)
        return out

    def teach(self, example: Example) -> None:
        """One task, for one of the example's sensors, must be able to learn from it."""
        manifest = self.bundle.manifest
        example = replace(example, context=example.context.for_sensors(manifest.sensors))
        learners = learners_of(example.task, example.label, example.sensor, manifest)
        refusals = []
        for name in learners:
            try:
                self.tasks[name].learn(example)
            except KithError as refusal:
                refusals.append(refusal)
        if len(refusals) == len(learners):
            raise refusals[0] if refusals else KithError(f"the bundle has no task {example.task}")

    def excuse(self, example: Example) -> Output:
        """Call once, when a person teaches it. If it says that the present is normal, its concerns end now."""
        out = Output(now=self.stream.now)
        if example.label == NORMAL and out.now - example.end <= _PRESENT_STEPS * self._grid.step + GRACE:
            names = example.about or [name for task in self.tasks.values() for name in task.unusual_in(example.id)]
            for task in self.tasks.values():
                task.excuse(self._positions_of(names), out)
        return out

    def forget(self, example_id: str) -> None:
        for task in self.tasks.values():
            task.forget(example_id)

    def _positions_of(self, names: Collection[str]) -> list[int]:
        wanted = set(names)
        return [index for index, sensor in enumerate(self.bundle.manifest.sensors) if sensor.name in wanted]

    def _with_rules(self, out: Output) -> Output:
        if self._rules and (out.results or self._steps_for_rules):
            steps = self._steps_for_rules
            self._steps_for_rules = []
            results = out.results
            if self._contacts.unheard_spans:
                results = [result for result in results if self._was_heard(result)]
                steps = [time for time in steps if not self._contacts.site_was_unheard(time, self._grid.step // 2)]
                self._contacts.forget_before(out.now - self._grid.step - GRACE)
            for rule, _ in self._rules:
                out.concerns += rule.concerns(results, steps)
        return out

    def _was_heard(self, result: Result) -> bool:
        """What a task makes of unheard time neither meets a rule nor ends it."""
        reaching_back = self._grid.step // 2 if self.tasks[result.task].stepped else 0
        return not self._contacts.site_was_unheard(to_instant(result.time), reaching_back)

    def _step(self, closed: Iterable[Steps], out: Output) -> None:
        for steps in closed:
            if self._rules:
                self._steps_for_rules += steps.time[steps.time >= out.wanted_from].tolist()
            self.stepping.run(steps, out)
            if self._unheeded:
                out.concerns = [concern for concern in out.concerns if concern.key not in self._unheeded]

    def _failed(self, error: Exception) -> None:
        if self.on_failure is None:
            raise error
        self.on_failure(error)
