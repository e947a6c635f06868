"""Answers `glance` and `summary` for one engine. It exists only while a console is looking."""

from dataclasses import replace
from itertools import chain

import msgspec
import numpy as np

from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.viewing.messages import MAX_CELLS, AskGlance, AskSummary, Glance, Shown, SiteLayout, Summary
from edge_runtime.agent.viewing.summary import bounds, read_from, summarise
from edge_runtime.commands.messages import Sealed
from edge_runtime.data.history import History
from edge_runtime.data.values import LARGEST_VALUE
from edge_runtime.data.wording import value_names
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.expectation.model import ExpectedOf
from edge_runtime.times import HOUR, NEVER

_NEIGHBOURS_NAMED = 4
_HOUR_MATTERS = 6 * HOUR
"""A wider bin averages the time of day out."""


class Viewer:
    """Each method copies what it needs on the agent's thread, and leaves the work to the worker's."""

    def __init__(self, running: Running, recorder: Recorder, engine: Engine) -> None:
        self._running = running
        self._recorder = recorder
        self.engine = engine
        self._bundle = engine.bundle
        self._sensors = engine.bundle.manifest.sensors

    def glance(self, asked: AskGlance) -> Sealed:
        engine = self.engine
        now = self._running.now
        labels = self._labels()
        value = engine.stream.value.copy()
        heard = engine.stream.heard.tolist()
        expected = self._expected()

        def make() -> bytes:
            # A counter's or an event's last reading is not what a step holds of it, so they inform no estimate.
            per_step = [sensor.kind in ("event", "counter") for sensor in self._sensors]
            row = np.where(per_step, np.nan, value.clip(-LARGEST_VALUE, LARGEST_VALUE)).astype(np.float32)
            glance = Glance(
                now=now,
                layout=None if asked.bundle == self._bundle.digest else self._layout(),
                value=value.tolist(),
                heard=heard,
                expected=expected(row[None], np.array([now]))[0].tolist(),
                labels=labels,
            )
            return msgspec.msgpack.encode(glance)

        return Sealed(make)

    def summary(self, asked: AskSummary) -> Sealed:
        start = read_from(self._bundle.manifest, asked)
        end = bounds(asked)[1]
        if asked.bins * len(self._sensors) > MAX_CELLS or end > NEVER // 2:
            raise KithError(f"a summary may have {MAX_CELLS:,} cells at most, and must end at a real time")
        now = self._running.now
        unwritten = self._recorder.gathered()
        expected = self._expected()
        middles = (asked.first + np.arange(asked.bins)) * asked.width - asked.width // 2

        def make() -> bytes:
            self._recorder.wait()
            held = History(self._sensors, self._recorder.recording.state_at(start, self._sensors))
            newest = replace(unwritten.readings, time=unwritten.readings.time.clip(min=start))
            pieces = chain(
                [held] * (start <= now),
                self._recorder.recording.in_bulk(start, end),
                [History(unwritten.sensors, newest)],
            )
            summary = summarise(pieces, self._bundle.manifest, asked, now)
            grid = np.concatenate(
                [summary, expected(summary[0], middles if asked.width <= _HOUR_MATTERS else None)[None]]
            ).astype("<f4")
            return msgspec.msgpack.encode(Summary(asked=asked, bundle=self._bundle.digest, grid=grid.tobytes()))

        return Sealed(make)

    def _expected(self) -> ExpectedOf:
        model = self.engine.expectation
        return model.at_present() if model else lambda value, _: np.full(value.shape, np.nan, np.float32)

    def _labels(self) -> dict[str, list[str]]:
        tasks = self.engine.tasks
        holders = {"faults": getattr(tasks.get("faults"), "kinds", None), "activity": tasks.get("activity")}
        return {task: list(getattr(holder, "labels", ())) for task, holder in holders.items() if holder is not None}

    def _layout(self) -> SiteLayout:
        manifest = self._bundle.manifest
        graphs = [entry.neighbours for entry in manifest.tasks.values()]
        judged = set(self.engine.tasks["faults"].subjects if "faults" in manifest.tasks else ())
        shown = [
            Shown(
                name=sensor.name,
                kind=sensor.kind,
                unit=sensor.unit,
                period=sensor.period,
                categories=value_names(sensor),
                low=sensor.low,
                high=sensor.high,
                neighbours=next(filter(None, (graph.get(sensor.name) for graph in graphs)), [])[:_NEIGHBOURS_NAMED],
                teachable=sensor.name in judged,
            )
            for sensor in self._sensors
        ]
        return SiteLayout(bundle=self._bundle.digest, step=manifest.step, sensors=shown)
