"""Puts a new engine in place, warm, with no reading lost: at the start, on an update, and after a clock jump."""

import logging
from collections.abc import Callable
from functools import partial

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Services
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.agent.parts.warming import Warming
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.times import NEVER
from edge_runtime.worker import Worker

log = logging.getLogger(__name__)


class Switcher:
    """The one place where the running engine is replaced."""

    def __init__(
        self,
        running: Running,
        intake: Intake,
        brokers: Brokers,
        recorder: Recorder,
        alerts: AlertDesk,
        status: StatusBoard,
        services: Services,
        worker: Worker,
        failures: Failures,
    ) -> None:
        self._running = running
        self._intake = intake
        self._brokers = brokers
        self._recorder = recorder
        self._alerts = alerts
        self._status = status
        self._services = services
        self._worker = worker
        self._failures = failures
        self._listening_since = -NEVER if running.on_data_time else running.clock.now
        self._meanwhile: list[History] | None = None
        """While a switch is prepared: the readings that its warming will not have seen."""
        self._jumps = 0

    def start(self, bundle: Bundle | None) -> None:
        if bundle is None:
            log.warning("no bundle yet: waiting for `kith deploy`")
            return
        span = self._recorder.recording.span() if self._running.on_data_time else None
        self._install(self._warmed_if_possible(bundle, span[1] if span else self._running.now))

    def switch(self, bundle: Bundle, done: Callable[[], object], failed: Callable[[Exception], object]) -> None:
        """Warms an engine on the worker while the old one runs. Then `done` is called, or `failed` if the old stays."""
        if self._meanwhile is not None:
            failed(KithError("another bundle is being prepared"))
            return
        jumps = self._jumps
        self._wind_up()
        end = self._running.now
        self._meanwhile = []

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
                if self._running.engine is not warming.engine:
                    failed(error)
                    return
                self._failures.note("engine", error)  # which fails a trial
            done()

        self._worker.run(lambda: self._warmed(bundle, end), swap, give_up)

    def keep_for_next_engine(self, readings: Readings) -> None:
        if self._meanwhile is not None and self._running.engine:
            self._meanwhile.append(History(self._running.engine.bundle.manifest.sensors, readings))

    def follow_clock(self, jump: int) -> None:
        """The past moves with the clock, so no sensor looks dead and there is nothing to catch up on."""
        self._jumps += 1
        self._listening_since += jump
        self._alerts.policy.clock_jumped(jump, self._running.clock.now)
        if self._running.engine:
            self._wind_up()
            self._install(self._warmed_if_possible(self._running.engine.bundle, self._running.clock.now - jump, jump))
            # The recording is on the old clock. Whatever warms from it next must find the held values on the new.
            self._recorder.add(self._running.engine.bundle.manifest.sensors, self._running.engine.stream.held())

    def _wind_up(self) -> None:
        """Leaves what the running engine knows where the next one will look for it."""
        self._recorder.flush()
        if old := self._running.engine:
            self._services.each(lambda service: service.before_switch(old))

    def _warmed_if_possible(self, bundle: Bundle, end: int, shift: int = 0) -> Warming:
        """If the recording is to blame, it would stop every restart, and with it the update that mends this."""
        try:
            return self._warmed(bundle, end, shift)
        except Exception as error:
            warming = self._cold(bundle, shift)
            self._failures.note("warming", error)
            return warming

    def _warmed(self, bundle: Bundle, end: int, shift: int = 0) -> Warming:
        warming = self._cold(bundle, shift)
        self._recorder.wait()
        warming.from_recording(self._recorder.recording, end, shift)
        return warming

    def _cold(self, bundle: Bundle, shift: int) -> Warming:
        engine = Engine(bundle)
        engine.silence.listening_since = self._listening_since
        for service in self._services.listed:
            service.prepare(engine, shift)
        return Warming(engine)

    def _install(self, warming: Warming) -> None:
        bundle = warming.engine.bundle
        warming.engine.on_failure = partial(self._failures.note, "engine")
        if not self._running.on_data_time:
            warming.feed(NO_READINGS, self._running.clock.now, self._running.clock.now)
        self._intake.listen_for(bundle.manifest.sensors)
        self._running.engine = warming.engine
        for decoder in self._intake.decoders.values():
            decoder.remember(warming.engine.stream.value.tolist())
        log.info("running bundle %s: %s", bundle.digest[:12], ", ".join(bundle.manifest.tasks) or "recording only")
        self._services.each(lambda service: service.on_switch(warming.engine))
        if warming.verdicts:
            self._alerts.take(
                [self._alerts.policy.as_of(each, self._running.now) for each in warming.verdicts.values()]
            )
        self._brokers.resubscribe()
        self._status.publish()
