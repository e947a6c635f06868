"""In format 1, `faults` had its own graph of neighbours, which gives the same evidence, and its own test of `stuck`."""

from typing import Any

from edge_runtime.bundle.contents import Contents

_BLOCK = 16
_RATE = 0.05


def upgrade(contents: Contents) -> None:
    contents.graphs["faults.evidence"] = contents.graphs.pop("faults.neighbours")
    entry = contents.manifest.setdefault("expectation", {"lookback": 0.0, "spec": {"members": [], "block": _BLOCK}})
    members = {member["sensor"]: member for member in entry["spec"]["members"]}
    for watched in contents.spec("faults")["watched"]:
        index = watched["sensor"]
        patience = watched.pop("patience")
        if index not in members and "expectation" not in contents.graphs:  # a graph's sensors are fixed
            members[index] = _member(index, contents.manifest["sensors"][index])
        if index in members and patience:
            period = contents.manifest["sensors"][index]["period"]
            members[index]["longest_still"] = patience / 2 * max(1.0, period / contents.manifest["step"])
    entry["spec"]["members"] = list(members.values())


def _member(index: int, sensor: dict[str, Any]) -> dict[str, Any]:
    low, middle, high = sensor.get("usual") or (0.0, 0.0, 0.0)
    return {"sensor": index, "centre": middle, "scale": (high - low) / 4 or 1.0, "rate": _RATE}
