"""The `[sparkplug]` table of gateway.toml."""

from edge_runtime.settings import Section
from edge_runtime.times import Duration


class SparkplugSettings(Section, frozen=True, kw_only=True):
    """Whether and how often the gateway may ask Sparkplug nodes for their births."""

    rebirth: bool = False
    """Lets the gateway ask nodes for their births, which is a command into the plant."""
    rebirth_interval: Duration = Duration(300)
    """The least time between two requests to one node."""

    def __post_init__(self) -> None:
        if self.rebirth_interval < 5:
            raise ValueError("`rebirth_interval` must be at least 5s")
