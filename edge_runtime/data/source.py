"""Where on MQTT a sensor's readings are found. One mapping covers every vendor."""

import math
import re
from typing import Literal

from edge_runtime.data.topic_names import ROOT, escaped
from edge_runtime.settings import Section

SPARKPLUG = "spBv1.0/"
CERTIFICATES = "$sparkplug/certificates/"
"""A Sparkplug Aware broker retains a copy of each birth under this, followed by the birth's own topic."""
Scalar = str | int | float | bool
_NOT_IN_A_TOPIC = re.compile(r"[+#\x00-\x1f\x7f-\x9f]")
_SPARKPLUG_DATA = re.compile(r"spBv1\.0/[^/]+/(NDATA/[^/]+|DDATA/[^/]+/[^/]+)")
_LONGEST_TOPIC = 65_535


class Source(Section, frozen=True, kw_only=True, omit_defaults=True):
    """A topic, the place of the value in its payloads, and what turns that value into a reading."""

    topic: str
    broker: str = ""
    """A name from the gateway's `[brokers]`; empty is the main broker."""
    format: Literal["json", "line", "senml"] = "json"
    """Sparkplug B is known by its topic."""
    field: str = ""
    """A JSON path such as `ENERGY.Power.0`, or a name in another format. Empty is a bare value or `{"value": ...}`."""
    each: str = ""
    """The path of a list of records, in each of which the other paths start. `$.` starts at the message."""
    match: dict[str, Scalar] = {}  # noqa: RUF012 (msgspec copies it)
    """What a record must hold to be about this sensor."""
    valid: dict[str, Scalar] = {}  # noqa: RUF012
    """A record that holds anything else at one of these paths reports the sensor as missing."""
    quality: str = ""
    """The path of a word for the value's quality. A bad one, such as `Bad` or `{fault}`, reports it as missing."""
    time: str = ""
    """The path of the reading's own time."""
    unit: str = ""
    """The path of the unit that a message states. Its value is converted from that to the sensor's own unit."""
    also: dict[str, str] = {}  # noqa: RUF012
    """Further topics that carry the same value in JSON, each with its path there."""
    words: dict[str, float] = {}  # noqa: RUF012
    """Texts that stand for numbers, beside the usual words for on and off."""
    invert: bool = False
    scale: float = 1.0
    offset: float = 0.0
    decimal_comma: bool = False
    availability: tuple[str, ...] = ()
    """Topics on which "offline" makes the sensor missing."""

    def __post_init__(self) -> None:
        for topic in (self.topic, *self.also, *self.availability):
            check_topic(topic)
        if self.is_sparkplug and not _SPARKPLUG_DATA.fullmatch(self.topic):
            raise ValueError("write a Sparkplug topic as spBv1.0/GROUP/DDATA/NODE/DEVICE or spBv1.0/GROUP/NDATA/NODE")
        is_json = self.format == "json" and not self.is_sparkplug
        if (self.each or self.match or self.valid or self.quality or self.time) and not (is_json and self.field):
            raise ValueError("`each`, `match`, `valid`, `quality` and `time` go with the `field` of a JSON payload")
        if self.also and not (is_json and all(self.also.values()) and self.topic not in self.also):
            raise ValueError('`also` names other topics of JSON, each with a path: { "tele/plug/STATE" = "POWER" }')
        if not is_json and not self.field:
            raise ValueError("this format needs `field`, the name of the value")
        if not all(map(math.isfinite, (self.scale, self.offset, *self.words.values()))):
            raise ValueError("`scale`, `offset` and `words` must be finite numbers")

    def __hash__(self) -> int:
        return hash((self.broker, self.topic, self.field))

    def field_on(self, topic: str) -> str:
        return self.also.get(topic, self.field)

    @property
    def is_sparkplug(self) -> bool:
        return self.topic.startswith(SPARKPLUG)


def check_topic(topic: str) -> None:
    if not 0 < len(topic.encode()) <= _LONGEST_TOPIC or _NOT_IN_A_TOPIC.search(topic):
        raise ValueError(f"{topic[:80]!r} is not one topic; write it in full, with no + or #")
    if topic.startswith(ROOT):
        raise ValueError(f"{topic[:80]!r} is a gateway's own output, which is never read as input")


def default_topic(name: str) -> str:
    """Where a sensor with no source is read from. What a topic cannot hold is percent-encoded: `#` is `%23`."""
    return "sensors/" + escaped(name)
