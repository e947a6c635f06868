"""Brings a new engine up to date from the recording, so that a restart or an update needs no warm-up."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.engine.checkpoint import Checkpoint
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.recording import Recording
from edge_runtime.tasks.results import Concern, Output
from edge_runtime.times import NEVER, micros

MAX_WARMING_BYTES = 64 * 2**20
"""Of compressed recording, which is some ten million readings."""
_READINGS_AT_ONCE = 20_000
_LONGEST_GAP_STEPS = 1000
"""After a longer gap, the step that was open when it began is not worth walking back to."""


class Warming:
    """The recording gives the tasks their recent past. A checkpoint then has the last word on each sensor."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.verdicts: dict[str, Concern] = {}
        """The last word on each condition. Earlier ones were the previous engine's to raise."""
        self._start = -NEVER

    def from_recording(self, recording: Recording, end: int, shift: int = 0, now: int | None = None) -> None:
        """Reads up to `end`. `shift` is added to the recorded times, and `now` is on that new clock."""
        bundle = self.engine.bundle
        step = micros(bundle.manifest.step)
        now = end + shift if now is None else now
        open_step = max(end + shift, now - _LONGEST_GAP_STEPS * step) - self.engine.own_lookback
        self._start = min(now - micros(bundle.lookback), open_step)
        if self._start > end + shift:
            return
        start = recording.start_within(self._start - shift, MAX_WARMING_BYTES)
        sensors = bundle.manifest.sensors
        self.take([History(sensors, recording.state_at(start, sensors))], now - step, shift)
        self.take(recording.in_bulk(start, end), now - step, shift)

    def take(self, pieces: Iterable[History], wanted_from: int = -NEVER, shift: int = 0) -> None:
        for readings in self._evenly(pieces):
            self._note(self.engine.feed(replace(readings, time=readings.time + shift), -NEVER, wanted_from))

    def take_over(self, checkpoint: Checkpoint, lost_at: int, silent: Collection[str], now: int) -> None:
        """Leaves the engine at `now`, with every sensor unheard since `lost_at`. `silent` are the policy's keys."""
        self._note(self.engine.take_over(checkpoint, max(lost_at, self._start), silent, now))
        self._note(self.engine.feed(NO_READINGS, now, now))
        self.verdicts = {key: each for key, each in self.verdicts.items() if not self.engine.judges_afresh(key)}

    def _note(self, out: Output) -> None:
        self.verdicts |= {concern.key: concern for concern in out.concerns}

    def _evenly(self, pieces: Iterable[History]) -> Iterator[Readings]:
        gathered: list[Readings] = []
        count = 0
        for piece in pieces:
            gathered.append(piece.for_sensors(self.engine.bundle.manifest.sensors).readings)
            if (count := count + len(gathered[-1])) >= _READINGS_AT_ONCE:
                readings = Readings.joined(gathered)
                gathered = []
                count = 0
                for start in range(0, len(readings), _READINGS_AT_ONCE):
                    yield readings[start : start + _READINGS_AT_ONCE]
        yield Readings.joined(gathered)
