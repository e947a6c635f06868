"""Keeps the published activity from flickering, without looking ahead."""


class Sticky:
    """A CUSUM test: the label changes once the best activity's lead over it adds up to `stickiness`.

    A clear change passes at once, and a near tie must last. It counts results and never seconds.
    """

    def __init__(self, stickiness: float) -> None:
        self._stickiness = stickiness
        self.current = -1
        self._lead = 0.0

    def follow(self, scores: list[list[float]]) -> list[int]:
        """The activity to publish after each row of scores."""
        current, lead, chosen = self.current, self._lead, []
        for row in scores:
            best = max(row)
            if current >= 0 and row[current] == best:
                lead = 0.0
            elif current < 0 or (lead := lead + best - row[current]) >= self._stickiness:
                current, lead = row.index(best), 0.0
            chosen.append(current)
        self.current, self._lead = current, lead
        return chosen
