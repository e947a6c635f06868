"""Format 1 fixed the layout of the forecast graph's input. Today the spec states it."""

import numpy as np

from edge_runtime.bundle.contents import Contents


def upgrade(contents: Contents) -> None:
    spec = contents.spec("forecast")
    days = list(range(1, spec.pop("days") + 1))
    weekdays = list(range(7, 7 * spec.pop("weeks") + 1, 7))
    views: list[dict] = [
        {"days": days, "fading": 0.3, "unlike": 0.002, "relative": True},
        {"days": days, "unlike": 0.05, "relative": True},
        {"days": weekdays},
    ]
    spec["views"] = [view for view in views if view["days"]]
    spec["knots"] = list(range(-2, 7))
    spec["slot_lags"] = []
    spec["serves_newcomers"] = False

    arrays = contents.arrays
    arrays["forecast.least_reach"] = (10.0 ** -np.array(spec["decimals"])).astype(np.float32)
    # Its graph already gives the last value for a sensor on which the network lost.
    arrays["forecast.may_warn"] = np.ones(len(spec["decimals"]), bool)
