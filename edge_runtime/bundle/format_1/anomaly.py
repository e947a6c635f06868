"""Format 1's anomaly task had its own scales, baselines and neighbours. They become an expectation model."""

from typing import Any

import numpy as np

from edge_runtime.bundle.contents import Contents

_LEVEL, _RELATION, _NOISE = range(3)
_BLOCKS_TO_ACCEPT = 8
_RATE = 0.09
"""Its baseline was the median of 16 blocks, which lags as much as a moving mean at this rate."""
_BLOCK_IF_NOTHING_ADAPTS = 32
_USUAL_PEAK = 0.8
"""Of the deviation that a channel rarely passes."""


def upgrade(contents: Contents) -> None:
    spec = contents.spec("anomaly")
    step = contents.manifest["step"]
    block = spec.pop("block")
    members = [_member(track, adapts=block > 0) for track in spec["tracks"]]
    run_sensors = [_run_sensor(group) for group in spec["groups"] if group.get("run_sensor") is not None]
    model = {"members": members, "block": block or _BLOCK_IF_NOTHING_ADAPTS, "run_sensors": run_sensors}
    contents.manifest["expectation"] = {"lookback": 0.0, "spec": model}
    if "anomaly.neighbours" in contents.graphs:
        contents.graphs["expectation"] = contents.graphs.pop("anomaly.neighbours")

    everyone = list(range(len(members)))
    related = [number for number in everyone if members[number]["related"]]
    spec["means"] = [
        {"kind": _LEVEL, "spans": spec["spans"], "tracks": everyone},
        {"kind": _RELATION, "spans": spec["spans"], "tracks": related},
        {"kind": _NOISE, "spans": spec["noise_spans"], "tracks": everyone},
    ]
    spec["accept_after"] = spec["steady_accept_after"] = _BLOCKS_TO_ACCEPT * block * step
    spec["day"] = _BLOCKS_TO_ACCEPT // 2 * model["block"] * step
    spec["margin"] = spec["joint_margin"] = 2.5 * spec["margin"]
    spec["lowest"] = 1.0
    spec["budget"] = contents.manifest.get("alerts", {}).get("false_alarms_per_week", 1.0)
    spec["horizon"] -= step / 2  # its graph forgets a state that has lasted for the whole horizon
    ordinary = contents.arrays.pop("anomaly.ordinary")
    contents.arrays["anomaly.usual_peak"] = np.stack([_USUAL_PEAK * ordinary] * 2)


def _member(track: dict[str, Any], adapts: bool) -> dict[str, Any]:
    return {
        "sensor": track["sensor"],
        "centre": track["centre"],
        "scale": track["scale"],
        "baseline": track.get("level", 0.0),
        "rate": _RATE * adapts,
        "wanders": adapts,
        "related": track.get("related", False),
    }


def _run_sensor(group: dict[str, Any]) -> dict[str, Any]:
    above = group.get("running_above", 0.0)
    settle = group.get("settle", 0.0)
    return {"sensor": group["run_sensor"], "sensors": group["sensors"], "above": above, "settle": settle}
