"""Flags the readings of measurements and counters, a kind of fault at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import micros
from training.clean import stretches
from training.clean.evidence import ReadingEvidence
from training.clean.flags import Flag
from training.clean.jumps import Jumps
from training.clean.tuning import TUNING
from training.history.read import Loaded

_LEAST_READINGS = 24
_Finders = tuple[tuple[Flag, Callable[[Jumps], Iterator[slice]]], ...]
_FIRST: _Finders = ((Flag.NOISE, stretches.noisy), (Flag.SPIKE, stretches.spikes))
_AGAIN: _Finders = ((Flag.SPIKE, stretches.spikes),)
_LASTING: _Finders = (
    (Flag.BIAS, stretches.biases),
    (Flag.DRIFT, stretches.drifts),
    (Flag.BIAS, stretches.open_ended),
    (Flag.DRIFT, stretches.smooth_drifts),
)


class LastingJump(NamedTuple):
    """A large jump that the sensor did not come back from."""

    sensor: str
    time: int
    size: float


class OddStretch(NamedTuple):
    """The sensor was far from what it should read, but nothing shows that this was a fault."""

    sensor: str
    start: int
    end: int


@dataclass(frozen=True)
class Findings:
    """What the readings and the models show."""

    flags: NDArray[np.int8]
    """A `Flag` for each of the history's readings."""
    unjudged: list[str]
    """The sensors whose jumps say nothing."""
    unmodelled: list[str]
    """The other measurements that the models could not judge."""
    lasting_jumps: list[LastingJump]
    """The plainest first."""
    odd_stretches: list[OddStretch]


def find_faults(loaded: Loaded, evidence: Mapping[int, ReadingEvidence]) -> Findings:
    sensors = loaded.history.sensors
    readings = loaded.history.readings
    flags = np.zeros(len(readings), np.int8)
    upsets = [loaded.masked]
    for index, seen in evidence.items():
        flags[seen.rows[stretches.stuck(seen)]] = Flag.STUCK
        alone = np.zeros(len(seen), bool)
        if jumps := _jumps_left(flags, seen, sensors[index], alone):
            upsets.append(readings[jumps.seen.rows[jumps.strength > TUNING.huge_jump]])
        _flag(flags, seen, sensors[index], _FIRST, alone)

    # Without the grossest spikes, a sensor's usual jump is smaller. And their times are known to the others.
    glitches = Readings.joined(upsets).in_time_order()
    reach = TUNING.shared_steps * micros(loaded.step)
    unjudged = []
    unmodelled = []
    lasting = []
    odd = []
    for index, seen in evidence.items():
        sensor = sensors[index]
        is_measurement = sensor.kind == "measurement"
        disturbed = _is_near(seen.time, glitches.time[glitches.sensor != index], reach)
        jumps = _flag(flags, seen, sensor, _AGAIN + (_LASTING if is_measurement else ()), disturbed)
        if jumps is None:
            unjudged.append(sensor.name)
        elif is_measurement:
            if not seen.is_modelled.any():
                unmodelled.append(sensor.name)
            for row in stretches.lasting_jumps(jumps):
                jump = LastingJump(sensor.name, int(jumps.seen.time[row]), float(jumps.change[row]))
                lasting.append((jumps.strength[row], jump))
            for run in stretches.odd_stretches(jumps.seen):
                odd.append(OddStretch(sensor.name, *jumps.seen.time[[run.start, run.stop - 1]].tolist()))
    return Findings(flags, unjudged, unmodelled, [jump for _, jump in sorted(lasting, reverse=True)], odd)


def _is_near(time: NDArray[np.int64], glitches: NDArray[np.int64], reach: int) -> NDArray[np.bool_]:
    near = glitches.searchsorted(time + reach, "right") > glitches.searchsorted(time - reach)
    return near & (near.sum() < TUNING.most_disturbed * len(near))


def _flag(
    flags: NDArray[np.int8], seen: ReadingEvidence, sensor: Sensor, finders: _Finders, disturbed: NDArray[np.bool_]
) -> Jumps | None:
    """Each finder sees the readings that those before it left. Gives the jumps among the last ones left."""
    jumps = _jumps_left(flags, seen, sensor, disturbed)
    for flag, find in finders:
        if jumps and (found := list(find(jumps))):
            for rows in found:
                flags[jumps.seen.rows[rows]] = flag
            jumps = _jumps_left(flags, seen, sensor, disturbed)
    return jumps


def _jumps_left(
    flags: NDArray[np.int8], seen: ReadingEvidence, sensor: Sensor, disturbed: NDArray[np.bool_]
) -> Jumps | None:
    """Among the readings that have no flag. None if they are too few, or mostly rest."""
    good = flags[seen.rows] == Flag.GOOD
    if good.sum() < _LEAST_READINGS or np.mean(np.diff(seen.value[good]) == 0) > TUNING.resting_share:
        return None
    return Jumps(seen[good], sensor, disturbed[good])
