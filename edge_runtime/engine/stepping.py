"""Takes closed steps through the expectation model, the tasks that judge sensors, and then the other stepped tasks."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import GRACE
from edge_runtime.tasks.base import Judge, Task, Verdicts
from edge_runtime.tasks.results import Output
from edge_runtime.times import NEVER


class Stepping:
    """Judges go a block at a time, as the model learns from them between blocks. The others take long runs of steps."""

    def __init__(
        self,
        model: Expectation | None,
        tasks: Sequence[Task],
        lookbacks: dict[Task, int],
        sensors: int,
        failed: Callable[[Exception], None],
    ) -> None:
        self._model = model
        self._judges = [task for task in tasks if isinstance(task, Judge)]
        self._others = [task for task in tasks if not isinstance(task, Judge)]
        self._unstarted = {task: lookbacks.get(task, NEVER) for task in self._others}
        """While warming, a task starts only as far back as it looks."""
        self._failed = failed
        self._hidden = _hidden_from(model) if model else None
        self.keeps_expected = False
        """Whether to put what each sensor should read into `Output.expected`."""
        self._distrust_since = [(-NEVER, np.zeros(sensors, bool))]
        """Each value that `distrusted` has had in the steps at hand, with when a live engine would have had it."""

    @property
    def distrusted(self) -> NDArray[np.bool_]:
        """The sensors with a lasting fault, as of the last step."""
        return self._distrust_since[-1][1]

    def distrusted_at(self, time: int) -> NDArray[np.bool_]:
        earlier = [distrusted for since, distrusted in self._distrust_since[1:] if since <= time]
        return earlier[-1] if earlier else self._distrust_since[0][1]

    def forget_earlier_distrust(self) -> None:
        del self._distrust_since[:-1]

    def run(self, steps: Steps, out: Output) -> None:
        if self._model is None:
            self._run_others(steps, out)
            return
        judged = self._model.holes.push(steps)
        if self._hidden is not None:
            judged = judged.without(self._hidden)
        suspects = np.concatenate([self._judge(self._model, block, out) for block in self._model.blocks(judged)])
        cuts = np.flatnonzero((suspects[1:] != suspects[:-1]).any(axis=1)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(steps)]):
            self._distrust_since.append((int(steps.time[start]) + GRACE, suspects[start]))
            self._run_others(steps[start:stop], out)

    def _judge(self, model: Expectation, steps: Steps, out: Output) -> NDArray[np.bool_]:
        """Gives (rows, sensors): which have a lasting fault."""
        verdicts = Verdicts(*np.zeros((2, *steps.value.shape), bool))
        try:
            if model.opens_block(steps):
                for judge in self._judges:
                    judge.end_block(int(steps.time[0]))
            seen = model.compare(steps)
        except Exception as error:
            self._failed(error)
            return verdicts.suspects
        for judge in self._judges:
            try:
                judge.judge(seen, verdicts, out)
            except Exception as error:
                self._failed(error)
        model.learn(seen, verdicts.troubled[:, model.inputs.sensors], verdicts.suspects[:, model.inputs.sensors])
        if self.keeps_expected:
            out.expected.append(model.expected(seen))
        return verdicts.suspects

    def _run_others(self, steps: Steps, out: Output) -> None:
        for task in self._others:
            if steps.time[-1] >= out.wanted_from - self._unstarted.get(task, NEVER):
                self._unstarted.pop(task, None)
                try:
                    task.on_steps(steps, self.distrusted, out)
                except Exception as error:
                    self._failed(error)


def _hidden_from(model: Expectation) -> NDArray[np.bool_] | None:
    """The watch-only sensors, if there are any. A run sensor still tells whether its machine runs."""
    hidden = np.array([sensor.watch_only for sensor in model.sensors], bool)
    hidden[[each.sensor for each in model.spec.run_sensors]] = False
    return hidden if hidden.any() else None
