"""How to reach and log in to an MQTT broker, for the agent and the workstation alike."""

import os
import ssl
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.errors import KithError
from edge_runtime.settings import Section

C = TypeVar("C", bound=mqtt.Client)
KEEPALIVE_S = 30
_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Address(NamedTuple):
    host: str
    port: int
    tls: bool

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class BrokerSettings(Section, frozen=True, kw_only=True, omit_defaults=True):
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
    """Of the sensor subscriptions."""

    @property
    def url_parts(self) -> SplitResult:
        return urlsplit(self.url if "://" in self.url else f"mqtt://{self.url}")

    @property
    def address(self) -> Address:
        """Safe to print, unlike the URL, which may hold a password."""
        try:
            parts = self.url_parts
            if parts.hostname and parts.scheme in _PORTS and parts.hostname.encode("idna"):
                return Address(parts.hostname, parts.port or _PORTS[parts.scheme], parts.scheme == "mqtts")
        except ValueError:
            pass
        raise KithError("the broker's URL must look like mqtt://host:1883, or mqtts://host:8883 for TLS")

    def client(self, kind: type[C], client_id: str = "", password_env: str = "KITH_BROKER_PASSWORD") -> C:
        """A paho client with this login and TLS, not yet connected."""
        protocol = mqtt.MQTTv311 if self.protocol == "3.1.1" else mqtt.MQTTv5
        client = kind(CallbackAPIVersion.VERSION2, client_id, protocol=protocol)
        if self.key_file and not self.cert_file:
            raise KithError(f"the key {self.key_file} is given without its certificate; give `cert_file` too")
        if self.address.tls:
            client.tls_set_context(self._tls())
        elif self.ca_file or self.cert_file:
            raise KithError(
                f"certificates are given but the broker's URL has no TLS; write mqtts://{self.address.host}"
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
            if reading := self.cert_file:
                context.load_cert_chain(reading, self.key_file, password="")
        except OSError as error:
            raise KithError(
                f"cannot use {reading} ({error.strerror}); it must be PEM, with an unencrypted key"
            ) from None
        return context


def why_unreachable(address: Address, error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate of the broker {address} is not trusted ({error.verify_message}); check its CA file"
    return f"cannot reach the broker {address} ({getattr(error, 'strerror', None) or error})"


def why_refused(address: Address, reason: ReasonCode) -> str:
    if reason in ("Bad user name or password", "Not authorized"):
        return f"the broker {address} refused the login; check the user name and password"
    return f"the broker {address} refused the connection ({reason})"
