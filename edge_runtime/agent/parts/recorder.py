"""Gathers readings and hands them to the recording in batches, to spare the SD card. Each carries a checkpoint."""

import logging
import time
from functools import partial
from typing import Literal

import msgspec
import numpy as np

from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.running import Running
from edge_runtime.data.history import History
from edge_runtime.data.readings import RECONNECTED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.checkpoint import Checkpoint
from edge_runtime.payloads.channel import LastHeard
from edge_runtime.storage.recording import Recording
from edge_runtime.stream.stream import Stream
from edge_runtime.times import NEVER
from edge_runtime.worker import Mailbox, Worker

log = logging.getLogger(__name__)
_CHUNK_READINGS = 20_000
_BACKLOG_CHUNKS = 32
_SHARE_OF_UPTIME = 0.25
"""A young process writes this often, so that a gateway that keeps losing power still gets somewhere."""


class Snapshot(msgspec.Struct, frozen=True):
    """What the recording keeps as its checkpoint: the engine's part, and the decoders'."""

    format: Literal[1]
    engine: Checkpoint
    channels: dict[int, LastHeard] = {}


class Recorder:
    """Also writes when no reading has come, since the last checkpoint tells the next start when the power went."""

    def __init__(
        self, recording: Recording, flush_s: float, running: Running, intake: Intake, mailbox: Mailbox
    ) -> None:
        self.recording = recording
        self.unrecorded = 0
        self.problem = ""
        self.has_written = False
        self._flush_s = flush_s
        self._running = running
        self._intake = intake
        self._disk = Worker("recorder", mailbox, _BACKLOG_CHUNKS)
        self._sensors: tuple[Sensor, ...] = ()
        self._gathered: list[Readings] = []
        self._count = 0
        self._started = self._flushed_at = time.monotonic()
        self._refused_since = NEVER
        """The time of the first reading that the disk refused, until the recording has a mark for it."""

    def add(self, sensors: tuple[Sensor, ...], readings: Readings) -> None:
        if sensors is not self._sensors or self._count >= _CHUNK_READINGS:
            self.flush()
            self._sensors = sensors
        self._gathered.append(readings)
        self._count += len(readings.time)

    def gathered(self) -> History:
        """What has not been flushed yet, for a reader that comes too often to flush."""
        return History(self._sensors, Readings.joined(self._gathered))

    def tick(self) -> None:
        now = time.monotonic()
        interval = min(self._flush_s, _SHARE_OF_UPTIME * (now - self._started))
        if now - self._flushed_at >= interval - 1:  # the next tick would be too late
            self.write()
        elif len(self._gathered) > 1:
            self._gathered = [Readings.joined(self._gathered)]  # four small arrays a message would add up

    def flush(self) -> None:
        """Starts writing what is gathered, if anything is."""
        if self._count:
            self.write()

    def write(self) -> None:
        """Starts writing what is gathered, and a checkpoint."""
        readings = Readings.joined(self._gathered)
        self._gathered = []
        self._count = 0
        self._flushed_at = time.monotonic()
        snapshot = self.snapshot()
        if not (snapshot or len(readings)):
            return
        sensors = self._sensors
        if (engine := self._running.engine) and self._refused_since != NEVER and not self.problem:
            readings = History(sensors, readings).for_sensors(engine.bundle.manifest.sensors).readings
            readings = Readings.joined([self._marks_of_refusal(engine.stream), readings])
            sensors = engine.bundle.manifest.sensors

        def append() -> None:
            self.recording.append(sensors, readings, msgspec.msgpack.encode(snapshot) if snapshot else b"")

        self._disk.run(append, self._written, partial(self._failed, readings))

    def snapshot(self) -> Snapshot | None:
        """None until an engine has a time."""
        if (engine := self._running.engine) is None or engine.stream.now == -NEVER:
            return None
        channels = {
            key: each for decoder in self._intake.decoders.values() for key, each in decoder.last_heard().items()
        }
        return Snapshot(1, Checkpoint.of(engine.stream, engine.bundle.manifest.sensors), channels)

    def stored_snapshot(self, sensors: tuple[Sensor, ...]) -> Snapshot | None:
        """The last one written. For a recording from before checkpoints, what its readings say of these sensors."""
        if stored := self.recording.checkpoint():
            try:
                return msgspec.msgpack.decode(stored, type=Snapshot)
            except ValueError as error:
                log.error("the recording's checkpoint cannot be read (%s); its readings are used instead", error)
        if (span := self.recording.span()) is None:
            return None
        return Snapshot(1, Checkpoint.from_newest(self.recording.newest_before(NEVER, sensors), sensors, span[1]))

    def wait(self) -> None:
        """Blocks until all that was flushed is in the recording. Safe on any thread."""
        self._disk.wait()

    def _marks_of_refusal(self, stream: Stream) -> Readings:
        """To whoever reads the recording, the time that the disk refused is unknown."""
        lost = stream.marks_of_loss(np.arange(len(stream.value)), self._refused_since)
        self._refused_since = NEVER
        heard = np.flatnonzero(~stream.unheard)
        origins = np.full(len(heard), RECONNECTED)
        return Readings.joined(
            [lost, Readings.of(np.full(len(heard), stream.now), heard, stream.value[heard], origins)]
        )

    def _written(self, _: None) -> None:
        self.problem = ""
        self.has_written = True

    def _failed(self, readings: Readings, error: Exception) -> None:
        self.unrecorded += int((~readings.is_mark).sum())
        self._refused_since = min(self._refused_since, int(readings.time.min(initial=NEVER)))
        self.problem = f"readings are not being recorded ({error}); check the disk"
