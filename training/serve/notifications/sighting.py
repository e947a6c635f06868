"""What is known of each gateway at one moment."""

import time
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from edge_runtime.alerts.alert import Alert
from edge_runtime.errors import KithError
from edge_runtime.times import zone
from training.console.live_site import LiveSite
from training.console.overheard import MAX_GATEWAYS
from training.console.presence import GatewayState
from training.remote.gateways import Status


@dataclass(frozen=True)
class GatewaySighting:
    """One gateway, as the broker shows it."""

    state: GatewayState
    status: Status
    open_alerts: dict[str, Alert]
    quiet_s: float = 0.0
    """How long one that is not answering has been silent."""

    @property
    def zone(self) -> ZoneInfo | None:
        try:
            return zone(self.status.timezone) if self.status.bundle else None
        except KithError:  # anyone may have sent the status
            return None


def sightings(site: LiveSite, remembered: list[str]) -> dict[str, GatewaySighting | None]:
    """Of every gateway that the broker knows. A remembered one that has been uninstalled is None."""
    found: dict[str, GatewaySighting | None] = {}
    for name, gateway in list(site.gateways.statuses().items())[:MAX_GATEWAYS]:
        state = site.state(name, gateway)
        quiet_s = time.monotonic() - site.overheard.presence(name).spoke_at if state == "not answering" else 0
        found[name] = GatewaySighting(state, gateway.status, site.overheard.open_alerts(name), quiet_s)
    return found | {name: None for name in remembered if site.overheard.presence(name).availability == b""}
