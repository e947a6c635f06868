"""A teach file, `start,end,sensor,label`, as the examples that a gateway would have made of it."""

from pathlib import Path

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.teaching.context import with_context
from edge_runtime.teaching.examples import Example, example_id, routed
from training.config.site import Site
from training.history.label_files import read_lessons
from training.history.merge import renaming
from training.terminal import note


def read_examples(path: Path, site: Site, bundle: Bundle, history: History) -> list[Example]:
    """Each row is tried on a spare engine, so that a bad one is refused by its line before any result is printed."""
    manifest = bundle.manifest
    trial = Engine(bundle)
    history = history.for_sensors(manifest.sensors)
    examples: list[Example] = []
    rows = read_lessons(path, site)
    renamed = renaming((row.sensor for row in rows), site, (sensor.name for sensor in manifest.sensors))
    for row in rows:
        try:
            task, label, sensor = routed(row.label, renamed[row.sensor], manifest, [each.label for each in examples])
            if row.end > history.end:
                continue
            name = example_id(label, sensor, row.start, row.end)
            asked = Example(name, task, label, row.start, row.end, sensor, History(manifest.sensors, NO_READINGS))
            examples.append(with_context(asked, history, manifest))
            trial.teach(examples[-1])
        except KithError as error:
            raise KithError(f"{path}, line {row.line}: {error}") from None
    if late := len(rows) - len(examples):
        note(f"{path}: {late} of {len(rows)} rows end after the history does, and are not taught")
    return examples
