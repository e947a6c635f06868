"""Holds readings against the site's rules on sensors. They need no task."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import isnan

from edge_runtime.alerts.rule_watch import RULE
from edge_runtime.bundle.alert_settings import Rule
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.wording import rounded, value_names
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.limits import amount
from edge_runtime.tasks.results import Concern, Output
from edge_runtime.times import DAY, MINUTE, NEVER, micros, spoken, to_datetime, to_instant, zone

RULES_LOOKBACK = DAY
"""A new engine reads this much of the recording, to know what has fired in a rule's hours."""
_WORDS = {"on": 1, "open": 1, "true": 1, "off": 0, "closed": 0, "false": 0}
_MOST_UNHEARD = 10 * MINUTE
_LONGEST_CATCH_UP = 60 * DAY


class SensorRule:
    """Follows the rule's hours, and hands a subclass the readings of its sensors."""

    def __init__(self, rule: Rule, sensors: Sequence[Sensor], timezone: str) -> None:
        self.key = RULE + rule.name
        self._rule = rule
        self._sensors = sensors
        self._own = self._read = frozenset(rule.sensors_in(sensors))
        self._zone = zone(timezone)
        self._hours = rule.hours()
        self._in_hours = self._hours is None
        self._next_edge = -NEVER if self._hours else NEVER
        self._holds: bool | None = None
        if not self._own:
            raise KithError(f"the rule {rule.name!r} {_lack(rule)}")

    def on_readings(self, batch: Batch, out: Output) -> None:
        readings = batch.readings
        columns = readings.time.tolist(), readings.sensor.tolist(), readings.value.tolist(), batch.is_event.tolist()
        for time, sensor, value, is_event in zip(*columns, strict=True):
            if self._next_edge <= time:
                self._pass_edges(time, out)
            if sensor in self._read:
                self._take(time, sensor, value, is_event, out)
        self._pass_edges(batch.now, out)

    def _take(self, time: int, sensor: int, value: float, is_event: bool, out: Output) -> None:
        raise NotImplementedError

    def _on_edge(self, time: int, out: Output) -> None:
        """The rule's hours have just begun or ended."""
        raise NotImplementedError

    def _is_firing(self, sensor: int, value: float, is_event: bool) -> bool:
        """A motion sensor goes off by its timer, but it takes a person to shut a door."""
        role = self._sensors[sensor].role
        by_timer = role is not None and role.sense in ("motion", "use") and self._sensors[sensor].kind == "state"
        return is_event and (value > 0 or not by_timer)

    def _say(self, holds: bool, time: int, out: Output, what: str = "", seen: dict[str, float] | None = None) -> None:
        if holds == self._holds:
            return
        self._holds = holds
        rule = self._rule
        concern = Concern(
            key=self.key,
            time=time,
            active=holds,
            message=rule.message or f"{rule.name}: {what}.",
            severity=rule.severity,
            sensors=(rule.sensor,) if rule.sensor else (),
            seen=seen or {},
            open_after=micros(rule.lasting),
            clear_after=micros(rule.clear_after),
        )
        out.concerns.append(concern)

    def _clock(self, time: int) -> str:
        return f"{to_datetime(time).astimezone(self._zone):%H:%M}"

    def _pass_edges(self, until: int, out: Output) -> None:
        if until - self._next_edge > _LONGEST_CATCH_UP:
            self._find_edge(until)
        while (edge := self._next_edge) <= until:
            self._find_edge(edge)
            self._on_edge(edge, out)

    def _find_edge(self, after: int) -> None:
        assert self._hours
        today = to_datetime(after).astimezone(self._zone).date()
        edges = [
            (to_instant(datetime.combine(today + timedelta(days), hour, self._zone)), is_end)
            for days in range(3)
            for is_end, hour in enumerate(self._hours)
        ]
        self._next_edge, is_end = min(edge for edge in edges if edge[0] > after)
        self._in_hours = bool(is_end)


class ValueRule(SensorRule):
    """Holds while one sensor is on, or has the value that the rule names."""

    def __init__(self, rule: Rule, sensors: Sequence[Sensor], timezone: str) -> None:
        super().__init__(rule, sensors, timezone)
        self._sensor = sensors[min(self._own)]
        self._wanted = _wanted(rule, self._sensor)
        self._value = float("nan")

    def _take(self, time: int, sensor: int, value: float, is_event: bool, out: Output) -> None:
        if self._sensor.kind != "event":
            self._value = value
            self._judge(time, value, out)
        elif is_event:
            self._say(self._in_hours, time, out, f"{self._sensor.name} fired at {self._clock(time)}")
            self._say(False, time, out)

    def _on_edge(self, time: int, out: Output) -> None:
        self._judge(time, self._value, out)

    def _judge(self, time: int, value: float, out: Output) -> None:
        if isnan(value):
            return
        sensor = self._sensor
        is_met = self._rule.is_beyond(value) if self._wanted is None else value == self._wanted
        if (holds := is_met and self._in_hours) != self._holds:
            what = f"{sensor.name} is {_spoken_value(value, sensor)} at {self._clock(time)}"
            if self._rule.lasting:
                what += f", and has stayed so for {spoken(self._rule.lasting)}"
            self._say(holds, time, out, what, {sensor.name: value})


