"""Bundles made with no history file."""

from edge_runtime.bundle import Bundle
from edge_runtime.manifest import Manifest


def recording_bundle(*sensors, step=1.0, **manifest):
    """A bundle with no task: it records, and reports silent sensors."""
    return Bundle(Manifest(site="site", timezone="UTC", step=step, sensors=sensors, **manifest))


def saved(bundle, path):
    path.write_bytes(bundle.to_bytes())
    return path
