"""Where notifications go, and when. A URL comes in once; from then on the page knows it by its service and an id."""

from typing import Annotated, Any

import msgspec

from edge_runtime.data.severity import Severity
from edge_runtime.errors import KithError
from edge_runtime.settings import read_toml
from training.serve.notifications.destination import Destination, NotDelivered
from training.serve.notifications.notification import Notification
from training.serve.settings import DestinationSettings
from training.serve.site_server import SiteServer

_TEST = Notification(title="A test from Kithwatch", body="Alerts will reach you here.", severity="info")


class DestinationForm(msgspec.Struct, frozen=True):
    """A new destination."""

    url: Annotated[str, msgspec.Meta(max_length=4000)]
    severity: Severity = "warning"


class TimingForm(msgspec.Struct, frozen=True, kw_only=True):
    """Keys of `[notifications]`. None takes one out."""

    quiet_hours: tuple[str, str] | None = None
    digest_at: str | None = None


def notifications_view(server: SiteServer) -> dict[str, object]:
    settings = server.settings.notifications
    destinations = [
        {
            "id": courier.destination.id,
            "name": courier.destination.name,
            "severity": courier.destination.settings.severity,
            "is_fixed": courier.destination.settings not in settings.to,
            "problem": courier.problem,
        }
        for courier in server.couriers
    ]
    return {"destinations": destinations, "quiet_hours": settings.quiet_hours, "digest_at": settings.digest_at}


def add(server: SiteServer, form: DestinationForm) -> None:
    """It is kept only if it takes a test, so that a mistyped URL cannot pass for a watch."""
    settings = DestinationSettings(url=form.url.strip(), severity=form.severity)
    destination = Destination(settings, len(server.couriers) + 1)
    _send_test(server, destination)
    _keep(server, [*_all_but(server, settings.url), msgspec.structs.asdict(settings)])


def test(server: SiteServer, chosen: str) -> None:
    _send_test(server, _find(server, chosen))


def remove(server: SiteServer, chosen: str) -> None:
    _keep(server, _all_but(server, _find(server, chosen).settings.url))


def set_timing(server: SiteServer, form: TimingForm) -> None:
    keys = msgspec.json.decode(msgspec.json.encode(form))  # lists, as TOML has them
    server.folder.change_settings({("notifications", key): value for key, value in keys.items()})
    server.apply_settings()


def _find(server: SiteServer, chosen: str) -> Destination:
    for courier in server.couriers:
        if courier.destination.id == chosen:
            return courier.destination
    raise KithError("that destination has been removed")


def _send_test(server: SiteServer, destination: Destination) -> None:
    try:
        destination.send(_TEST, server.settings.notifications.link)
    except Exception as error:  # the words of any other may quote the URL
        why = error if isinstance(error, NotDelivered) else f"Apprise raised {type(error).__name__}"
        raise KithError(f"the test to {destination.name} failed: {why}; check the URL") from None


def _all_but(server: SiteServer, url: str) -> list[dict[str, Any]]:
    """As they are written in serve.toml, so that they keep their comments."""
    file = server.folder.settings_file
    server.folder.settings()  # an edit by hand may have broken it
    written = read_toml(file).get("notifications", {}).get("to", []) if file.exists() else []
    return [each for each in written if each["url"].strip() != url.strip()]


def _keep(server: SiteServer, tables: list[dict[str, Any]]) -> None:
    server.folder.change_settings({("notifications", "to"): tables or None})
    server.apply_settings()
