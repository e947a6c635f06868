"""What the default network reads and forecasts, in slots. The shipped weights fit this layout alone."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.forecast.spec import DayView, Spec

SLOTS_AHEAD = 24
SLOT_LAGS = (*range(1, 25), *range(26, 49, 2), *range(52, 97, 4))
LEAD_UP = (-24, -18, -12, -9, -6, -4, -3, -2, -1)
"""The knots before the present, at which today is compared with each view."""
_FINE_ENOUGH = 300
"""Seconds. Shorter slots would only cost memory, where twelve of these span the horizon."""


def slot_steps(horizon: int, step: float) -> int:
    return max(math.ceil(horizon / SLOTS_AHEAD), min(math.ceil(horizon / 12), math.ceil(_FINE_ENOUGH / step)))


def views_of(days: int, weeks: int) -> list[DayView]:
    """A view for each day of the `weeks`, or of the `days` if that is more. With no `days`, only today's weekday."""
    back = range(1, max(days, 7 * weeks) + 1) if days else range(7, 7 * weeks + 1, 7)
    return [DayView([day], unlike=0.5) for day in back]


def spec_of(horizon: int, step: float, days: int, weeks: int, nodes: list[int], decimals: list[int]) -> Spec:
    slot = slot_steps(horizon, step)
    return Spec(
        horizon=horizon,
        nodes=nodes,
        decimals=decimals,
        slot=slot,
        views=views_of(days, weeks),
        knots=[*LEAD_UP, *range(math.ceil(horizon / slot) + 1)],
        slot_lags=list(SLOT_LAGS),
    )


def leads_of(spec: Spec) -> NDArray[np.intp]:
    """The steps ahead that the network forecasts: the next step, then the end of each slot up to the horizon."""
    return np.maximum(1, spec.slot * np.arange(spec.knots[-1] + 1))
