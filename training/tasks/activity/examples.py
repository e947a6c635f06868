"""Labelled instants, and what the gateway would have seen at them, with all its sensors or with some dead."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks.activity.spec import Inputs
from edge_runtime.tasks.activity.traces import Moments, Traces
from edge_runtime.times import HOUR, NEVER, SECOND, micros
from training.core.job import NotEnoughData
from training.history.labels import Labels
from training.tasks.activity.truth import renamed

MAX_LABELS = 200
LONGEST_SILENCE = 30 * HOUR
"""Later minutes are neither trained on nor scored: they all look alike, and one outage would outweigh the rest."""
_LEAST_INSTANTS = 50
_MAX_TICKS = 200_000
_SILENCE_SHARE = 0.15
"""Of the training weight, at most."""
_RUN_LEVELLING = 0.45
"""A spell of n events weighs n to the power of 1 less this: a long one is still only one occasion."""
_OUTAGE_SPELLS = 60
_ANNOUNCED = 0.75
"""The share of outages in which the gateway knows that the sensor is missing."""
_BYTES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Instants:
    """Every labelled event, and labelled ticks of silence, in time order."""

    time: NDArray[np.int64]
    label: NDArray[np.int32]
    weight: NDArray[np.float64]
    names: tuple[str, ...]

    @property
    def prior(self) -> NDArray[np.float64]:
        return np.bincount(self.label, self.weight, len(self.names)) / self.weight.sum()

    def levelled(self) -> NDArray[np.float64]:
        """Weights that favour short spells over long ones, and rare activities over common ones."""
        spell = np.cumsum(np.diff(self.label, prepend=-1) != 0)
        weight = self.weight * np.bincount(spell, self.weight)[spell] ** -_RUN_LEVELLING
        return weight * (np.sqrt(self.prior) / np.bincount(self.label, weight))[self.label]


def labelled_instants(events: NDArray[np.int64], end: int, labels: Labels, inputs: Inputs, stride: int) -> Instants:
    """`events` are times, of which every `stride`-th is used. Silence counts up to the instant `end`."""
    heard = events[::stride][labels.at(events[::stride]) >= 0]
    ticks = _labelled_silence(events, end, labels, micros(inputs.tick)) if inputs.tick else heard[:0]
    tick_weight = min(1.0, _SILENCE_SHARE / (1 - _SILENCE_SHARE) * max(len(heard), 1) / max(len(ticks), 1))
    time = np.concatenate([heard, ticks])
    weight = np.concatenate([np.ones(len(heard)), np.full(len(ticks), tick_weight)])
    order = np.argsort(time, kind="stable")
    given = labels.at(time[order])
    names = tuple(sorted(labels.names[code] for code in np.unique(given)))
    if len(names) < 2 or len(time) < _LEAST_INSTANTS:
        raise NotEnoughData(
            f"it needs two activities and {_LEAST_INSTANTS} labelled events, and has {len(names)} and {len(time)}; "
            "check that the labels cover the history's time, in the same time zone"
        )
    if len(names) > MAX_LABELS:
        raise NotEnoughData(f"the labels name {len(names)} activities; group them into {MAX_LABELS} at most")
    return Instants(time[order], renamed(labels, names)[given], weight[order], names)


def _labelled_silence(events: NDArray[np.int64], end: int, labels: Labels, tick: int) -> NDArray[np.int64]:
    if not len(events):
        return events
    grid = labelled_grid(labels, int(events[0]), end, tick, _MAX_TICKS)
    quiet = silence_at(events, grid)
    return grid[(quiet >= tick) & (quiet <= LONGEST_SILENCE)]


def silence_at(events: NDArray[np.int64], instants: NDArray[np.int64]) -> NDArray[np.int64]:
    """The time since the last of `events`, or 0 before the first."""
    return (instants - events[np.maximum(events.searchsorted(instants, side="right") - 1, 0)]).clip(0)


def labelled_grid(labels: Labels, start: int, end: int, step: int, most: int) -> NDArray[np.int64]:
    """An instant for each `step` of the labelled time from `start` to `end`; fewer, if that is over `most`."""
    first, stop = labels.start.clip(start, end), labels.end.clip(start, end)
    total = np.concatenate([[0], np.cumsum(stop - first)])
    along = np.arange(0, total[-1], max(step, total[-1] // most))
    interval = total.searchsorted(along, side="right") - 1
    return first[interval] + along - total[interval]


def with_outages(history: History, most: float, rng: np.random.Generator) -> History:
    """The history in spells, each without a random share of the sensors, up to `most`."""
    readings, sensors = history.readings, len(history.sensors)
    starts = np.unique(readings.time[np.arange(_OUTAGE_SPELLS) * len(readings) // _OUTAGE_SPELLS])
    dead = rng.random((len(starts), sensors)) < rng.uniform(0, most, (len(starts), 1))
    spell, sensor = np.nonzero(dead & (rng.random((len(starts), 1)) < _ANNOUNCED))
    announced = Readings.of(starts[spell], sensor, np.full(len(spell), np.nan))
    heard = readings[~dead[starts.searchsorted(readings.time, side="right") - 1, readings.sensor]]
    return History(history.sensors, Readings.joined([announced, heard]).in_time_order())


def moments_at(history: History, inputs: Inputs, timezone: str, instants: NDArray[np.int64]) -> Iterator[Moments]:
    """For each of the sorted `instants`, the inputs behind the result that was then in force.

    So where a dead sensor's event is the instant, the model is asked for the label that should still be standing.
    """
    traces = Traces(history.sensors, inputs, timezone)
    batch = Stream(history.sensors).feed(history.readings, int(instants[-1]) + SECOND)
    events, wanted = [*batch.readings.time[batch.is_event].tolist(), NEVER], iter(instants.tolist())
    instant = next(wanted)
    waiting, at_once = 0, max(1, _BYTES_AT_ONCE // traces.snapshot_bytes)
    for _ in chain([-NEVER], traces.walk(batch)):  # before the first event, nothing has been heard
        while instant < events[traces.events_seen] and instant < traces.next_tick:
            traces.snapshot()
            instant, waiting = next(wanted, NEVER), waiting + 1
            if waiting == at_once:
                yield traces.taken()
                waiting = 0
        if instant == NEVER:
            break
    if waiting:
        yield traces.taken()
