"""Bundles for tests."""

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.readings import Readings
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.tasks import GRAPH_TASKS, TASKS
from edge_runtime.times import DAY, NEVER
from tests.support.commands import kith
from tests.support.once import made_once
from training.config.site import Site
from training.demo.home import FIRST_MONDAY, SITE_TOML, simulate


def recording_bundle(*sensors, step=1.0, **manifest):
    """A bundle with no task: it records, and reports silent sensors."""
    return Bundle(Manifest(site="site", timezone="UTC", step=step, sensors=sensors, **manifest))


def saved(bundle, path):
    path.write_bytes(bundle.to_bytes())
    return path


def recorded(live, gateway="gw"):
    """The readings in a stopped agent's recording."""
    recording = Recording(live.folder / gateway, RecordingSettings())
    readings = Readings.joined([chunk.readings for chunk in recording.chunks(0, NEVER)])
    recording.close()
    return readings


class SimulatedSite:
    """What the `home` fixture gives: the demo's home as files, with five days to train on and two after them."""

    def __init__(self, folder, bundle_folder=None):
        self._bundle_folder = bundle_folder or folder
        self.folder, self.simulated = folder, simulate(days=7)
        self.split = FIRST_MONDAY + 5 * DAY
        self.earlier = self.simulated.write_history(folder / "earlier.csv", FIRST_MONDAY, self.split)
        self.later = self.simulated.write_history(folder / "later.csv", self.split, self.split + 2 * DAY)
        self.labels = self.simulated.write_labels(folder / "labels.csv")
        self.config = folder / "site.toml"
        self.config.write_text(SITE_TOML, "utf-8")

    def train(self, output, *tasks, steps=60):
        options = [word for task in tasks for word in ("--task", task)]
        options += [f"--set={task}.steps={steps}" for task in tasks if task in GRAPH_TASKS]
        return kith(
            "train",
            self.earlier,
            "--labels",
            self.labels,
            "--config",
            self.config,
            *options,
            "--no-report",
            "-o",
            output,
        )

    def bundle(self, *tasks):
        """The path of a briefly trained bundle with these tasks, or with all. Each is trained once per test run."""
        tasks = tasks or TASKS
        return made_once(self._bundle_folder / f"{'-'.join(tasks)}.kith", lambda path: self.train(path, *tasks))

    def history(self, path, bundle):
        from training.core.loading import load_job

        return load_job(Site.load([self.config]), [path], None, bundle).history
