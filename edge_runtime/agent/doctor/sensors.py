"""A line for each sensor: its last value and age, or why there is none."""

import difflib
import math
from collections.abc import Iterator, Sequence

from edge_runtime.agent.doctor.finding import Finding
from edge_runtime.data.misfit import conversion_for
from edge_runtime.data.readings import RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source, default_topic
from edge_runtime.times import SECOND, spoken

_MOST_GUESSES = 50
"""Comparing every silent sensor with every topic would be slow."""


def check_sensors(
    sensors: Sequence[Sensor], newest: Readings, samples: dict[str, bytes], listened: float, now: int
) -> Iterator[Finding]:
    """Those in trouble come last, where the eye is."""
    rows = {index: row for row, index in enumerate(newest.sensor.tolist())}
    sources = [sensor.source or Source(topic=default_topic(sensor.name)) for sensor in sensors]
    known = {topic for source in sources for topic in (source.topic, *source.also, *source.availability)}
    strays = sorted(samples.keys() - known)
    heard = [_heard(sensors[index], newest[row : row + 1], now) for index, row in rows.items()]
    yield from sorted(heard, key=lambda finding: finding.level != "ok")
    for count, index in enumerate(index for index in range(len(sensors)) if index not in rows):
        yield _unheard(sensors[index], sources[index], samples, strays if count < _MOST_GUESSES else [], listened)
    if not rows:
        text = (
            "no sensor was heard. Check the topics and the ACL: mosquitto grants a subscription that it will not feed"
        )
        yield Finding("FAIL", "sensors", text)


def _heard(sensor: Sensor, reading: Readings, now: int) -> Finding:
    value = float(reading.value[0])
    age = max(0, round((now - int(reading.time[0])) / SECOND))
    when = "retained, of unknown age" if reading.origin[0] == RETAINED else f"{spoken(age)} ago"
    if math.isnan(value):
        return Finding("warn", "sensor", f"{sensor.name}: reported missing, {when}")
    text = f"{sensor.name}: {_shown(sensor, value)}, {when}"
    if sensor.max_age and age > sensor.max_age:
        return Finding("FAIL", "sensor", f"{text}, past its max_age of {spoken(sensor.max_age)}; check its device")
    if sensor.kind == "measurement" and (conversion := conversion_for(sensor, value)):
        return Finding("warn", "sensor", f"{text}, unlike its history. If its unit differs, it needs {conversion}")
    return Finding("ok", "sensor", text)


def _shown(sensor: Sensor, value: float) -> str:
    if sensor.categories and 0 <= value < len(sensor.categories):
        return sensor.categories[int(value)]
    if sensor.kind == "state" and value in (0, 1):
        return "on" if value else "off"
    return f"{value:.6g} {sensor.unit}".strip()


def _unheard(sensor: Sensor, source: Source, samples: dict[str, bytes], strays: list[str], listened: float) -> Finding:
    text = f"{sensor.name}: never heard on {source.topic}"
    if source.topic in samples and not source.is_sparkplug:
        wanted = f"the field {source.field}" if source.field else "a value"
        return Finding("warn", "sensor", f"{text}. Messages came without {wanted}, such as {samples[source.topic]!r}")
    if alike := difflib.get_close_matches(source.topic, strays, 1, 0.85):
        text += f". Messages do come on {alike[0]}"
    overdue = sensor.max_age and listened > sensor.max_age
    return Finding("FAIL" if overdue else "warn", "sensor", text)
