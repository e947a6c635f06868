"""Puts an alarm into one plain sentence, with the values seen and expected."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.anomaly.features import Features, Seen
from edge_runtime.tasks.anomaly.spec import Channel, Kind, Spec
from edge_runtime.times import spoken, to_datetime, zone

_PLAIN_ENOUGH = 0.75
"""A level, which anyone can check, is the explanation given whenever it is this near to its threshold."""


class Explainer:
    def __init__(self, spec: Spec, manifest: Manifest, channels: Sequence[Channel], features: Features) -> None:
        self._spec, self._manifest, self._channels, self._features = spec, manifest, channels, features
        self._track_of = {track.sensor: number for number, track in enumerate(spec.tracks)}
        self._sensor = np.array([channel.sensor for channel in channels])
        self.longest_span = max(channel.span for channel in channels)

    def explain(
        self, seen: Seen, row: int, named: list[int], deviation: NDArray, usual: NDArray, distrusted: NDArray
    ) -> tuple[str, dict[str, float], dict[str, float]]:
        """The sentence is about the first of the `named` sensors. `deviation` and `usual` are the graph's row."""
        sensors, clauses, read, expected = self._manifest.sensors, [], {}, {}
        for index in named:
            number = self._clearest(index, deviation)
            describe = self._track if index in self._track_of else self._switch
            clause, value, wanted = describe(seen, row, self._channels[number], deviation[number], float(usual[number]))
            clauses.append(clause)
            read[sensors[index].name], expected[sensors[index].name] = value, wanted
        sentence = clauses[0]
        if others := [sensors[index].name for index in named[1:]]:
            sentence += f"; {' and '.join(others)} {'are' if len(others) > 1 else 'is'} unusual too"
        if suspects := [sensors[index].name for index in named if distrusted[index]]:
            sentence += f" (a sensor fault is suspected in {' and '.join(suspects)})"
        return sentence + ".", read, expected

    def _clearest(self, sensor: int, deviation: NDArray) -> int:
        numbers = np.flatnonzero(self._sensor == sensor).tolist()
        levels = [number for number in numbers if self._channels[number].kind <= Kind.RELATION]
        plain = [number for number in levels if abs(deviation[number]) >= _PLAIN_ENOUGH]
        return max(plain or numbers, key=lambda number: round(abs(float(deviation[number])), 3))

    def _track(self, seen: Seen, row: int, channel: Channel, sign: float, usual: float) -> tuple[str, float, float]:
        sensor, number = self._manifest.sensors[channel.sensor], self._track_of[channel.sensor]
        track, (baseline, estimate) = self._spec.tracks[number], seen.expected[row, :, number].tolist()
        digits = max(0, 2 - int(np.floor(np.log10(track.scale))))
        value, feature = float(seen.steps.last[row, channel.sensor]), float(seen.features[row, channel.feature])
        span = spoken(channel.span * self._manifest.step)
        wanted = {Kind.RELATION: estimate, Kind.NOISE: estimate}.get(Kind(channel.kind), baseline + usual)
        if channel.kind == Kind.LEVEL and channel.span > 1:
            value = track.centre + track.scale * (baseline + feature)
        value, wanted = round(value, digits), round(track.centre + track.scale * wanted, max(0, digits - 1))
        reads, instead = _amount(value, sensor, self._manifest.step), _amount(wanted, sensor, self._manifest.step)
        match channel.kind:
            case Kind.LEVEL if channel.span > 1:
                clause = f"has averaged {reads} for {span}, where about {instead} is usual"
            case Kind.LEVEL:
                clause = f"reads {reads}, where about {instead} is usual"
            case Kind.RELATION:
                clause = f"reads {reads}, where its neighbours suggest {instead}"
            case Kind.NOISE:
                clause = f"has been much {'more restless' if sign > 0 else 'steadier'} than usual for {span}"
            case _:
                clause = f"has moved in an unfamiliar way within the last {span}"
        return f"{sensor.name} {clause}", value, wanted

    def _switch(self, seen: Seen, row: int, channel: Channel, sign: float, usual: float) -> tuple[str, float, float]:
        sensor, feature = self._manifest.sensors[channel.sensor], float(seen.features[row, channel.feature])
        value = float(seen.steps.last[row, channel.sensor])
        span = spoken(max(feature, self._manifest.step))
        if feature >= self._spec.horizon:
            span = f"at least {span}"
        match channel.kind:
            case Kind.ODD_HOUR:
                moment = to_datetime(int(seen.steps.time[row])).astimezone(zone(self._manifest.timezone))
                return f"{sensor.name} was active at {moment:%H:%M}, an unusual hour for it", 1.0, 0.0
            case Kind.QUIET if self._spec.groups[self._features.group_of[channel.sensor]].busiest is not None:
                return f"{sensor.name} has stayed still through {span} of activity at other sensors", 0.0, 1.0
            case Kind.QUIET:
                return f"{sensor.name} has shown no activity for {span}, at a time when it usually does", 0.0, 1.0
            case Kind.ALL_QUIET:
                group = self._spec.groups[self._features.group_of[channel.sensor]].name
                where = f"in {group}" if len(self._spec.groups) > 1 else "anywhere"
                return f"There has been no activity {where} for {span}, not even at {sensor.name}", 0.0, 1.0
        if sensor.kind == "event":
            return f"{sensor.name} is firing more persistently than it ever did in training", value, usual
        words = dict(enumerate(sensor.categories or ("off", "on")))
        shown, common = words.get(int(value), f"{value:g}"), words.get(int(usual), f"{usual:g}")
        if not feature:
            return f"{sensor.name} is {shown}, and is usually {common}", value, usual
        return f"{sensor.name} has been {shown} for {span}, longer than it usually stays so", value, usual


def _amount(value: float, sensor: Sensor, step: float) -> str:
    amount = f"{value:.12g} {sensor.unit}".rstrip()
    return f"{amount} per {spoken(step)}" if sensor.kind == "counter" else amount
