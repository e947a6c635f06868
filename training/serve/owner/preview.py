"""The alerts that the last weeks would have raised, with the running bundle and with the amended one."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.severity import Severity
from edge_runtime.times import NEVER, WEEK
from training.config.site import Site
from training.core.alert_review import PastAlert
from training.core.job import Job
from training.core.loading import existing
from training.history.read import read_history
from training.retrain.archive import Archive
from training.scoring.evaluation import evaluate

MOST_ALERTS_LISTED = 200
_ENOUGH_RECORDING = WEEK
"""With less, the site's export says more, if it has one."""
Fate = Literal["new", "gone", "same"]


class PreviewedAlert(msgspec.Struct, frozen=True):
    """Times are in milliseconds, as a page has them."""

    fate: Fate
    opened: int
    cleared: int | None
    severity: Severity
    message: str


class Preview(msgspec.Struct, frozen=True, kw_only=True):
    """A replay knows nothing of taught examples and snoozes, so the gateway may have raised other alerts."""

    source: Literal["recording", "export"]
    start: int
    end: int
    timezone: str
    was_trained_on: bool
    """The models have seen some of this time, so they raise fewer alerts on it than they will on new time."""
    before: int
    after: int
    alerts: list[PreviewedAlert]
    """Those that differ come first, and then the newest."""


def preview(running: bytes, amended: bytes, site: Site, recording: Path, weeks: int) -> Preview | None:
    """For a child process. None if there is nothing to replay yet."""
    old = Bundle.from_bytes(running)
    new = Bundle.from_bytes(amended)
    archive = Archive(recording)
    history = archive.history() if archive.end() is not None else None
    source: Literal["recording", "export"] = "recording"
    if site.history.files and (history is None or history.end - history.start < _ENOUGH_RECORDING):
        history = _exported(site, old, new)
        source = "export"
    if history is None:
        return None
    since = max(history.start, history.end - weeks * WEEK)
    before = _raised(old, site, history, since)
    after = _raised(new, site, history, since)
    trained_on = new.manifest.trained_on if new.manifest.tasks else None
    return Preview(
        source=source,
        start=since // 1000,
        end=history.end // 1000,
        timezone=new.manifest.timezone,
        was_trained_on=trained_on is not None and since < trained_on[1],
        before=len(before),
        after=len(after),
        alerts=compared(before, after)[:MOST_ALERTS_LISTED],
    )


def compared(before: Sequence[PastAlert], after: Sequence[PastAlert]) -> list[PreviewedAlert]:
    """Two alerts are the same if they have one key and severity, and open at one time."""
    old = {_identity(past): past for past in before}
    new = {_identity(past): past for past in after}
    alerts = [_shown(past, "same" if identity in old else "new") for identity, past in new.items()]
    alerts += [_shown(past, "gone") for identity, past in old.items() if identity not in new]
    return sorted(alerts, key=lambda alert: (alert.fate == "same", -alert.opened))


def _exported(site: Site, old: Bundle, new: Bundle) -> History:
    """With the sensors that only the amendment ignores, or the running bundle would seem to raise nothing on them."""
    watched = {sensor.name for sensor in old.manifest.sensors if not sensor.ignored}
    settings = {
        name: replace(given, ignore=False) if name in watched else given for name, given in site.sensors.items()
    }
    sensors = [replace(sensor, ignored=False) if sensor.name in watched else sensor for sensor in new.manifest.sensors]
    paths = [existing(path) for path in site.history_files]
    return read_history(paths, dataclasses.replace(site, sensors=settings), sensors).history


def _raised(bundle: Bundle, site: Site, history: History, since: int) -> list[PastAlert]:
    evaluation = evaluate(bundle, Job(site, history, bundle.manifest.step), since, scored=False)
    return [*evaluation.already_open, *evaluation.alerts]


def _identity(past: PastAlert) -> tuple[str, str, int]:
    return past.alert.key, past.alert.severity, past.opened


def _shown(past: PastAlert, fate: Fate) -> PreviewedAlert:
    cleared = None if past.cleared == NEVER else past.cleared // 1000
    return PreviewedAlert(fate, past.opened // 1000, cleared, past.alert.severity, past.alert.message)
