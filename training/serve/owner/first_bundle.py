"""The training step of set-up: `kith train --config site.toml`."""

import re
from importlib.util import find_spec
from pathlib import Path

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks import TASKS
from edge_runtime.times import SECOND, spoken
from training.config.site import Site
from training.fleet.train_site import train_site
from training.serve.folder import ServeFolder
from training.serve.owner.checklist import read_checklist, tick
from training.serve.owner.jobs import PageJob
from training.serve.owner.site_file import SiteFile, version_of

_LEFT_OUT = re.compile(r"^(\w+): left out: (.*)", re.MULTILINE)


def can_train() -> bool:
    return all(map(find_spec, ("torch", "onnx")))


def report_of(folder: ServeFolder) -> Path:
    return folder.first_bundle.with_suffix(".report.html")


def is_current(folder: ServeFolder, file: SiteFile) -> bool:
    return folder.first_bundle.exists() and read_checklist(folder).trained_from == version_of(file.text())


def train(job: PageJob, folder: ServeFolder, file: SiteFile) -> None:
    """Without torch the history is left out. The bundle then records, and watches limits, rules and silence."""
    version = version_of(file.text())
    site = Site.load([file.path], [] if can_train() else ["history.files=[]"])
    job.report("reading the history" if site.history.files else "")
    report_of(folder).unlink(missing_ok=True)
    job.in_child(_train, site, folder.first_bundle)
    tick(folder, trained_from=version, left_out=dict(_LEFT_OUT.findall(job.log_file.read_text("utf-8", "replace"))))


def training_view(folder: ServeFolder, file: SiteFile) -> dict[str, object]:
    view: dict[str, object] = {"can_train": can_train(), "has_history": bool(file.site().history.files), "bundle": None}
    if is_current(folder, file):
        manifest = Bundle.read(folder.first_bundle).manifest
        start, end = manifest.trained_on or (0, 0)
        view["bundle"] = {
            "sensors": len(manifest.sensors),
            "sensors_with_history": sum(sensor.usual is not None for sensor in manifest.sensors),
            "history": spoken((end - start) / SECOND) if manifest.trained_on else "",
            "tasks": {task: task in manifest.tasks for task in TASKS},
            "failed": manifest.failed,
            "reasons": read_checklist(folder).left_out | manifest.failed,
            "has_report": report_of(folder).exists(),
        }
    return view


def _train(site: Site, output: Path) -> None:
    train_site(site, (), None, (), output)
