"""Gathers readings and hands them to the recording in batches, to spare the SD card."""

import time
from functools import partial

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.storage.recording import Recording
from edge_runtime.worker import Mailbox, Worker

_CHUNK_READINGS = 20_000
_BACKLOG_CHUNKS = 32


class Recorder:
    def __init__(self, recording: Recording, flush_s: float, mailbox: Mailbox) -> None:
        self.recording = recording
        self.unrecorded = 0
        self.problem = ""
        self._flush_s = flush_s
        self._disk = Worker("recorder", mailbox, _BACKLOG_CHUNKS)
        self._sensors: tuple[Sensor, ...] = ()
        self._gathered: list[Readings] = []
        self._count = 0
        self._oldest = 0.0

    def add(self, sensors: tuple[Sensor, ...], readings: Readings) -> None:
        if not len(readings):
            return
        if sensors is not self._sensors:
            self.flush()
            self._sensors = sensors
        if not self._gathered:
            self._oldest = time.monotonic()
        self._gathered.append(readings)
        self._count += len(readings)
        if self._count >= _CHUNK_READINGS:
            self.flush()

    def gathered(self) -> History:
        """What has not been flushed yet, for a reader that comes too often to flush."""
        return History(self._sensors, Readings.joined(self._gathered))

    def tick(self) -> None:
        if time.monotonic() - self._oldest >= self._flush_s - 1:  # the next tick would be too late
            self.flush()
        elif len(self._gathered) > 1:
            self._gathered = [Readings.joined(self._gathered)]  # four small arrays a message would add up

    def flush(self) -> None:
        """Starts writing what is gathered."""
        if self._gathered:
            readings, self._gathered, self._count = Readings.joined(self._gathered), [], 0
            write = partial(self.recording.append, self._sensors, readings)
            self._disk.run(write, self._written, partial(self._failed, len(readings)))

    def wait(self) -> None:
        """Blocks until all that was flushed is in the recording. Safe on any thread."""
        self._disk.wait()

    def _written(self, _: None) -> None:
        self.problem = ""

    def _failed(self, count: int, error: Exception) -> None:
        self.unrecorded += count
        self.problem = f"readings are not being recorded ({error}); check the disk"