class PlaceRule(SensorRule):
    """Holds from a firing in the place until one anywhere else. It takes anyone, or a pet, for the same person."""

    def __init__(self, rule: Rule, sensors: Sequence[Sensor], timezone: str) -> None:
        super().__init__(rule, sensors, timezone)
        self._read = frozenset(index for index, sensor in enumerate(sensors) if sensor.sees_people)
        self._is_there: bool | None = None

    def _take(self, time: int, sensor: int, value: float, is_event: bool, out: Output) -> None:
        if self._is_firing(sensor, value, is_event):
            self._is_there = sensor in self._own
            self._on_edge(time, out)

    def _on_edge(self, time: int, out: Output) -> None:
        if self._is_there is not None and (holds := self._is_there and self._in_hours) != self._holds:
            self._say(holds, time, out, f"someone has been in the {self._rule.place} since {self._clock(time)}")


class QuietRule(SensorRule):
    """Alerts at the end of its hours if nothing fired in them. Hours that were not heard through give no verdict."""

    def __init__(self, rule: Rule, sensors: Sequence[Sensor], timezone: str) -> None:
        super().__init__(rule, sensors, timezone)
        self._quiet_since: int | None = None
        self._missing: set[int] = set()
        self._lost_at = NEVER
        self._unheard = 0

    def _take(self, time: int, sensor: int, value: float, is_event: bool, out: Output) -> None:
        self._count_unheard(time)
        if isnan(value):
            self._missing.add(sensor)
        else:
            self._missing.discard(sensor)
        self._lost_at = time if self._missing == self._own else NEVER
        if self._is_firing(sensor, value, is_event):
            self._quiet_since = None
            self._say(False, time, out)

    def _on_edge(self, time: int, out: Output) -> None:
        self._count_unheard(time)
        if self._in_hours:
            self._quiet_since = time
            self._unheard = 0
        elif self._quiet_since is not None and self._unheard <= _MOST_UNHEARD:
            rule = self._rule
            what = f"nothing from {rule.sensor}" if rule.sensor else f"no movement in the {rule.place or 'home'}"
            self._say(True, time, out, f"{what} between {self._clock(self._quiet_since)} and {self._clock(time)}")

    def _count_unheard(self, time: int) -> None:
        if self._lost_at != NEVER:
            self._unheard += time - self._lost_at
            self._lost_at = time


def sensor_rules(rules: Sequence[Rule], sensors: Sequence[Sensor], timezone: str) -> list[SensorRule]:
    """For those of `rules` that have no task. One that does not fit the sensors is refused."""
    return [_kind_of(rule)(rule, sensors, timezone) for rule in rules if not rule.task]


def _kind_of(rule: Rule) -> type[SensorRule]:
    if rule.quiet_between:
        return QuietRule
    return PlaceRule if rule.place else ValueRule


def _lack(rule: Rule) -> str:
    if rule.sensor:
        return f"names the sensor {rule.sensor!r}, which the site does not have"
    where = f" in the place {rule.place!r}" if rule.place else ""
    return f"needs a motion, door or pressure sensor{where}; `kith init` shows each sensor's `place` and `role`"


def _wanted(rule: Rule, sensor: Sensor) -> float | None:
    """The reading that meets the rule, or None where it has `above` or `below`."""
    text = str("on" if rule.equals is None else rule.equals).casefold()
    if sensor.kind == "event" and (rule.compares or rule.lasting):
        needs = "takes only `between`"
    elif rule.equals is None and rule.compares:
        return None
    elif sensor.kind in ("state", "event"):
        if text in _WORDS:
            return _WORDS[text]
        needs = 'takes `equals = "on"` or "off"'
    elif sensor.kind == "category":
        if text in (known := [each.casefold() for each in sensor.categories]):
            return known.index(text)
        needs = f"needs `equals`, out of {', '.join(sensor.categories)}"
    else:
        needs = "needs `above` or `below`"
    raise KithError(f"the rule {rule.name!r} {needs}, as {sensor.name!r} is of the kind {sensor.kind}")


def _spoken_value(value: float, sensor: Sensor) -> str:
    if sensor.kind == "state":
        return value_names(sensor)[value > 0]
    return sensor.categories[int(value)] if sensor.kind == "category" else amount(rounded(value), sensor)
