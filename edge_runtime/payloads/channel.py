"""One sensor's end of the wire: how what is sent becomes its number, and what was last heard."""

from math import nan

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.data.values import LARGEST_VALUE, MISSING_WORDS, OFF_WORDS, ON_WORDS
from edge_runtime.times import NEVER

WORDS = dict.fromkeys(ON_WORDS, 1.0) | dict.fromkeys(OFF_WORDS, 0.0) | dict.fromkeys(MISSING_WORDS, nan)
OTHER = "other"
"""A category of this name takes every text that is not listed."""
PADDING = " \t\r\n\x00"


class Channel:
    def __init__(self, index: int, sensor: Sensor, source: Source) -> None:
        self.index, self.sensor, self.source = index, sensor, source
        self._words = (
            WORDS | {as_text(word).lower(): to for word, to in source.words.items()} if source.words else WORDS
        )
        self._codes = {text: float(code) for code, text in enumerate(sensor.categories)}
        converted = source.words or source.invert or source.scale != 1 or source.offset
        self.as_sent = sensor.kind in ("measurement", "counter") and not (converted or self._codes)
        """Whether a number on the wire is already the reading."""
        self.held = nan
        self.sent: int | None = None
        """The time that its sender gave the held value."""
        self.outages = 0
        """How many of its availability topics say offline."""
        self.went_down = -NEVER
        self.not_before = -NEVER
        """When it last had a reading timed by arrival. The sender's clock may be behind that."""
        self.lag = 0
        self.lag_since = NEVER
        """Since when the sender's times have been about `lag` behind."""

    def reading(self, given: object) -> float | None:
        """NaN is missing, and None is no report. Raises ValueError for what this sensor cannot have said."""
        if isinstance(given, list | dict):
            raise ValueError("expected one value, got a list or an object")
        text, momentary = as_text(given), self.sensor.kind == "event"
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
