"""Puts a new engine in place, warm, with no reading lost: at the start, on an update, and after a clock jump."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.feeder import Feeder
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.reception import Reception
from edge_runtime.agent.parts.recorder import Recorder, Snapshot
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Services
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.agent.parts.warming import Warming
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.engine.checkpoint import Checkpoint
from edge_runtime.engine.engine import Engine
from edge_runtime.engine.silence import SILENT
from edge_runtime.errors import KithError
from edge_runtime.tasks.results import Contact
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
        feeder: Feeder,
        reception: Reception,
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
        self._feeder = feeder
        self._reception = reception
        self._alerts = alerts
        self._status = status
        self._services = services
        self._worker = worker
        self._failures = failures
        self._jumps = 0

    def start(self, bundle: Bundle | None) -> None:
        if bundle is None:
            log.warning("no bundle yet: waiting for `kith deploy`")
            return
        stored = self._stored(bundle)
        stopped_at = stored.engine.time if stored else self._running.now
        # A gateway with no real-time clock may wake up earlier than it went down.
        behind = 0 if self._running.on_data_time else min(0, self._running.now - stopped_at)
        self._go_on(bundle, stored, stopped_at, behind)

    def switch(self, bundle: Bundle, done: Callable[[], object], failed: Callable[[Exception], object]) -> None:
        """Warms an engine on the worker while the old one runs. Then `done` is called, or `failed` if the old stays."""
        if self._feeder.copies is not None:
            failed(KithError("another bundle is being prepared"))
            return
        jumps = self._jumps
        self._wind_up()
        end = self._running.now
        self._feeder.copies = []

        def give_up(error: Exception) -> None:
            self._feeder.copies = None
            failed(error)

        def swap(warming: Warming) -> None:
            meanwhile = self._feeder.copies or []
            self._feeder.copies = None
            if jumps != self._jumps:
                self.switch(bundle, done, failed)
                return
            try:
                warming.take(meanwhile)
                self._install(warming, self._recorder.snapshot(), interrupted_at=None)
            except Exception as error:
                if self._running.engine is not warming.engine:
                    failed(error)
                    return
                self._failures.note("engine", error)  # which fails a trial
            done()

        self._worker.run(lambda: self._warmed(bundle, end, 0, end), swap, give_up)

    def follow_clock(self, jump: int) -> None:
        """Each sensor's standing moves with the clock, so none looks dead and there is nothing to catch up on."""
        self._jumps += 1
        self._intake.follow_clock(jump)
        snapshot = self._recorder.snapshot()
        if self._running.engine and snapshot:
            self._wind_up()
            self._go_on(self._running.engine.bundle, snapshot, snapshot.engine.time, jump)
        else:
            self._alerts.policy.clock_jumped(jump, self._running.now)

    def _go_on(self, bundle: Bundle, snapshot: Snapshot | None, stopped_at: int, jump: int) -> None:
        """Goes on from `stopped_at`, on a clock that has since jumped.

        For the tasks, a jump forward is unheard time: the likeliest is a boot's clock being put right. After a jump
        back their past has to move too, or it would lie in the future.
        """
        shift = min(jump, 0)
        now = stopped_at if self._running.on_data_time else self._running.now
        if snapshot:
            snapshot = replace(snapshot, engine=replace(snapshot.engine, time=stopped_at + jump))
        if not self._running.on_data_time:
            self._alerts.policy.clock_jumped(jump, now)
        try:
            warming = self._warmed(bundle, stopped_at, shift, now)
        except Exception as error:  # a bad recording must not stop every restart, and the update that mends this
            warming = self._cold(bundle, shift)
            self._failures.note("warming", error)
        self._install(warming, snapshot, stopped_at + shift)

    def _stored(self, bundle: Bundle) -> Snapshot | None:
        try:
            return self._recorder.stored_snapshot(bundle.manifest.sensors)
        except Exception as error:
            self._failures.note("warming", error)
            return None

    def _wind_up(self) -> None:
        """Leaves what the running engine knows where the next one will look for it."""
        self._recorder.flush()
        if old := self._running.engine:
            self._services.each(lambda service: service.before_switch(old))

    def _warmed(self, bundle: Bundle, end: int, shift: int, now: int) -> Warming:
        warming = self._cold(bundle, shift)
        self._recorder.wait()
        warming.from_recording(self._recorder.recording, end, shift, now)
        return warming

    def _cold(self, bundle: Bundle, shift: int) -> Warming:
        engine = Engine(bundle)
        for service in self._services.listed:
            service.prepare(engine, shift)
        return Warming(engine)

    def _install(self, warming: Warming, snapshot: Snapshot | None, interrupted_at: int | None) -> None:
        """`interrupted_at` is when the gateway stopped hearing. An update does not interrupt it."""
        engine = warming.engine
        running = self._running
        sensors = engine.bundle.manifest.sensors
        engine.on_failure = partial(self._failures.note, "engine")
        has_a_time = bool(snapshot) or not running.on_data_time
        checkpoint = snapshot.engine if snapshot else Checkpoint(running.now)
        if has_a_time:
            now = checkpoint.time if running.on_data_time else running.now
            lost_at = checkpoint.time if interrupted_at is None else interrupted_at
            warming.take_over(checkpoint, lost_at, self._alerts.raised(SILENT), now)
        self._intake.listen_for(sensors)
        for decoder in self._intake.decoders.values():
            decoder.remember(snapshot.channels if snapshot else {}, engine.stream.hearing.kept.tolist(), running.now)
        running.engine = engine
        log.info("running bundle %s: %s", engine.bundle.digest[:12], ", ".join(engine.tasks) or "recording only")
        contacts = []
        if has_a_time and interrupted_at is not None:
            contacts = [Contact(checkpoint.time, "lost", tuple(sensor.name for sensor in sensors), site_is_heard=False)]
            if engine.stream.heard.max() > -NEVER and not running.on_data_time:
                self._recorder.add(sensors, engine.stream.marks_of_loss(np.arange(len(sensors)), interrupted_at))
        self._alerts.catch_up(engine, list(warming.verdicts.values()), contacts)
        self._reception.align(record=interrupted_at is not None)
        self._services.each(lambda service: service.on_switch(engine))
        self._brokers.resubscribe()
        self._status.publish()
