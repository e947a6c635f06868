"""Brings a new engine up to date from the recording, so that a restart or an update needs no warm-up."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.recording import Recording
from edge_runtime.tasks.results import Concern
from edge_runtime.times import NEVER, micros

MAX_WARMING_BYTES = 64 * 2**20
"""Of compressed recording, which is some ten million readings."""
_READINGS_AT_ONCE = 20_000


class Warming:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.verdicts: dict[str, Concern] = {}
        """The last word on each condition. Earlier ones were the previous engine's to raise."""

    def from_recording(self, recording: Recording, end: int, shift: int = 0) -> None:
        """`shift` is added to the recorded times, after a jump of the clock."""
        bundle = self.engine.bundle
        start = recording.start_within(end - micros(bundle.lookback), MAX_WARMING_BYTES)
        wanted_from = end + shift - micros(bundle.manifest.step)
        sensors = bundle.manifest.sensors
        self.take([History(sensors, recording.state_at(start, sensors))], wanted_from, shift)
        self.take(recording.in_bulk(start, end), wanted_from, shift)

    def take(self, pieces: Iterable[History], wanted_from: int = -NEVER, shift: int = 0) -> None:
        for readings in self._evenly(pieces):
            self.feed(replace(readings, time=readings.time + shift), -NEVER, wanted_from)

    def feed(self, readings: Readings, now: int, wanted_from: int) -> None:
        self.verdicts |= {concern.key: concern for concern in self.engine.feed(readings, now, wanted_from).concerns}

    def _evenly(self, pieces: Iterable[History]) -> Iterator[Readings]:
        gathered: list[Readings] = []
        count = 0
        for piece in pieces:
            gathered.append(piece.for_sensors(self.engine.bundle.manifest.sensors).readings)
            if (count := count + len(gathered[-1])) >= _READINGS_AT_ONCE:
                readings, gathered, count = Readings.joined(gathered), [], 0
                for start in range(0, len(readings), _READINGS_AT_ONCE):
                    yield readings[start : start + _READINGS_AT_ONCE]
        yield Readings.joined(gathered)
