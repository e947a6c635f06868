"""Sorts incoming messages: sensors' go to the decoders, and the gateway's own wait for their service."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import MQTTMessage

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.clock import WallClock
from edge_runtime.data.readings import REPORTED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.topic_names import ROOT
from edge_runtime.payloads.decoder import Decoder, PayloadError

log = logging.getLogger(__name__)
_COMPLAIN_EVERY_S = 60.0


class Intake:
    def __init__(self, config: GatewayConfig, clock: WallClock) -> None:
        self.decoders: dict[str, Decoder] = {}
        """By the broker's name; the main one's is empty."""
        self.foreign_topics: set[str] = set()
        """Those outside `kith/` that a service asked for."""
        self.for_services: list[tuple[str, bytes, bool]] = []
        self.readings = self.bad_payloads = 0
        self.heard_live = False
        """Set by a reading that is neither retained nor a backlog, until a reader clears it."""
        self.last_bad_payload = ""
        self.problems: list[str] = []
        self._config, self._clock = config, clock
        self._complained_at = -_COMPLAIN_EVERY_S
        self.listen_for(())

    def listen_for(self, sensors: Sequence[Sensor]) -> None:
        config, old = self._config, self.decoders
        sensors = config.wired(sensors)
        self.decoders = {name: Decoder(sensors, name, config.clock == "data") for name in ("", *config.brokers)}
        for name, decoder in old.items():
            self.decoders[name].inherit(decoder)
        brokers = {sensor.source.broker for sensor in sensors if sensor.source} - self.decoders.keys()
        strangers = config.sources.keys() - {sensor.name for sensor in sensors} if sensors else ()
        self.problems = [f"the bundle reads from a broker {name!r}; add it under [brokers]" for name in sorted(brokers)]
        self.problems += [f"[sources] names {name!r}, which is not in the bundle" for name in sorted(strangers)]

    def handler(self, broker: str) -> Callable[[Any, Any, MQTTMessage], None]:
        """paho's `on_message` for one broker. Nothing may escape it."""

        def on_message(_client: object, _data: object, message: MQTTMessage) -> None:
            topic = "a topic that is not UTF-8"
            try:
                topic = message.topic
                if not (topic.startswith(ROOT) or topic in self.foreign_topics):
                    payload: Any = message.payload  # always bytes when received; paho's type also covers sending
                    self.decoders[broker].decode(topic, payload, message.retain, self._clock.now)
                elif not broker:
                    self.for_services.append((topic, bytes(message.payload), message.retain))
            except Exception as error:
                self._count_bad(topic, error)

        return on_message

    def take(self) -> Readings:
        readings = Readings.joined([decoder.take() for decoder in self.decoders.values()])
        self.readings += len(readings)
        self.heard_live = self.heard_live or REPORTED in readings.origin.tolist()
        return readings

    def _count_bad(self, topic: str, error: Exception) -> None:
        self.bad_payloads += 1
        self.last_bad_payload = f"{topic[:200]}: {error}"[:400]
        if time.monotonic() - self._complained_at >= _COMPLAIN_EVERY_S:
            self._complained_at = time.monotonic()
            unforeseen = not isinstance(error, PayloadError)
            log.warning("skipped bad payload %d: %r", self.bad_payloads, self.last_bad_payload, exc_info=unforeseen)
