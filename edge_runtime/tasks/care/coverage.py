"""Whether the sensors can show the resident at all. Time in which they cannot is never stillness."""

from collections.abc import Sequence

from edge_runtime.data.sensors import Sensor
from edge_runtime.times import NEVER, micros


class Coverage:
    """The home is unheard while all its people's sensors are missing, or while all that report regularly have stopped.

    The second shows a hole in a history, and a bridge that died without a word. Where every sensor reports only on
    change, neither can be told from stillness.
    """

    def __init__(self, sensors: Sequence[Sensor], watched: Sequence[str]) -> None:
        self.missing: set[str] = set()
        self.lost_at = NEVER
        """Since when the home has been unheard."""
        self._watched = frozenset(watched)
        self._regular = {each.name: micros(each.period) for each in sensors if each.period and each.max_age}
        self._newest_event = -NEVER
        self._next_due = -NEVER

    def take(self, sensor: str, time: int, is_missing: bool, is_event: bool) -> None:
        if is_missing:
            self.missing.add(sensor)
        else:
            self.missing.discard(sensor)
            if sensor in self._regular:
                self._next_due = time + self._regular[sensor]
            elif is_event:
                self._newest_event = time
        if not self.missing:
            self.lost_at = NEVER
            return
        # An event from after their next reports were due shows that only they have failed.
        all_stopped = (
            self._newest_event <= self._next_due and bool(self._regular) and self.missing >= self._regular.keys()
        )
        self.lost_at = min(self.lost_at, time) if all_stopped or self._watched <= self.missing else NEVER
