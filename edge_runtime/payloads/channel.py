"""One sensor's end of the wire: how what is sent becomes its number, and what was last heard."""

import zlib
from functools import cached_property
from math import nan

import msgspec

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.data.units import SAME_UNIT, UnitChange, conversion
from edge_runtime.data.values import LARGEST_VALUE, MISSING_WORDS, OFF_WORDS, ON_WORDS
from edge_runtime.times import NEVER

WORDS = dict.fromkeys(ON_WORDS, 1.0) | dict.fromkeys(OFF_WORDS, 0.0) | dict.fromkeys(MISSING_WORDS, nan)
OTHER = "other"
"""A category of this name takes every text that is not listed."""
PADDING = " \t\r\n\x00"
_LONGEST_UNIT = 40


class LastHeard(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a channel must remember through a restart to tell news from what the broker merely repeats."""

    held: float
    sent: int | None
    newest: int
    copy: float | None
    copy_is_stale: bool


class Channel:
    """Turns what one sensor's source sends into readings, and remembers the last."""

    def __init__(self, index: int, sensor: Sensor, source: Source) -> None:
        self.index = index
        self.sensor = sensor
        self.source = source
        own_words = {as_text(word).lower(): number for word, number in source.words.items()}
        self._words = WORDS | own_words if own_words else WORDS
        self._codes = {text: float(code) for code, text in enumerate(sensor.categories)}
        converted = source.words or source.invert or source.scale != 1 or source.offset
        self._is_plain_number = sensor.kind in ("measurement", "counter") and not (converted or self._codes)
        self.as_sent = self._is_plain_number
        """Whether a number on the wire is already the reading."""
        self.stated_unit: object = None
        """The unit that its sender last named."""
        self._to_own_unit: UnitChange | None = SAME_UNIT
        self.held = nan
        self.sent: int | None = None
        """The time that its sender gave the held value."""
        self.newest = -NEVER
        """When its newest report was made: by its sender's time if that is plausible, and else by its arrival."""
        self.copy: float | None = None
        """The value that the broker last gave as retained."""
        self.copy_is_stale = False
        """That copy is known to be older than a report, as when a device has stopped retaining."""
        self.outages = 0
        """How many of its availability topics say offline."""
        self.went_down = -NEVER
        self.not_before = -NEVER
        """When it last had a reading timed by arrival. The sender's clock may be behind that."""
        self.lag = 0
        self.lag_since = NEVER
        """Since when the sender's times have been about `lag` behind."""

    @cached_property
    def key(self) -> int:
        """The same in any bundle that reads this sensor in the same way."""
        return zlib.crc32(msgspec.json.encode([self.sensor.name, self.sensor.categories, self.source]))

    def last_heard(self) -> LastHeard:
        return LastHeard(self.held, self.sent, self.newest, self.copy, self.copy_is_stale)

    def recall(self, last: LastHeard, now: int) -> None:
        """The clock may have gone back since."""
        self.held = last.held
        self.sent = last.sent
        self.newest = min(last.newest, now)
        self.copy = last.copy
        self.copy_is_stale = last.copy_is_stale

    def state_unit(self, stated: object) -> None:
        """Values are in this unit from now on. What is no text names none, and changes nothing."""
        if type(stated) is str and self.sensor.unit and (unit := as_text(stated)[:_LONGEST_UNIT]):
            self.stated_unit = stated
            self._to_own_unit = conversion(unit, self.sensor.unit)
            self.as_sent = self._is_plain_number and self._to_own_unit == SAME_UNIT

    def reading(self, given: object) -> float | None:
        """NaN is missing, and None is no report. Raises ValueError for what this sensor cannot have said."""
        if isinstance(given, list | dict):
            raise ValueError("expected one value, got a list or an object")
        text = as_text(given)
        momentary = self.sensor.kind == "event"
        if text in self._codes:
            return self._codes[text]
        word = text.lower()
        if word in MISSING_WORDS:
            return None if momentary and (self.source.field or not text) else nan
        if self._codes:
            for category, code in self._codes.items():
                if category.lower() == word:
                    return code
            if OTHER in self._codes:
                return self._codes[OTHER]
            raise ValueError(f"{text[:40]!r} is not one of its categories")
        number = self._words.get(word)
        if number is None:
            try:
                number = float(text.replace(",", ".") if self.source.decimal_comma else text)
            except ValueError:
                if momentary:
                    return 1.0
                remedy = (
                    "set `decimal_comma`" if text.replace(",", "", 1).lstrip("-").isdigit() else "add it to `words`"
                )
                raise ValueError(f"{text[:40]!r} is not a number; if it is a reading, {remedy} in its source") from None
        return self._converted(number)

    def is_repeat(self, value: float, sent: int | None) -> bool:
        """Whether a retained value is the one held. Each connection brings it again, which is no sign of life."""
        return value == self.held and sent == self.sent and bool(self.sensor.max_age) and not self.source.is_sparkplug

    def _converted(self, number: float) -> float:
        change = self._to_own_unit
        if change is None:
            raise ValueError(f"it is now sent in {str(self.stated_unit)[:_LONGEST_UNIT]!r}, not in {self.sensor.unit}")
        if change is not SAME_UNIT:
            number = round(number * change.scale + change.offset, 12)  # 68 °F is 20 °C, not a hair more
        number = number * self.source.scale + self.source.offset
        if not -LARGEST_VALUE <= number <= LARGEST_VALUE:
            return nan
        if self.source.invert:
            return float(number == 0)
        return float(number != 0) if self.sensor.kind == "state" else number


def as_text(given: object) -> str:
    """One spelling for what JSON may send in several: 2, 2.0 and "2"; true and "true"."""
    if type(given) is str:
        return given.strip(PADDING)
    if given is None or type(given) is bool:
        return "null" if given is None else "true" if given else "false"
    return str(given).removesuffix(".0")
