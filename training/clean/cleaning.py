"""From history files to flags and replacements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs

from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.errors import KithError
from training.clean.evidence import gather_evidence
from training.clean.finding import Findings, find_faults
from training.clean.flags import Flag
from training.clean.table import cleaned_table
from training.config.site import Site
from training.core.job import Job
from training.history.exclusions import excluded_readings
from training.history.file import some
from training.history.read import Loaded, read_history
from training.history.rewrite import among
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
    table = cleaned_table(loaded, flags, _marked_as_bad(paths, site, loaded), repaired)
    return Cleaning(table, repaired, findings, site.timezone)


def _marked_as_bad(paths: Sequence[Path], site: Site, loaded: Loaded) -> Readings:
    """The numbers that the files' own quality marks took out. A second reading, which ignores the marks, has them."""
    may_have_marks = loaded.layout is None or loaded.layout.shape.marks
    if not (may_have_marks and all(path.is_file() for path in paths)):  # a pipe can be read only once
        return NO_READINGS
    lenient = replace(site, history=structs.replace(site.history, conflicts="keep"))
    again = read_history(paths, lenient, mask_codes=True, obey_marks=False)
    numbers = History(again.history.sensors, Readings.joined([again.history.readings, again.masked]))
    found = numbers.for_sensors(loaded.history.sensors).readings
    kept = Readings.joined([loaded.history.readings, loaded.masked])
    return found[~np.isnan(found.value) & ~among(found, kept[~np.isnan(kept.value)])]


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
