"""From the files that a command names to a `Job`."""

from collections.abc import Sequence
from pathlib import Path

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from training.config.site import Site
from training.core.job import Job
from training.history.label_files import read_labels
from training.history.read import read_history
from training.history.summary import describe
from training.terminal import note


def load_job(site: Site, histories: Sequence[Path], labels: Path | None, bundle: Bundle | None = None) -> Job:
    """With a `bundle`, its sensors and step rule, and nothing is inferred."""
    paths = histories or [existing(path) for path in site.history_files]
    if labels is None and bundle is None and site.labels_file:
        labels = existing(site.labels_file)
    loaded = read_history(paths, site, bundle.manifest.sensors if bundle else None, for_training=bundle is None)
    if not loaded.history.sensors:
        raise KithError("there are no sensors; name a history file, or list them in site.toml (see `kith init`)")
    step = bundle.manifest.step if bundle else loaded.step
    job = Job(site, loaded.history, step, read_labels(labels, site) if labels else loaded.labels)
    if bundle is None:
        describe(loaded, site)
    else:
        for line in loaded.notes:
            note(line)
    return job


def existing(path: Path) -> Path:
    """For a path from the settings. Click has checked those on the command line."""
    if not path.is_file():
        raise KithError(f"{path}: no such file; paths in a config start at its own folder, and take no wildcards")
    return path


def site_of(bundle: Bundle, configs: Sequence[Path], overrides: Sequence[str]) -> Site:
    """The settings that the bundle was trained with, in its time zone, under those of the command line."""
    manifest = bundle.manifest
    general = manifest.config.get("site", {}) | {"timezone": manifest.timezone}
    return Site.load(configs, overrides, manifest.config | {"site": general})
