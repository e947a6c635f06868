"""The messages of one broker in, readings out. The agent calls this for every message."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from math import isnan
from typing import TYPE_CHECKING

from edge_runtime.data.readings import REPORTED, RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import CERTIFICATES, SPARKPLUG, Source, default_topic
from edge_runtime.data.values import LARGEST_VALUE
from edge_runtime.payloads.availability import Availability
from edge_runtime.payloads.channel import WORDS, Channel, LastHeard
from edge_runtime.payloads.errors import MAX_TEXT_BYTES, PayloadError, too_large
from edge_runtime.payloads.inbox import Inbox
from edge_runtime.payloads.json_records import JsonFields, SingleValue
from edge_runtime.payloads.named_values import NamedValues
from edge_runtime.times import NEVER

if TYPE_CHECKING:
    from edge_runtime.payloads.sparkplug import Sparkplug

__all__ = ["Decoder", "PayloadError", "default_topic"]

Reader = Callable[[bytes, int, int], None]
_DEFAULT = Source(topic="sensors/")
_SPELLINGS = {spell(word).encode(): to for word, to in WORDS.items() if word for spell in (str.lower, str.upper)}
_SPELLINGS |= {b"0": 0.0, b"1": 1.0, b"0.0": 0.0, b"1.0": 1.0}
_SHORT = 32


class Decoder:
    """Reads the sensors whose source names `broker`. Readings index the whole of `sensors`.

    With `trust_times` a reading keeps any time that it carries, and the main broker's decoder also reads
    every sensor from its default topic, which is where `kith replay --to` sends it.
    """

    def __init__(
        self, sensors: Sequence[Sensor], broker: str = "", trust_times: bool = False, live: bool = False
    ) -> None:
        self._inbox = Inbox(trust_times, live)
        self._cells = self._inbox.cells
        self._channels: list[Channel] = []
        self._readers: dict[str, list[Reader]] = {}
        self._availability: dict[str, Availability] = {}
        self._plain: dict[str, Channel] = {}
        """Default topics, whose commonest payloads skip the readers."""
        self.sparkplug: Sparkplug | None = None
        self.unclaimed = 0
        """Messages on topics that no sensor is read from."""
        self.on_unclaimed: Callable[[str, bytes, bool], object] | None = None
        """Given the topic, payload and retain flag of each."""
        groups: dict[tuple[str, str], list[Channel]] = defaultdict(list)
        defaults: dict[str, Channel] = {}
        for index, sensor in enumerate(sensors):
            if sensor.ignored:
                continue
            if (source := sensor.source) and source.broker == broker:
                self._channels.append(channel := Channel(index, sensor, source))
                layout: str = "sparkplug" if source.is_sparkplug else source.format if source.field else "single"
                groups[("" if source.is_sparkplug else source.topic), layout].append(channel)
                for topic in source.also:
                    groups[topic, "json"].append(channel)
                for topic in set(source.availability):
                    groups[topic, "availability"].append(channel)
            if not broker and (source is None or trust_times):
                defaults[default_topic(sensor.name)] = Channel(index, sensor, _DEFAULT)
        for (topic, layout), channels in groups.items():
            self._route(topic, layout, channels)
        self._reads_defaults = bool(defaults)
        self._channels += defaults.values()
        for topic, channel in defaults.items():
            if topic not in self._readers and not channel.sensor.categories:
                self._plain[topic] = channel
            if topic not in self._readers or channel.sensor.source is None:
                self._route(topic, "single", [channel])

    def subscriptions(self) -> list[str]:
        """No two overlap, since a broker may send a message once for each filter that it matches."""
        wide = ["sensors/#"] if self._reads_defaults else []
        exact = [topic for topic in self._readers if not self.hears_all_under(topic)]
        return [*wide, *exact, *(self.sparkplug.subscriptions() if self.sparkplug else ())]

    def hears_all_under(self, topic: str) -> bool:
        """Whether the wildcard of the default topics covers this topic or filter."""
        return self._reads_defaults and topic.partition("/")[0] == "sensors"

    def decode(self, topic: str, payload: bytes, retained: bool, arrival: int) -> None:
        channel = self._plain.get(topic)
        if channel is not None and not retained and len(payload) < _SHORT:
            value = _SPELLINGS.get(payload)
            if value is None and channel.as_sent and payload[:1] != b"{":
                try:  # noqa: SIM105 (`suppress` would cost more than the rest of this path)
                    value = float(payload)
                except ValueError:
                    pass  # the reader says what is wrong
            if value is not None and not abs(value) > LARGEST_VALUE:
                channel.held = value
                channel.sent = None
                channel.not_before = channel.newest = arrival
                self._cells += (arrival, channel.index, value, REPORTED)
                return
        readers = self._readers.get(topic)
        inbox = self._inbox
        inbox.problem = ""
        if readers is not None:
            if len(payload) > MAX_TEXT_BYTES:
                raise too_large(len(payload), MAX_TEXT_BYTES)
            for read in readers:
                try:
                    read(payload, RETAINED if retained else REPORTED, arrival)
                except PayloadError as error:
                    inbox.problem = str(error)
        elif self.sparkplug is not None and topic.startswith((SPARKPLUG, CERTIFICATES)):
            self.sparkplug.decode(topic, payload, retained, arrival)
        else:
            self.unclaimed += 1
            if self.on_unclaimed:
                self.on_unclaimed(topic, payload, retained)
        if inbox.problem:
            raise PayloadError(inbox.problem)

    def take(self) -> Readings:
        """The readings since the last call, in the order of arrival."""
        return self._inbox.take()

    def note_loss(self, now: int) -> None:
        """The broker is away. What comes next is what it queued."""
        self._inbox.gap = now, NEVER

    def note_return(self, now: int) -> None:
        self._inbox.gap = self._inbox.gap[0], now

    def topics_of(self, names: Collection[str]) -> set[str]:
        """Those on which these sensors' own readings may be retained."""
        chosen = [each for each in self._channels if each.sensor.name in names and not each.source.is_sparkplug]
        return {default_topic(each.sensor.name) if each.source is _DEFAULT else each.source.topic for each in chosen}

    def last_heard(self) -> dict[int, LastHeard]:
        return {channel.key: channel.last_heard() for channel in self._channels}

    def inherit(self, previous: "Decoder") -> None:
        """Takes over from the last bundle's decoder what the broker will not say again: births, and who is offline."""
        self._inbox.gap = previous._inbox.gap
        before = {channel.key: channel for channel in previous._channels}
        for channel in self._channels:
            if old := before.get(channel.key):
                channel.recall(old.last_heard(), NEVER)
                channel.went_down = old.went_down
                channel.not_before = old.not_before
                channel.lag = old.lag
                channel.lag_since = old.lag_since
        for topic in self._availability.keys() & previous._availability.keys():
            self._availability[topic].mark(previous._availability[topic].present)
        if self.sparkplug and previous.sparkplug:
            self.sparkplug.inherit(previous.sparkplug)

    def remember(self, last_heard: Mapping[int, LastHeard], values: Sequence[float], now: int) -> None:
        """Takes what was known before a restart. `values` are the engine's, for channels that are new since."""
        for channel in self._channels:
            if last := last_heard.get(channel.key):
                channel.recall(last, now)
            elif isnan(channel.held):
                channel.held = values[channel.index]
        for availability in self._availability.values():
            availability.doubt(values)

    def offline(self) -> list[str]:
        """The availability topics that say offline."""
        return [topic for topic, signal in self._availability.items() if not signal.present]

    def _route(self, topic: str, layout: str, channels: list[Channel]) -> None:
        reader: Reader
        if layout == "sparkplug":
            from edge_runtime.payloads.sparkplug import Sparkplug

            self.sparkplug = Sparkplug(channels, self._inbox)
            return
        if layout == "availability":
            reader = self._availability[topic] = Availability(channels, self._inbox)
        elif layout == "line":
            from edge_runtime.payloads.line_protocol import parse_lines

            reader = NamedValues(parse_lines, channels, self._inbox)
        elif layout == "senml":
            from edge_runtime.payloads.senml import parse_senml

            reader = NamedValues(parse_senml, channels, self._inbox)
        elif layout == "single":
            reader = SingleValue(channels, self._inbox)
        else:
            reader = JsonFields(topic, channels, self._inbox)
        self._readers.setdefault(topic, []).append(reader)
