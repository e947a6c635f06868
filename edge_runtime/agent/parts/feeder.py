"""The one way from readings into the running engine, and from there to the recording, the services and the alerts."""

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.times import NEVER


class Feeder:
    """This is the hot path. A fault in the engine or in a service is counted, and stops nothing else."""

    def __init__(self, running: Running, recorder: Recorder, alerts: AlertDesk, failures: Failures) -> None:
        self._running = running
        self._recorder = recorder
        self._alerts = alerts
        self._failures = failures
        self.per_batch: list[Service] = []
        """The services that have an `on_readings`."""
        self.copies: list[History] | None = None
        """While the next engine is being warmed: the readings that it will not find in the recording."""

    def feed(self, readings: Readings, until: int = NEVER, record: bool = True) -> None:
        """Moves the engine's time on to the clock's, or only to `until` if that is earlier."""
        running = self._running
        guarded = self._failures.guarded
        if (engine := running.engine) is None:
            return
        if record and len(readings.time):
            self._recorder.add(engine.bundle.manifest.sensors, readings)
            if self.copies is not None:
                self.copies.append(History(engine.bundle.manifest.sensors, readings))
        try:
            out = engine.feed(readings, -NEVER if running.on_data_time else min(running.clock.now, until))
        except Exception as error:
            self._failures.note("engine", error)
            return
        for service in self.per_batch:
            guarded(service.on_readings, readings, out.results)
        if out.now > -NEVER:
            guarded(self._alerts.take, out.concerns, out.contacts)
