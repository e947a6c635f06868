"""gateway.toml: what is local to one gateway. All that concerns the site travels in the bundle."""

import os
import re
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source, check_topic
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.topics import GATEWAY_ID
from edge_runtime.payloads.settings import SparkplugSettings
from edge_runtime.settings import Section, gather, typed
from edge_runtime.storage.recording import RecordingSettings
from edge_runtime.times import Duration
from edge_runtime.updates.settings import UpdateSettings

CommandKind = Literal[
    "ack",
    "accept",
    "snooze",
    "maintenance",
    "teach",
    "undo",
    "examples",
    "export",
    "import",
    "approve",
    "pull",
    "journal",
    "glance",
    "summary",
]


def _host_name() -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "", socket.gethostname().partition(".")[0]).lstrip("_-")[:64] or "gateway"


class HomeAssistantSettings(Section, frozen=True, kw_only=True):
    """The `[home_assistant]` table."""

    enabled: bool = True
    prefix: str = "homeassistant"
    """Home Assistant's discovery prefix."""
    sensors: tuple[str, ...] | None = None
    """Those that get entities of their own. None is as many as fit in the discovery message."""

    def __post_init__(self) -> None:
        check_topic(f"{self.prefix}/status")

    def config_topic(self, gateway: str) -> str:
        return f"{self.prefix}/device/kithwatch_{gateway.replace('.', '_')}/config"


class GatewayConfig(Section, frozen=True, kw_only=True):
    """The whole of gateway.toml; docs/gateway.md explains each key."""

    gateway: str = msgspec.field(default_factory=_host_name)
    state: Path | None = None
    trust: Path | None = None
    bundle: Path | None = None
    """Stands for a bundle on the command line."""
    metrics_file: Path | None = None
    """The status's counters, in Prometheus's text format."""
    open_commands: tuple[CommandKind, ...] = ("ack", "snooze")
    publish: Literal["change", "every"] = "change"
    heartbeat: Duration = Duration(300)
    clock: Literal["wall", "data"] = "wall"
    no_data_after: Duration = Duration(86400)
    new_devices: bool = True
    """Whether to look for, record and report devices that no sensor is read from."""
    broker: BrokerSettings = BrokerSettings()
    brokers: dict[str, BrokerSettings] = msgspec.field(default_factory=dict)
    """Further brokers, by the name that a sensor's source gives. They are only read from."""
    sources: dict[str, Source] = msgspec.field(default_factory=dict)
    """Replaces a sensor's source in the bundle, as when its device was swapped."""
    recording: RecordingSettings = RecordingSettings()
    updates: UpdateSettings = UpdateSettings()
    home_assistant: HomeAssistantSettings = HomeAssistantSettings()
    sparkplug: SparkplugSettings = SparkplugSettings()

    def __post_init__(self) -> None:
        if not re.match(GATEWAY_ID, self.gateway):
            raise ValueError(f"gateway: {self.gateway!r} is no id; use up to 64 letters, digits, and . _ -")

    @property
    def folder(self) -> Path:
        state_home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        return self.state or state_home / "kithwatch" / self.gateway

    def wired(self, sensors: Iterable[Sensor]) -> list[Sensor]:
        """With the sources that this gateway reads them from."""
        return [replace(sensor, source=self.sources.get(sensor.name, sensor.source)) for sensor in sensors]


def load_config(
    path: Path | None, overrides: Iterable[str] = (), url: str | None = None, **options: Any
) -> GatewayConfig:
    table = gateway_table(path, overrides, {"url": url}, **options)
    return typed(table, GatewayConfig, str(path or "the gateway's settings"))


def gateway_table(
    path: Path | None, overrides: Iterable[str], broker: dict[str, Any], **options: Any
) -> dict[str, Any]:
    """`broker` and `options` are the command line's, and come last."""
    table = gather([path] if path else [], overrides)
    table |= {key: str(value) for key, value in options.items() if value is not None}
    if isinstance(table.get("broker"), str):
        table["broker"] = {"url": table["broker"]}
    if isinstance(main := table.setdefault("broker", {}), dict):
        main |= {key: str(value) for key, value in broker.items() if value}
    return table
