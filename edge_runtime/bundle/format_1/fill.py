"""Format 1 kept fill's bounds inside its graph, and gave a measurement that never moved an interval of no width."""

import numpy as np

from edge_runtime.bundle.contents import Contents


def upgrade(contents: Contents) -> None:
    sensors = contents.manifest["sensors"]
    for held in contents.spec("fill")["held"]:
        is_measurement = sensors[held["sensor"]].get("kind", "measurement") == "measurement"
        held["least_reach"] = (1e-4 * abs(held["high"]) or 1e-3) * is_measurement
    # The graph's own bounds cannot be read out, and the gateway may widen an interval past them.
    usual = [sensor.get("usual") or (None, None, None) for sensor in sensors]
    bounds = [(0 if lowest == 0 else -np.inf, 100 if highest == 100 else np.inf) for lowest, _, highest in usual]
    contents.arrays["fill.bounds"] = np.array(bounds, np.float32).T
