"""The task's record in the manifest, and the layout of its graph's input."""

import msgspec

LAGS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 24, 32, 48, 64, 96)
"""How many steps back each of a sensor's first input channels looks."""
HELD, SILENCE, UNBROKEN, TRUSTED, TIME_OF_DAY, WEEKEND, VIEWS = range(len(LAGS), len(LAGS) + 7)
"""The channels after those. HELD is the last reading and SILENCE the steps since; UNBROKEN counts the readings since
the last gap. From VIEWS on, each view has its KNOTS and then the weight of the days behind it."""
SLOTS_AHEAD = 6
KNOTS = tuple(range(-2, SLOTS_AHEAD + 1))
"""Where a view samples an earlier day, in slots from the present time of day."""
LONGEST_SILENCE = 288
"""Steps. A sensor that has been silent for longer gets no forecast."""


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    horizon: int
    nodes: list[int]
    """The graph's sensors, as positions in the bundle's: those with a forecast, then those that only inform them."""
    decimals: list[int]
    """One for each sensor with a forecast."""
    slot: int
    """Steps that the memory of earlier days averages into one value."""
    days: int
    weeks: int

    @property
    def views(self) -> int:
        return 2 * bool(self.days) + bool(self.weeks)

    @property
    def channels(self) -> int:
        return VIEWS + self.views * (len(KNOTS) + 1)

    @property
    def days_back(self) -> list[int]:
        return [*range(1, self.days + 1), *range(7, 7 * self.weeks + 1, 7)]

    def lookback(self, step: float) -> float:
        """Seconds. A silent sensor's estimate rests on its neighbours', which may be estimates too."""
        recent = (LAGS[-1] + 2 * LONGEST_SILENCE) * step
        if not self.views:
            return recent
        return recent + max(self.days_back) * 86400 + 3600 + (2 - KNOTS[0]) * self.slot * step
