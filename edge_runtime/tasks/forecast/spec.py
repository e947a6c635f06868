"""The task's record in the manifest, and the layout of its graph's input."""

import msgspec

LAGS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 24, 32, 48, 64, 96)
"""How many steps back each of a sensor's first input channels looks."""
HELD, SILENCE, UNBROKEN, TRUSTED, TIME_OF_DAY, WEEKEND, VIEWS = range(len(LAGS), len(LAGS) + 7)
"""The channels after those. HELD is the last reading and SILENCE the steps since; UNBROKEN counts the readings since
the last gap. From VIEWS on, each view has its knots and then the weight of the days behind it. The slot lags come last.
"""
LONGEST_SILENCE = 288
"""Steps. A sensor that has been silent for longer gets no forecast."""


class DayView(msgspec.Struct, frozen=True, omit_defaults=True):
    """A weighted mean of what earlier days did around the present time of day."""

    days: list[int]
    """How many days back each lies."""
    fading: float = 1.0
    """A day's weight beside that of the one before it in `days`."""
    unlike: float = 1.0
    """The weight of a workday for a weekend day, and the other way round."""
    relative: bool = False
    """Whether weights count as shares of the heaviest."""


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """What the gateway must know to feed the graph and to read its answer."""

    horizon: int
    nodes: list[int]
    """The graph's sensors, as positions in the bundle's: those with a forecast, then those that only inform them.
    An angle is there twice."""
    decimals: list[int]
    """One for each node with a forecast."""
    slot: int
    """Steps that the longer memories average into one value."""
    views: list[DayView]
    knots: list[int]
    """Where a view samples its days, in slots from the present time of day. They rise."""
    slot_lags: list[int]
    """How many slots back each mean of the sensor's own past lies."""
    recent_steps: int = 0
    """The steps before a silence that show the `Bridge` where a sensor stands among its neighbours."""
    serves_newcomers: bool = True
    """Whether the bundle has a graph for measurements that are not among `nodes`."""
    falls_back: bool = True
    """Whether the gateway leans toward the last value where that has lately been better."""

    @property
    def first_slot_lag(self) -> int:
        """The channel at which the slot lags start."""
        return VIEWS + len(self.views) * (len(self.knots) + 1)

    @property
    def channels(self) -> int:
        return self.first_slot_lag + len(self.slot_lags)

    @property
    def days_back(self) -> list[int]:
        return sorted({day for view in self.views for day in view.days})

    def lookback(self, step: float) -> float:
        """Seconds. A silent sensor's estimate rests on its neighbours', which may be estimates too."""
        window = max(LAGS[-1], (max(self.slot_lags, default=0) + 1) * self.slot)
        recent = (window + 2 * LONGEST_SILENCE + self.recent_steps) * step
        if not self.views:
            return recent
        return recent + self.days_back[-1] * 86400 + 3600 + (2 - self.knots[0]) * self.slot * step
