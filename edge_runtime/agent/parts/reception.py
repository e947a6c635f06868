"""Marks, for the engine and in the recording, every span in which the gateway could not hear a sensor."""

import time

import numpy as np
from numpy.typing import NDArray

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.feeder import Feeder
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.running import Running
from edge_runtime.data.readings import BACKLOG, LATE, REPORTED, Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.stream.stream import MAX_LAG
from edge_runtime.times import NEVER, micros


class Reception:
    """A sensor is heard while its broker is connected and the agent's loop is turning.

    With `clock=data` the readings' own times are all that counts, and nothing is ever unheard.
    """

    def __init__(self, running: Running, brokers: Brokers, intake: Intake, feeder: Feeder) -> None:
        self._running = running
        self._brokers = brokers
        self._intake = intake
        self._feeder = feeder
        if not running.on_data_time:
            for broker in brokers.links:
                intake.lose(broker, -NEVER)  # the clock may not know for how long

    def lose(self, broker: str) -> None:
        """A connection has ended. A silent cut is noticed late, so the span starts when the broker was last heard."""
        if self._running.on_data_time:
            return
        self._feeder.feed(self._intake.take(), -NEVER)
        lost_at = self._last_heard(broker)
        self._feed_queue(broker)  # the connection may have ended while that was still coming
        self._intake.lose(broker, lost_at)
        self._mark_loss(self._intake.sensors_on(broker), lost_at)

    def regain(self, broker: str) -> None:
        """The broker is there, and has sent all that it had queued."""
        if self._running.on_data_time:
            return
        self._mark_return(broker, self._brokers.links[broker].resumed)
        self._feed_queue(broker)
        self._intake.regain(broker)

    def stalled(self, since: int) -> None:
        """The process was frozen or busy. What was published meanwhile is about to come all at once."""
        if self._running.engine and not self._running.on_data_time:
            self._mark_loss(np.flatnonzero(~self._running.engine.stream.unheard), since)
            self.align()

    def align(self, record: bool = True) -> None:
        """For an engine in which every sensor is unheard: gives it back those whose broker is there."""
        for broker in self._brokers.links:
            if broker not in self._intake.lost:
                self._mark_return(broker, session_kept=True, record=record)

    def close(self) -> None:
        for broker in self._intake.lost:
            self._feed_queue(broker)

    def sure_until(self) -> int:
        """How far the engine's time may go with no reading. A sensor is silent only if its broker is not."""
        engine = self._running.engine
        now = self._running.clock.now
        if engine is None or now <= engine.stream.deadlines.none_until:
            return NEVER
        if (deadline := engine.stream.deadlines.earliest()) >= now:
            return NEVER
        links = self._brokers.links.values()
        unsure = [link for link in links if link.connected and self._last_heard(link.name) <= deadline]
        for link in unsure:
            link.ping()
        return deadline if unsure else NEVER

    def _last_heard(self, broker: str) -> int:
        now = self._running.clock.now
        heard_at = self._brokers.links[broker].heard_at
        return now if heard_at is None else now - micros(max(0.0, time.monotonic() - heard_at))

    def _mark_loss(self, sensors: NDArray[np.intp], since: int) -> None:
        if engine := self._running.engine:
            self._mark(engine, engine.stream.marks_of_loss(sensors[~engine.stream.unheard[sensors]], since))

    def _mark_return(self, broker: str, session_kept: bool, record: bool = True) -> None:
        if engine := self._running.engine:
            sensors = self._intake.sensors_on(broker)
            unheard = sensors[engine.stream.unheard[sensors]]
            self._mark(engine, engine.stream.marks_of_return(unheard, self._running.now, session_kept), record)

    def _mark(self, engine: Engine, marks: Readings, record: bool = True) -> None:
        """A recording starts with its first reading."""
        has_begun = engine.stream.heard.max() > -NEVER
        self._feeder.feed(marks, record=record and has_begun and not self._running.on_data_time)

    def _feed_queue(self, broker: str) -> None:
        """MQTT does not say when a queued message was published. After a long gap it is therefore no event."""
        if not len(queued := self._intake.take_queue(broker)):
            return
        now = self._running.clock.now
        origin = queued.origin
        if now - self._intake.lost[broker] > MAX_LAG:
            origin = np.where(origin == REPORTED, LATE, origin)
        # All in one instant, or a step could close amid a counter's readings and see hours of its rise.
        self._feeder.feed(
            Readings.of(np.where(origin == BACKLOG, queued.time, now), queued.sensor, queued.value, origin)
        )
