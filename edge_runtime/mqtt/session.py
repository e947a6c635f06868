"""What a gateway must remember of its session on a broker. MQTT has no way to ask what a session subscribes to."""

import logging
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from edge_runtime.mqtt.broker import BrokerSettings

log = logging.getLogger(__name__)
EXPIRY_S = 7 * 86400
"""How long an MQTT 5 broker is asked to keep it. Under 3.1.1 the broker alone decides."""


def connect_options(settings: BrokerSettings, keep_session: bool) -> dict[str, Any]:
    """For paho's `connect`. MQTT 5 asks for its session there, and 3.1.1 as the client is made."""
    if not (keep_session and settings.is_mqtt5):
        return {}
    properties = Properties(PacketTypes.CONNECT)
    properties.SessionExpiryInterval = EXPIRY_S
    return {"clean_start": False, "properties": properties}


class _Stored(msgspec.Struct, frozen=True):
    format: Literal[1]
    filters: frozenset[str]


class SessionFile:
    """The sensor filters that the broker may hold for one client id, so that a later run can drop the stale ones."""

    def __init__(self, state: Path, client_id: str) -> None:
        self._path = state / f"session-{quote(client_id, safe='')}.json"
        self.filters: frozenset[str] | None
        """None if they are unknown, as on a new card."""
        try:
            self.filters = msgspec.json.decode(self._path.read_bytes(), type=_Stored).filters
        except (OSError, ValueError):
            self.filters = None

    def save(self, filters: frozenset[str]) -> None:
        if filters == self.filters:
            return
        self.filters = filters
        try:
            with replacing(self._path, PRIVATE) as file:
                file.write(msgspec.json.encode(_Stored(1, filters)))
        except KithError as error:  # at worst, a later run is sent messages that it has no use for
            log.warning("%s", error)
