"""Sorts incoming messages: sensors' go to the decoders, and the gateway's own wait for their service."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from paho.mqtt.client import MQTTMessage

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.clock import WallClock
from edge_runtime.data.history import History
from edge_runtime.data.readings import LATE, REPORTED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.topic_names import ROOT
from edge_runtime.payloads.decoder import Decoder, PayloadError

log = logging.getLogger(__name__)
_COMPLAIN_EVERY_S = 60.0


class Intake:
    """Has a decoder for each broker, by the broker's name. The main one's is empty."""

    def __init__(self, config: GatewayConfig, clock: WallClock) -> None:
        self.decoders: dict[str, Decoder] = {}
        self.lost: dict[str, int] = {}
        """Since when each broker has been away. Readings from one of these are its queue, and wait for `take_queue`."""
        self.foreign_topics: set[str] = set()
        """Those outside `kith/` that a service asked for."""
        self.for_services: list[tuple[str, bytes, bool]] = []
        self.readings = 0
        self.bad_payloads = 0
        self.heard_live = False
        """Set by a reading that is news, until a reader clears it."""
        self.last_bad_payload = ""
        self.problems: list[str] = []
        self._config = config
        self._clock = clock
        self._sensors: tuple[Sensor, ...] = ()
        self._broker_of = np.array([], str)
        self._queues: dict[str, list[History]] = defaultdict(list)
        self._complained_at = -_COMPLAIN_EVERY_S
        self.listen_for(())

    def listen_for(self, sensors: Sequence[Sensor]) -> None:
        config = self._config
        old = self.decoders
        wired = tuple(config.wired(sensors))
        on_data_time = config.clock == "data"
        decoders = {name: Decoder(wired, name, on_data_time, live=True) for name in ("", *config.brokers)}
        self._gather_queues()
        self.decoders = decoders
        self._sensors = wired
        for name, decoder in old.items():
            decoders[name].inherit(decoder)
        named = [sensor.source.broker if sensor.source else "" for sensor in wired]
        # A sensor on a broker that is not configured counts as the main one's, so that its silence is noticed.
        self._broker_of = np.array([name if name in decoders else "" for name in named], str)
        unknown = sorted(set(named) - decoders.keys())
        strangers = sorted(config.sources.keys() - {sensor.name for sensor in wired}) if wired else []
        self.problems = [f"the bundle reads from a broker {name!r}; add it under [brokers]" for name in unknown]
        self.problems += [f"[sources] names {name!r}, which is not in the bundle" for name in strangers]

    def sensors_on(self, broker: str) -> NDArray[np.intp]:
        return np.flatnonzero(self._broker_of == broker)

    def lose(self, broker: str, since: int) -> None:
        if broker not in self.lost:
            self.lost[broker] = since
            self.decoders[broker].note_loss(self._clock.now)

    def regain(self, broker: str) -> None:
        self.lost.pop(broker, None)
        self.decoders[broker].note_return(self._clock.now)

    def follow_clock(self, jump: int) -> None:
        self.lost = {broker: since + jump for broker, since in self.lost.items()}
        for broker, decoder in self.decoders.items():
            decoder.note_loss(self._clock.now)
            if broker not in self.lost:
                decoder.note_return(self._clock.now)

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
        if self.lost:
            self._gather_queues()
        return self._counted(Readings.joined([decoder.take() for decoder in self.decoders.values()]))

    def take_queue(self, broker: str) -> Readings:
        self._gather_queues()
        pieces = self._queues.pop(broker, [])
        return self._counted(Readings.joined([piece.for_sensors(self._sensors).readings for piece in pieces]))

    def _gather_queues(self) -> None:
        for broker in self.lost:
            if len(readings := self.decoders[broker].take()):
                self._queues[broker].append(History(self._sensors, readings))

    def _counted(self, readings: Readings) -> Readings:
        self.readings += len(readings.time)
        if not self.heard_live:
            origins = readings.origin.tolist()
            self.heard_live = REPORTED in origins or LATE in origins
        return readings

    def _count_bad(self, topic: str, error: Exception) -> None:
        self.bad_payloads += 1
        self.last_bad_payload = f"{topic[:200]}: {error}"[:400]
        if time.monotonic() - self._complained_at >= _COMPLAIN_EVERY_S:
            self._complained_at = time.monotonic()
            unforeseen = not isinstance(error, PayloadError)
            log.warning("skipped bad payload %d: %r", self.bad_payloads, self.last_bad_payload, exc_info=unforeseen)
