"""Writes what was found as a commented site.toml."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import default_topic
from edge_runtime.payloads.channel import as_text
from edge_runtime.times import spoken
from training.describe import printable
from training.discover.home import HOME_INTRODUCTION, HomeRoles
from training.discover.matching import Match
from training.survey.found import Found, Survey

_ON_CHANGE = ("Sparkplug B", "Statestream")
"""These send a value only when it changes, however regular an export of it looks."""
_NO_CHANGE = (("scale", 1), ("offset", 0))
_NAMES_LISTED = 30
_WIDTH = 116
_INTRODUCTION = """\
# Drafted by `kith init`. Edit it freely; a key that is left out is inferred from the history.
# Look at each comment that starts with CHECK. To be warned of a limit, give a sensor `low` or `high`.
"""
_ALERTS = """\
[alerts]
false_alarms_per_week = 1  # for the whole site; training sets its thresholds to this
"""


@dataclass
class Draft:
    """What `kith init` has found in a history and on a broker."""

    general: dict[str, object]
    history_settings: dict[str, object] = field(default_factory=dict)
    survey: Survey | None = None
    """None if no broker was listened to."""
    matches: Mapping[str, Match] = field(default_factory=dict)
    history_only: Sequence[Sensor] = ()
    ignored: dict[str, str] = field(default_factory=dict)
    """Why, by the name in the history."""

    @cached_property
    def home(self) -> HomeRoles:
        return HomeRoles(
            [*(found.sensor() for found in (self.survey.found if self.survey else ())), *self.history_only]
        )

    def text(self) -> str:
        parts = [_INTRODUCTION + HOME_INTRODUCTION * bool(self.home.roles), _table("site", self.general)]
        if self.history_settings:
            parts.append("# `kith train --config` reads these files when it is given none.\n")
            parts[-1] += _table("history", self.history_settings)
        parts.append(_ALERTS)
        parts += map(self._live, self.survey.found if self.survey else ())
        parts += (_from_history(sensor) + self.home.line(sensor.name) for sensor in self.history_only)
        parts += (_comment(why) + _sensor_table(name, {"ignore": True}) for name, why in self.ignored.items())
        parts += _left_out(self.survey) if self.survey else ()
        return "\n".join(parts)

    def _live(self, found: Found) -> str:
        match = self.matches.get(found.name)
        last = next((_brief(value) for value in reversed(found.heard) if value is not None), "")
        about = [found.sender, f"sent {last}" if last else "" if found.heard else "not heard yet"]
        if found.source.invert:
            about.append("inverted, so that 1 is open" if found.key == "contact" else "inverted, so that 1 is on")
        if self.history_settings.get("files") and not match:
            about.append("no history")
        source = {
            key: value for key, value in msgspec.to_builtins(found.source).items() if (key, value) not in _NO_CHANGE
        }
        keys = {key: getattr(found, key) for key in ("kind", "unit", "place", "quantity", "categories", "max_age")}
        if found.sender in _ON_CHANGE:
            keys["max_age"] = 0
            about.append("reports on change, so its last value is held")
        keys["history_name"] = match.old.name if match and match.old.name != found.name else ""
        keys["source"] = None if source == {"topic": default_topic(found.name)} else source
        comments = ["; ".join(filter(None, about)), *(f"CHECK: {doubt}" for doubt in found.doubts)]
        return "".join(map(_comment, comments)) + _sensor_table(found.name, keys) + self.home.line(found.name)


def _brief(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else as_text(value)[:40]


def _from_history(sensor: Sensor) -> str:
    about = [f"reports every {spoken(sensor.period)}" if sensor.period else "reports on change"]
    if sensor.usual and sensor.kind == "measurement":
        about.append(f"usually {sensor.usual[0]:.4g} to {sensor.usual[2]:.4g}")
    about.append(f"with no `source` it is read from the topic {default_topic(sensor.name)}")
    keys = {key: getattr(sensor, key) for key in ("kind", "unit", "place", "quantity")}
    return _comment("; ".join(about)) + _sensor_table(sensor.name, keys)


def _left_out(survey: Survey) -> Iterator[str]:
    for reason, names in survey.left_out.items():
        more = f", and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
        yield _comment(f"Left out, as {reason}: {', '.join(sorted(names)[:_NAMES_LISTED])}{more}")
    yield from (_comment(f"CHECK: {line}") for line in survey.notes)


def _sensor_table(name: str, keys: Mapping[str, object]) -> str:
    return _table(f"sensors.{_value(name)}", {key: value for key, value in keys.items() if value not in (None, "", ())})


def _table(title: str, keys: Mapping[str, object]) -> str:
    lines = [f"[{title}]"]
    for key, value in keys.items():
        if key == "source" and isinstance(value, dict):
            lines += [f"source.{inner} = {_value(each)}" for inner, each in value.items()]
        else:
            lines.append(f"{key} = {_value(value)}")
    return "\n".join(lines) + "\n"


def _value(value: object) -> str:
    if isinstance(value, str):
        # JSON's escapes are TOML's. Whatever else could hide in an editor is escaped too.
        quoted = msgspec.json.encode(value.encode(errors="replace").decode()).decode()
        return "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in quoted)
    if isinstance(value, dict):
        pairs = (
            f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _value(key)} = {_value(value[key])}" for key in value
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, Iterable):
        return f"[{', '.join(map(_value, value))}]"
    return str(value).lower().removesuffix(".0")


def _comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in textwrap.wrap(printable(text), _WIDTH, break_on_hyphens=False))
