"""The `[home_assistant]` table of gateway.toml."""

from typing import Annotated

import msgspec

from edge_runtime.payloads.source import check_topic
from edge_runtime.settings import Section

MOST_SENSORS = 100
"""With entities for more, the one discovery message would pass the 128 KB that some brokers allow."""


class HomeAssistantSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    prefix: str = "homeassistant"
    """Home Assistant's discovery prefix."""
    sensors: Annotated[tuple[str, ...], msgspec.Meta(max_length=MOST_SENSORS)] | None = None
    """Those that get entities of their own. None is the bundle's first hundred."""

    def __post_init__(self) -> None:
        check_topic(f"{self.prefix}/status")
