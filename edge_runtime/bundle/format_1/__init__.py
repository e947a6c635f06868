"""Brings a bundle of format 1 to today's format as it is loaded. The file itself is never changed.

A graph cannot be rewritten on a gateway, so a migration says in today's terms what the old graphs take and give.
Each task whose share of a bundle has changed has a file here with `upgrade(contents)`, and a line in `_TASKS`.
"""

from collections.abc import Callable

from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.format_1 import activity, anomaly, faults, fill, forecast

_TASKS: dict[str, Callable[[Contents], None]] = {
    "activity": activity.upgrade,
    "anomaly": anomaly.upgrade,
    "faults": faults.upgrade,
    "fill": fill.upgrade,
    "forecast": forecast.upgrade,
}
_DEFAULT_MISSING = [-9999.0]


def upgrade(contents: Contents) -> None:
    manifest = contents.manifest
    missing = manifest.get("config", {}).get("history", {}).get("missing", _DEFAULT_MISSING)
    for sensor in manifest["sensors"]:
        if sensor.get("kind", "measurement") in ("measurement", "counter"):
            sensor["missing"] = missing
    for task, upgrade_task in _TASKS.items():
        if task in manifest.get("tasks", {}):
            upgrade_task(contents)
    manifest["format"] = 2
