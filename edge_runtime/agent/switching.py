"""Puts a new engine in place, warm, with no reading lost: at the start, on an update, and after a clock jump."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from edge_runtime.agent.warming import Warming
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.times import NEVER

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

log = logging.getLogger(__name__)


class Switcher:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._listening_since = agent.clock.now if agent.config.clock == "wall" else -NEVER
        self._meanwhile: list[History] | None = None
        """While a switch is prepared: the readings that its warming will not have seen."""
        self._jumps = 0

    def start(self, bundle: Bundle | None) -> None:
        agent = self._agent
        if bundle is None:
            log.warning("no bundle yet: waiting for `kith deploy`")
            return
        span = agent.recording.span() if agent.config.clock == "data" else None
        self._install(self._warmed_if_possible(bundle, span[1] if span else agent.now))

    def switch(self, bundle: Bundle, done: Callable[[], object], failed: Callable[[Exception], object]) -> None:
        """Warms an engine on the worker while the old one runs. Then `done` is called, or `failed` if the old stays."""
        if self._meanwhile is not None:
            failed(KithError("another bundle is being prepared"))
            return
        agent, jumps = self._agent, self._jumps
        agent.recorder.flush()
        end, self._meanwhile = agent.now, []

        def give_up(error: Exception) -> None:
            self._meanwhile = None
            failed(error)

        def swap(warming: Warming) -> None:
            meanwhile, self._meanwhile = self._meanwhile or [], None
            if jumps != self._jumps:
                self.switch(bundle, done, failed)
                return
            try:
                warming.take(meanwhile)
                self._install(warming)
            except Exception as error:
                if agent.engine is not warming.engine:
                    failed(error)
                    return
                agent.failures.note("engine", error)  # which fails a trial
            done()

        agent.worker.run(lambda: self._warmed(bundle, end), swap, give_up)

    def keep_for_next_engine(self, readings: Readings) -> None:
        if self._meanwhile is not None and self._agent.engine:
            self._meanwhile.append(History(self._agent.engine.bundle.manifest.sensors, readings))

    def follow_clock(self, jump: int) -> None:
        """The past moves with the clock, so no sensor looks dead and there is nothing to catch up on."""
        agent = self._agent
        self._jumps += 1
        self._listening_since += jump
        agent.alerts.policy.clock_jumped(jump, agent.clock.now)
        if agent.engine:
            agent.recorder.flush()
            self._install(self._warmed_if_possible(agent.engine.bundle, agent.clock.now - jump, jump))
            # The recording is on the old clock. Whatever warms from it next must find the held values on the new.
            agent.recorder.add(agent.engine.bundle.manifest.sensors, agent.engine.stream.held())

    def _warmed_if_possible(self, bundle: Bundle, end: int, shift: int = 0) -> Warming:
        """If the recording is to blame, it would stop every restart, and with it the update that mends this."""
        try:
            return self._warmed(bundle, end, shift)
        except Exception as error:
            warming = self._cold(bundle)
            self._agent.failures.note("warming", error)
            return warming

    def _warmed(self, bundle: Bundle, end: int, shift: int = 0) -> Warming:
        agent, warming = self._agent, self._cold(bundle)
        agent.recorder.wait()
        warming.from_recording(agent.recording, end, shift)
        return warming

    def _cold(self, bundle: Bundle) -> Warming:
        engine = Engine(bundle)
        engine.silence.listening_since = self._listening_since
        for service in self._agent.services:
            service.prepare(engine)
        return Warming(engine)

    def _install(self, warming: Warming) -> None:
        agent, bundle = self._agent, warming.engine.bundle
        warming.engine.on_failure = partial(agent.failures.note, "engine")
        if agent.config.clock == "wall":
            warming.feed(NO_READINGS, agent.clock.now, agent.clock.now)
        agent.intake.listen_for(bundle.manifest.sensors)
        agent.engine = warming.engine
        for decoder in agent.intake.decoders.values():
            decoder.remember(warming.engine.stream.value.tolist())
        log.info("running bundle %s: %s", bundle.digest[:12], ", ".join(bundle.manifest.tasks) or "recording only")
        agent.each_service("on_switch")
        if warming.verdicts:
            agent.alerts.take([agent.alerts.policy.as_of(each, agent.now) for each in warming.verdicts.values()])
        agent.resubscribe()
        agent.status.publish()
