"""From history files to flags and replacements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import polars as pl

from edge_runtime.data.history import History
from edge_runtime.errors import KithError
from training.clean.evidence import gather_evidence
from training.clean.finding import Findings, find_faults
from training.clean.flags import Flag
from training.clean.table import cleaned_table
from training.config.site import Site
from training.core.job import Job
from training.history.exclusions import excluded_readings
from training.history.file import some
from training.history.read import Loaded
from training.tasks.fill.offline.history import Repair, read_for_repair, repair


@dataclass(frozen=True)
class Cleaning:
    """All that `kith clean` found for a history."""

    table: pl.DataFrame
    """`time`, `sensor`, `raw`, `value` and `flag`, in order of time. A good reading's flag is null."""
    repair: Repair
    findings: Findings
    timezone: str


def clean_files(paths: Sequence[Path], site: Site, sensors: Sequence[str] = ()) -> Cleaning:
    """`sensors` are names or patterns. With any, the other sensors are left out."""
    loaded = read_for_repair(paths, site)
    if sensors:
        loaded = _only(loaded, sensors)
    excluded = excluded_readings(loaded.history, site)
    trusted = loaded.without(excluded)
    evidence = dict(gather_evidence(Job(site, trusted.history, trusted.step)))
    findings = find_faults(trusted, evidence)
    flags = np.where(excluded, Flag.EXCLUDED, findings.flags)
    repaired = repair(loaded.without(flags != Flag.GOOD), site)
    return Cleaning(cleaned_table(loaded, flags, repaired), repaired, findings, site.timezone)


def _only(loaded: Loaded, patterns: Sequence[str]) -> Loaded:
    sensors = loaded.history.sensors
    names = [sensor.name for sensor in sensors]
    wanted: set[str] = set()
    for pattern in patterns:
        found = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not found:
            raise KithError(f"no sensor matches {pattern!r}; the history has {some(names)}")
        wanted.update(found)
    chosen = [sensor for sensor in sensors if sensor.name in wanted]
    masked = History(sensors, loaded.masked).for_sensors(chosen).readings
    history = loaded.history.for_sensors(chosen)
    if not len(history.readings):
        raise KithError(f"the history has no readings of {some(sorted(wanted))}")
    return replace(loaded, history=history, masked=masked)
