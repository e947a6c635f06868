"""Puts an episode into a concern: one plain sentence, with the values seen and expected."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.wording import value_names
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.anomaly.changes import SensorChange, SettledChange
from edge_runtime.tasks.anomaly.checks import Checked, Checks
from edge_runtime.tasks.anomaly.displacement import TOGETHER, Positions
from edge_runtime.tasks.anomaly.episodes import AnomalyEpisode
from edge_runtime.tasks.anomaly.links import quantity_of
from edge_runtime.tasks.anomaly.spec import RELEASE, Kind, Spec
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.tasks.results import Concern
from edge_runtime.times import SECOND, local, micros, spoken, to_datetime, zone

_NAMED_IN_A_SENTENCE = 3
_MOST_WITH_VALUES = 12
_SCALES_IN_A_RANGE = 4
_VISIBLY_OFF = 3.0
"""Spreads. A reading this far from its expectation is the explanation given, as anyone can check it."""


@dataclass(slots=True)
class Moment:
    """One step, and all that is known of it."""

    row: int
    seen: Comparison
    checked: Checked
    positions: Positions
    felt: NDArray[np.float32]
    """Each channel's deviation against its present threshold."""


@dataclass(frozen=True)
class _Finding:
    name: str
    clause: str
    seen: float
    expected: float
    has_stopped: bool = False


