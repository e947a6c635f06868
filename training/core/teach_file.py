"""A teach file, `start,end,sensor,label`, as the examples that a gateway would have made of it."""

from pathlib import Path

import numpy as np

from edge_runtime.agent.services.teach_requests import check_has_readings, routed
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import BACKLOG, RETAINED, Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import Example, example_id
from edge_runtime.times import NEVER, micros
from training.config.site import Site
from training.history.label_files import read_lessons
from training.history.merge import renaming
from training.terminal import note


def read_examples(path: Path, site: Site, bundle: Bundle, history: History) -> list[Example]:
    """Each row is tried on a spare engine, so that a bad one is refused by its line before any result is printed."""
    manifest, trial = bundle.manifest, Engine(bundle)
    history = history.for_sensors(manifest.sensors)
    examples: list[Example] = []
    rows = read_lessons(path, site)
    renamed = renaming((row.sensor for row in rows), site, (sensor.name for sensor in manifest.sensors))
    for row in rows:
        try:
            task, label, sensor = routed(row.label, renamed[row.sensor], manifest, [each.label for each in examples])
            if row.end > history.end:
                continue
            context = context_of(history, row.start - micros(manifest.tasks[task].lookback), row.end)
            name = example_id(label, sensor, row.start, row.end)
            examples.append(Example(name, task, label, row.start, row.end, sensor, context))
            check_has_readings(examples[-1], (history.start, history.end))
            trial.teach(examples[-1])
        except KithError as error:
            raise KithError(f"{path}, line {row.line}: {error}") from None
    if late := len(rows) - len(examples):
        note(f"{path}: {late} of {len(rows)} rows end after the history does, and are not taught")
    return examples


def context_of(history: History, start: int, end: int) -> History:
    """The readings from `start` to `end`, led by the values that were being held at `start`."""
    earlier = history.between(-NEVER, start - 1).readings
    live = np.flatnonzero(earlier.origin != BACKLOG)
    newest = np.full(len(history.sensors), -1)
    newest[earlier.sensor[live]] = live  # where an index repeats, numpy keeps the last value
    held = earlier[newest[newest >= 0]]
    max_age = np.array([micros(sensor.max_age) if sensor.max_age else NEVER for sensor in history.sensors])
    held = held[start - held.time <= max_age[held.sensor]]
    lead = Readings.of(np.full(len(held), start), held.sensor, held.value, np.full(len(held), RETAINED))
    return History(history.sensors, Readings.joined([lead, history.between(start, end).readings]))
