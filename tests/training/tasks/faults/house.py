"""The simulated home with a properly trained faults task, and ways to spoil its later days."""

import copy

import numpy as np

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.tasks import GRAPH_TASKS
from edge_runtime.teaching.examples import Example, example_id
from edge_runtime.times import DAY
from tests.support.commands import kith
from tests.support.once import made_once
from training.core.replay import replay
from training.demo.home import FIRST_MONDAY, SITE_TOML, STEP, simulate
from training.tasks.faults.evaluate import label_grid

BEDROOM, HALL, LIVING = (f"{room}/temperature" for room in ("bedroom", "hall", "living"))
PIPE = "pipe/temperature"
"""Reports on change, in whole degrees."""
_TRAINING_DAYS, _LATER_DAYS = 10, 4
SPLIT = FIRST_MONDAY + _TRAINING_DAYS * DAY


def hum(length=48, phase=0):
    return 0.6 * np.sin(2 * np.pi * (np.arange(length) + phase) / 6)


class House:
    def __init__(self, folder, bundle_folder):
        self.folder, self.home = folder, simulate(_TRAINING_DAYS + _LATER_DAYS)
        pipe = (4 * self.home.measured[LIVING] - 40).round()
        self.home.measured[PIPE] = np.where(np.diff(pipe, prepend=0) != 0, pipe, np.nan)
        self.history = self.home.write_history(folder / "earlier.csv", FIRST_MONDAY, SPLIT)
        (folder / "site.toml").write_text(SITE_TOML + f'[sensors."{PIPE}"]\nmax_age = 0\n', "utf-8")
        steps = [f"--set={task}.steps={600 if task == 'faults' else 60}" for task in GRAPH_TASKS]
        options = "--labels", self.home.write_labels(folder / "labels.csv"), *steps
        self.every_task_path = made_once(bundle_folder / "faults-house.kith", lambda path: self.train(path, *options))
        self.every_task = Bundle.read(self.every_task_path)
        self.bundle = only_faults(self.every_task)
        self.path = folder / "faults.kith"
        self.path.write_bytes(self.bundle.to_bytes())

    def train(self, name, *options):
        kith("train", self.history, "--config", self.folder / "site.toml", *options, "-o", self.folder / name)
        return self.folder / name

    def later(self, steps=400):
        return Days(self, steps)


def only_faults(bundle):
    table = {name: getattr(bundle.manifest, name) for name in bundle.manifest.__struct_fields__}
    manifest = type(bundle.manifest)(**table | {"tasks": {"faults": bundle.manifest.tasks["faults"]}})
    mine = [
        {k: v for k, v in parts.items() if k.startswith(("faults", "expectation"))}
        for parts in (bundle.graphs, bundle.arrays)
    ]
    return Bundle(manifest, *mine)


class Days:
    """Time after training. Change `measured[name]`, which has a value per step, and then look at the labels."""

    def __init__(self, house, steps):
        self._house, self._home = house, copy.deepcopy(house.home)
        rows = slice(first := int(self._home.time.searchsorted(SPLIT)), first + steps)
        self.time = self._home.time[rows]
        self.measured = {name: values[rows] for name, values in self._home.measured.items()}

    def history(self):
        sensors = self._house.bundle.manifest.sensors
        position = {sensor.name: n for n, sensor in enumerate(sensors)}
        rows = self._home.rows(SPLIT, int(self.time[-1]) + 1)
        columns = zip(*((t, position[name], {"on": 1, "off": 0}.get(v, v)) for t, name, v in rows), strict=True)
        return History(sensors, Readings.of(*columns))

    def write(self, path):
        return self._home.write_history(path, SPLIT, int(self.time[-1]) + 1)

    def example(self, label, sensor, first, last):
        start, end = int(self.time[first]), int(self.time[last])
        history = self.history()
        context = history.read(start - 200 * STEP, end, history.sensors)
        return Example(example_id(label, sensor, start, end), "faults", label, start, end, sensor, context)

    def labels(self, *examples, bundle=None):
        """For each sensor, the label in force at each step. Also keeps `results` and `concerns`."""
        outputs = list(replay(bundle or self._house.bundle, self.history(), examples))
        self.results = [result for out in outputs for result in out.results]
        self.concerns = [concern for out in outputs for concern in out.concerns]
        return dict(zip(self.measured, label_grid(self.results, list(self.measured), self.time).T, strict=True))
