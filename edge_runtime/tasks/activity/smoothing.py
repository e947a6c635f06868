"""Keeps the published activity from flickering, without looking ahead."""

from collections.abc import Mapping

from numpy.typing import NDArray

from edge_runtime.tasks.activity.spec import ActivitySpec
from edge_runtime.times import NEVER, micros


class LabelSmoother:
    """At events, a CUSUM test: the label changes once the best activity's lead over it adds up to `stickiness`.

    A clear change passes at once, and a near tie must last. A tick brings no new evidence to add up. There the last
    event's label stands, unless another is clearly likelier and has been seen to last through such a silence.
    """

    def __init__(self, spec: ActivitySpec) -> None:
        self._stickiness = spec.stickiness
        self._tick_margin = spec.tick_margin
        self._longest_silence = dict(enumerate(map(micros, spec.longest_silence)))
        self.current = -1
        self._at_event = -1
        self._lead = 0.0

    def start_from(self, label: int) -> None:
        self.current = self._at_event = label

    def follow(self, score: NDArray, probability: NDArray, silences: Mapping[int, int]) -> list[int]:
        """The activity to publish after each row. `silences` has the time since the last event for the ticks' rows."""
        current = self.current
        lead = self._lead
        likeliest = probability.argmax(1).tolist() if silences else []
        chosen = []
        for row, best in enumerate(score.argmax(1).tolist()):
            if row in silences and current >= 0:
                current = self._in_silence(silences[row], likeliest[row], probability, row)
            else:
                if current >= 0 and current != best:
                    lead += score.item(row, best) - score.item(row, current)
                if current in (best, -1) or lead >= self._stickiness:
                    current = best
                    lead = 0.0
                self._at_event = current
            chosen.append(current)
        self.current = current
        self._lead = lead
        return chosen

    def _in_silence(self, silence: int, likeliest: int, probability: NDArray, row: int) -> int:
        if likeliest == self._at_event or silence > self._longest_silence.get(likeliest, NEVER):
            return self._at_event
        margin = probability.item(row, likeliest) - probability.item(row, self._at_event)
        return likeliest if margin > self._tick_margin else self._at_event
