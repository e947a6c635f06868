"""Keeps the published activity from flickering, without looking ahead."""

from collections.abc import Mapping
from math import inf

from edge_runtime.tasks.activity.spec import ActivitySpec

Tick = tuple[float, list[float]]
"""The seconds since the last event, and each activity's probability."""


class LabelSmoother:
    """At events, a CUSUM test: the label changes once the best activity's lead over it adds up to `stickiness`.

    A clear change passes at once, and a near tie must last. A tick brings no new evidence to add up. There the last
    event's label stands, unless another is clearly likelier and has been seen to last through such a silence.
    """

    def __init__(self, spec: ActivitySpec) -> None:
        self._stickiness = spec.stickiness
        self._tick_margin = spec.tick_margin
        self._longest_silence = dict(enumerate(spec.longest_silence))
        self.current = -1
        self._at_event = -1
        self._lead = 0.0

    def start_from(self, label: int) -> None:
        self.current = self._at_event = label

    def follow(self, scores: list[list[float]], ticks: Mapping[int, Tick]) -> list[int]:
        """The activity to publish after each row of scores. `ticks` has the rows that are no events."""
        current = self.current
        lead = self._lead
        chosen = []
        for number, row in enumerate(scores):
            if number in ticks and current >= 0:
                current = self._in_silence(*ticks[number])
            else:
                best = max(row)
                if current >= 0 and row[current] == best:
                    lead = 0.0
                elif current < 0 or (lead := lead + best - row[current]) >= self._stickiness:
                    current = row.index(best)
                    lead = 0.0
                self._at_event = current
            chosen.append(current)
        self.current = current
        self._lead = lead
        return chosen

    def _in_silence(self, seconds: float, probabilities: list[float]) -> int:
        best = probabilities.index(max(probabilities))
        is_clear = probabilities[best] - probabilities[self._at_event] > self._tick_margin
        return best if is_clear and seconds <= self._longest_silence.get(best, inf) else self._at_event
