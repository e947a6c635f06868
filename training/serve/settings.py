"""serve.toml: what is local to `kith serve`. Unlike site.toml it travels in no bundle, so it may hold secrets."""

from datetime import time
from typing import Any

from edge_runtime.data.severity import Severity
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.settings import Section
from edge_runtime.times import Duration

_SHORTEST_S = 1.0


class DestinationSettings(Section, frozen=True, kw_only=True):
    """An entry of `[[notifications.to]]`."""

    url: str
    """An Apprise URL."""
    severity: Severity = "warning"
    """The lowest that it is sent."""

    def __repr__(self) -> str:
        return f"DestinationSettings(severity={self.severity!r})"


class NotificationSettings(Section, frozen=True, kw_only=True):
    """The `[notifications]` table."""

    to: tuple[DestinationSettings, ...] = ()
    quiet_hours: tuple[str, str] | None = None
    """Local times of day between which all that is not critical waits."""
    remind_every: Duration = Duration(3600)
    """While a critical alert is not acknowledged. 0 is never."""
    digest_at: str = ""
    """A local time of day. Empty is no digest."""
    away_after: Duration = Duration(180)
    """How long a gateway or the broker may be away before that is notified."""
    link: str = ""
    """Ends each notification, such as the console's address as a phone reaches it."""

    def __post_init__(self) -> None:
        if self.quiet_hours and time_of_day(self.quiet_hours[0]) == time_of_day(self.quiet_hours[1]):
            raise ValueError('`quiet_hours` takes two different times, such as ["22:00", "07:00"]')
        if self.digest_at:
            time_of_day(self.digest_at)
        if self.away_after < _SHORTEST_S or 0 < self.remind_every < _SHORTEST_S:
            raise ValueError("`away_after` and `remind_every` must be a second at least")


class RetrainingSettings(Section, frozen=True, kw_only=True):
    """The `[retraining]` table."""

    enabled: bool = True
    first_after: Duration = Duration(86400)
    """The wait before the first round. It doubles with each round."""
    at_least_every: Duration = Duration(28 * 86400)
    """The longest that the wait becomes."""
    configs: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    """Each gateway's site.toml, by its id. A broker with one gateway needs none."""

    def __post_init__(self) -> None:
        if not _SHORTEST_S <= self.first_after <= self.at_least_every:
            raise ValueError("`first_after` must be a second at least, and no longer than `at_least_every`")


class ServeSettings(Section, frozen=True, kw_only=True):
    """The whole of serve.toml; docs/serve.md explains each key."""

    broker: BrokerSettings | None = None
    local_gateway: dict[str, Any] | None = None
    """Keys of gateway.toml, for a gateway that `kith serve` runs on its own machine."""
    notifications: NotificationSettings = NotificationSettings()
    retraining: RetrainingSettings = RetrainingSettings()


def time_of_day(text: str) -> time:
    try:
        parsed = time.fromisoformat(text.zfill(5))
    except ValueError:
        parsed = None
    if parsed is None or parsed.tzinfo:
        raise ValueError(f"{text!r} is not a local time of day; write one such as 07:30")
    return parsed
