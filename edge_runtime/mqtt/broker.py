"""How to reach and log in to an MQTT broker, for the agent and the workstation alike."""

import os
import ssl
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.errors import KithError
from edge_runtime.settings import Section

C = TypeVar("C", bound=mqtt.Client)
KEEPALIVE_S = 15
"""A cut that nobody signals is noticed within twice this."""
PASSWORD_VARIABLE = "KITH_BROKER_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_WEBSOCKET_PATH = "/mqtt"


class BrokerAddress(NamedTuple):
    """Where a broker listens."""

    scheme: str
    host: str
    port: int

    @property
    def tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def is_websocket(self) -> bool:
        return self.scheme in ("ws", "wss")

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class BrokerSettings(Section, frozen=True, kw_only=True, omit_defaults=True):
    """A `[broker]` table, or the command line's options for one."""

    url: str = "mqtt://localhost:1883"
    username: str = ""
    password_file: Path | None = None
    password_env: str = ""
    """The variable that holds the password. For the main broker, empty is KITH_BROKER_PASSWORD."""
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    protocol: Literal["3.1.1", "5", 5] = "3.1.1"
    qos: Literal[0, 1] = 1
    """Of the sensor subscriptions. At 0 a broker queues nothing, so no session is kept."""

    @property
    def is_mqtt5(self) -> bool:
        return self.protocol != "3.1.1"

    @property
    def url_parts(self) -> SplitResult:
        return urlsplit(self.url if "://" in self.url else f"mqtt://{self.url}")

    @property
    def address(self) -> BrokerAddress:
        """Safe to print, unlike the URL, which may hold a password."""
        try:
            parts = self.url_parts
            if parts.hostname and parts.scheme in _PORTS and parts.hostname.encode("idna"):
                return BrokerAddress(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])
        except ValueError:
            pass
        raise KithError(
            "the broker's URL must look like mqtt://host:1883, or mqtts://host:8883 for TLS, "
            "or start with ws:// or wss:// for WebSockets"
        )

    def client(
        self, kind: type[C], client_id: str = "", password_env: str = PASSWORD_VARIABLE, keep_session: bool = False
    ) -> C:
        """A paho client with this login and TLS, not yet connected. MQTT 5 asks for its session as it connects."""
        address = self.address
        client = kind(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self.is_mqtt5 else not keep_session,
            protocol=mqtt.MQTTv5 if self.is_mqtt5 else mqtt.MQTTv311,
            transport="websockets" if address.is_websocket else "tcp",
        )
        if address.is_websocket:
            parts = self.url_parts
            client.ws_set_options((parts.path or _WEBSOCKET_PATH) + (f"?{parts.query}" if parts.query else ""))
        if self.key_file and not self.cert_file:
            raise KithError(f"the key {self.key_file} is given without its certificate; give `cert_file` too")
        if address.tls:
            client.tls_set_context(self._tls())
        elif self.ca_file or self.cert_file:
            raise KithError(
                f"certificates are given but the broker's URL has no TLS; write {address.scheme}s://{address.host}"
            )
        username, password = self.login(password_env)
        if username:
            client.username_pw_set(username, password)
        return client

    def login(self, password_env: str) -> tuple[str, str | None]:
        """The user name and password. `password_env` is read where the settings name no variable."""
        parts = self.url_parts
        password = unquote(parts.password or "") or os.environ.get(self.password_env or password_env)
        if self.password_file:
            try:
                password = self.password_file.read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeDecodeError) as error:
                raise KithError(f"cannot read the password file {self.password_file}: {error}") from None
        return self.username or unquote(parts.username or ""), password

    def _tls(self) -> ssl.SSLContext:
        reading = self.ca_file
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            # Python 3.13 made the checks strict, which refuses the CA that mosquitto's manual has its users make.
            # Every version gets the same flags, so that a gateway trusts the brokers that its workstation does.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            if reading := self.cert_file:
                context.load_cert_chain(reading, self.key_file, password="")
        except OSError as error:
            raise KithError(
                f"cannot use {reading} ({error.strerror}); it must be PEM, with an unencrypted key"
            ) from None
        return context


def why_unreachable(address: BrokerAddress, error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate of the broker {address} is not trusted ({error.verify_message}); check its CA file"
    if isinstance(error, mqtt.WebsocketConnectionError):
        return f"the broker {address} did not open a WebSocket; check the URL's port and path"
    return f"cannot reach the broker {address} ({getattr(error, 'strerror', None) or error})"


def why_refused(address: BrokerAddress, reason: ReasonCode, properties: Properties | None) -> str:
    if reason in ("Bad user name or password", "Not authorized"):
        return f"the broker {address} refused the login; check the user name and password"
    return f"the broker {address} refused the connection ({in_brokers_words(reason, properties)})"


def why_unanswered(address: BrokerAddress) -> str:
    return f"the broker {address} does not answer; check its port, and whether it needs TLS or WebSockets"


def in_brokers_words(reason: ReasonCode, properties: Properties | None) -> str:
    """The reason's standard name, and the text that an MQTT 5 broker may add."""
    text = getattr(properties, "ReasonString", "")[:200]
    return f"{reason}: {text!r}" if text else str(reason)
