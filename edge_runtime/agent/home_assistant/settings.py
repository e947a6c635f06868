"""The `[home_assistant]` table of gateway.toml."""

from edge_runtime.data.source import check_topic
from edge_runtime.settings import Section


class HomeAssistantSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    prefix: str = "homeassistant"
    """Home Assistant's discovery prefix."""
    sensors: tuple[str, ...] | None = None
    """Those that get entities of their own. None is as many as fit in the discovery message."""

    def __post_init__(self) -> None:
        check_topic(f"{self.prefix}/status")

    def config_topic(self, gateway: str) -> str:
        return f"{self.prefix}/device/kithwatch_{gateway.replace('.', '_')}/config"