class ConcernWriter:
    """Chooses the check that a person can best follow."""

    def __init__(self, spec: Spec, checks: Checks, model: Expectation) -> None:
        self._spec = spec
        self._checks = checks
        self._model = model

    def concern(self, episode: AnomalyEpisode, moment: Moment) -> Concern:
        time = int(moment.seen.steps.time[moment.row])
        changes = list({change.column: change for change in episode.lasting(time)[::-1]}.values())[::-1]
        if not changes:
            return Concern(key=episode.key, time=time, active=False)
        changes[1:] = sorted(changes[1:], key=lambda change: -round(float(np.abs(self._felt(change, moment)).max()), 2))
        findings = [self._finding(change, moment) for change in changes[:_MOST_WITH_VALUES]]
        names = [self._sensor(change).name for change in changes]
        shared = sum(change.view == TOGETHER for change in changes) > 1
        since = episode.since - episode.lead_in
        episode.is_gross = episode.critical and self._is_gross(changes, findings, episode.is_gross)
        say = self._of_the_world if shared else self._of_a_beginning if episode.kin_lean else self._of_one_place
        return Concern(
            key=episode.key,
            time=time,
            active=True,
            message=say(changes, findings, local(since, self._model.timezone)),
            severity="critical" if episode.is_gross else "warning",
            sensors=tuple(names),
            seen={each.name: each.seen for each in findings if np.isfinite(each.seen)},
            expected={each.name: each.expected for each in findings if np.isfinite(each.expected)},
            clear_after=micros(self._spec.clear_after),
            since=since,
            shared=shared,
            settled=all(isinstance(change, SettledChange) for change in changes),
            strength=round(max(episode.peak, 1.0), 3),
            diagnosis="seems to have stopped" if findings[0].has_stopped and not shared else "",
        )

    def _is_gross(self, changes: list[SensorChange], findings: list[_Finding], was_gross: bool) -> bool:
        """A high score alone is not critical: a tight relation gives one for a change that harms nobody."""
        for change, finding in zip(changes, findings, strict=False):
            sensor = self._sensor(change)
            if not self._checks.is_track[change.column]:
                return True
            scale = self._model.spec.members[self._checks.members[change.column]].scale
            usual_range = _SCALES_IN_A_RANGE * scale
            if sensor.usual and sensor.kind == "measurement":
                usual_range = max(scale, sensor.usual[2] - sensor.usual[0])
            if abs(finding.seen - finding.expected) >= TUNING.gross_ranges * usual_range / (1 + was_gross):
                return True
        return False

    def _of_the_world(self, changes: list[SensorChange], findings: list[_Finding], since: str) -> str:
        first = self._sensor(changes[0])
        quantity = quantity_of(first)
        alike = {each.name for each in map(self._sensor, changes) if quantity_of(each) == quantity}
        moves = [each.seen - each.expected for each in findings if each.name in alike]
        move = float(np.median(np.nan_to_num(moves)))
        moved = f"{len(changes)} sensors have moved together"
        if quantity[0] and len(alike) > 1 and move and not first.angle:
            total = sum(quantity_of(sensor) == quantity for sensor in self._model.sensors)
            count = f"All {total}" if len(alike) == total else f"{len(alike)} of {total}"
            size = _amount(float(f"{abs(move):.2g}"), first, self._model.step / SECOND)
            moved = f"{count} {quantity[0]} readings have {'risen' if move > 0 else 'fallen'} by about {size}"
        others = [self._sensor(change).name for change in changes[1:]]
        return (
            f"{moved} since {since}, so the change is real and no sensor's fault: {findings[0].clause}; "
            f"{_listed(others)} {'have' if len(others) > 1 else 'has'} moved with it."
        )

    def _of_a_beginning(self, changes: list[SensorChange], findings: list[_Finding], since: str) -> str:
        quantity, _ = quantity_of(self._sensor(changes[0]))
        return (
            f"{findings[0].clause}. It began at {since}, and most other {quantity} readings are going the same way, "
            "so the cause is likely one that they share."
        )

    def _of_one_place(self, changes: list[SensorChange], findings: list[_Finding], since: str) -> str:
        if others := [self._sensor(change).name for change in changes[1:]]:
            too = f"{_listed(others)} {'are' if len(others) > 1 else 'is'} unusual too"
            return f"{findings[0].clause}; {too}. It began at {since}."
        is_alone = self._checks.is_track[changes[0].column] and self._checks.is_track.sum() > 1
        where = ", and no other sensor shares it, so the cause is at this sensor or its place" if is_alone else ""
        return f"{findings[0].clause}. It began at {since}{where}."

    def _sensor(self, change: SensorChange) -> Sensor:
        return self._model.sensors[self._checks.sensors[change.column]]

    def _felt(self, change: SensorChange, moment: Moment) -> NDArray:
        channels = self._checks.channels_of(change.column)
        if isinstance(change, SettledChange):  # what it claims has been taken out of what is felt
            return moment.checked.deviation[moment.row, channels] * (change.claimed > 0)
        return moment.felt[channels]

    def _finding(self, change: SensorChange, moment: Moment) -> _Finding:
        channels = self._checks.channels_of(change.column)
        felt = self._felt(change, moment)
        plain = np.isin(self._checks.kind[channels], (Kind.LEVEL, Kind.RELATION, Kind.STILL)) & (abs(felt) >= RELEASE)
        clearest = int((np.abs(felt).round(3) + 1e6 * plain).argmax())
        if self._checks.is_track[change.column]:
            return self._track(change, moment, channels.start + clearest, float(felt[clearest]))
        return self._switch(self._sensor(change), moment, channels.start + clearest)

    def _track(self, change: SensorChange, moment: Moment, channel: int, felt: float) -> _Finding:
        sensor = self._sensor(change)
        index = int(self._checks.sensors[change.column])
        row = moment.row
        seen = moment.seen
        column = self._model.member_of[index]
        member = self._model.spec.members[column]
        step = self._model.step / SECOND
        kind = Kind(self._checks.kind[channel])
        span = spoken(self._checks.span[channel] * step)
        value = float(seen.steps.last[row, index])
        expected = float(self._model.expected(seen).value[row, index])
        displacement = float(moment.positions.latest(row, change.view, change.column)) - change.before
        displaced = bool(change.size) or change.view == TOGETHER
        if displaced and displacement == displacement and not sensor.angle:
            expected = value - member.scale * displacement
        visibly_off = displaced or abs(seen.residual[row, column]) >= _VISIBLY_OFF * seen.spread[row, column]
        by_neighbours = member.related and change.view != TOGETHER
        reads = "reads"
        if kind == Kind.LEVEL and abs(felt) >= RELEASE and not visibly_off:
            usual = moment.checked.usual[row, channel]
            mean = moment.checked.features[row, self._checks.feature[channel]]
            expected = member.centre + member.scale * float(seen.baseline[column] + usual)
            by_neighbours = False
            visibly_off = True
            if self._checks.span[channel] > 1:
                value = member.centre + member.scale * float(seen.baseline[column] + mean)
                reads = f"has for {span} averaged"

        digits = max(0, 2 - int(np.floor(np.log10(member.scale))))
        value = round(value, digits)
        expected = round(expected, max(0, digits - 1))
        amount = _amount(value, sensor, step)
        instead = _amount(expected, sensor, step)
        figures = f"reads {amount} (about {instead} is expected)"
        if kind == Kind.STILL:
            kept = spoken(float(seen.stillness[row, column] * self._model.stillness.limit[column]) * step)
            clause = f"has stayed at {amount} for at least {kept}, far longer than it ever did; it may have stopped"
        elif visibly_off or kind == Kind.RELATION:
            source = f"its neighbours suggest {instead}" if by_neighbours else f"about {instead} is usual"
            clause = f"{reads} {amount}, where {source}"
        elif kind in (Kind.NOISE, Kind.UNREST):
            clause = f"{figures}, but has been much {'more restless' if felt > 0 else 'steadier'} than usual for {span}"
        elif kind == Kind.SHAPE:
            clause = f"{figures}, but has moved in an unfamiliar way within the last {span}"
        else:
            guide = "its neighbours and its own past suggest" if member.related else "it usually does"
            clause = f"{figures}, but has not moved as {guide}"
        return _Finding(sensor.name, f"{sensor.name} {clause}", value, expected, has_stopped=kind == Kind.STILL)

    def _switch(self, sensor: Sensor, moment: Moment, channel: int) -> _Finding:
        checks = self._checks
        row = moment.row
        steps = moment.seen.steps
        name = sensor.name
        seconds = float(np.nan_to_num(moment.checked.features[row, checks.feature[channel]]))
        value = float(steps.last[row, checks.sensor[channel]])
        usual = float(moment.checked.usual[row, channel])
        group = self._spec.groups[checks.group[checks.column[channel]]]
        span = spoken(max(seconds, self._model.step / SECOND))
        if seconds >= self._spec.horizon:
            span = f"at least {span}"
        match checks.kind[channel]:
            case Kind.ODD_HOUR:
                hour = to_datetime(int(steps.time[row])).astimezone(zone(self._model.timezone))
                return _Finding(name, f"{name} was active at {hour:%H:%M}, an unusual hour for it", 1.0, 0.0)
            case Kind.QUIET if group.busiest is not None:
                return _Finding(name, f"{name} has stayed still through {span} of activity at other sensors", 0.0, 1.0)
            case Kind.QUIET:
                clause = f"{name} has shown no activity for {span}, at a time when it usually does"
                return _Finding(name, clause, 0.0, 1.0)
            case Kind.ALL_QUIET:
                where = f"in {group.name}" if len(self._spec.groups) > 1 else "anywhere"
                return _Finding(name, f"There has been no activity {where} for {span}, not even at {name}", 0.0, 1.0)
        if sensor.kind == "event":
            return _Finding(name, f"{name} is firing more persistently than it ever did in training", value, usual)
        words = {float(code): word for code, word in enumerate(value_names(sensor))}
        shown = words.get(value, f"{value:g}")
        common = words.get(usual, f"{usual:g}")
        if not seconds:
            return _Finding(name, f"{name} is {shown}, and is usually {common}", value, usual)
        return _Finding(name, f"{name} has been {shown} for {span}, longer than it usually stays so", value, usual)


def _amount(value: float, sensor: Sensor, step: float) -> str:
    amount = f"{value:.12g} {sensor.unit}".rstrip()
    return f"{amount} per {spoken(step)}" if sensor.kind == "counter" else amount


def _listed(names: list[str]) -> str:
    if len(names) > _NAMED_IN_A_SENTENCE:
        return f"{', '.join(names[: _NAMED_IN_A_SENTENCE - 1])} and {len(names) - _NAMED_IN_A_SENTENCE + 1} more"
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else names[0]
