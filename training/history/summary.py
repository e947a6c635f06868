"""Tells the user what was read and inferred, so that a wrong guess is seen and can be overridden."""

from collections import defaultdict

from edge_runtime.times import iso, spoken
from training.config.site import Site
from training.history.file import counted, some
from training.history.read import Loaded
from training.terminal import note


def describe(loaded: Loaded, site: Site) -> None:
    history = loaded.history
    for text in loaded.notes:
        note(text)
    span = f", {iso(history.start)} to {iso(history.end)}" if len(history.readings) else ""
    note(f"{counted(len(history.readings), 'reading')} of {counted(len(history.sensors), 'sensor')}{span}")
    note(f"Time zone {site.timezone}, step {spoken(loaded.step)}")
    alike = defaultdict(list)
    for sensor in history.sensors:
        pace = f"every {spoken(sensor.period)}" if sensor.period else "on change"
        silence = f", silent after {spoken(sensor.max_age)}" if sensor.max_age else ""
        alike[f"{sensor.kind}{f' in {sensor.unit}' if sensor.unit else ''}, {pace}{silence}"].append(sensor.name)
    for description, names in alike.items():
        note(f"  {len(names):>4} {description}: {some(names)}")
