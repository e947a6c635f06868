"""One Apprise URL. The URL is a secret, so this is the only module that sees what Apprise says about it."""

import hashlib
import logging
import re

import apprise

from edge_runtime.data.severity import rank
from edge_runtime.errors import KithError
from training.serve.notifications.notification import Notification
from training.serve.settings import DestinationSettings

_TIMEOUT_S = 60
_CONTENT_REFUSED = (400, 413, 422)
_TYPES = {
    "info": apprise.NotifyType.INFO,
    "warning": apprise.NotifyType.WARNING,
    "critical": apprise.NotifyType.FAILURE,
}
_UNREADABLE = "Kithwatch had something to tell you, but this service refused the text. Look at the console."

# Their log records quote hosts, paths and tokens.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).propagate = False


class NotDelivered(KithError):
    """The service did not take a notification. The message holds nothing of the URL."""

    def __init__(self, status: int | None) -> None:
        super().__init__(f"it answered with HTTP status {status}" if status else "it was not reached, or it refused")
        self.status = status


class Destination:
    """A service that notifications go to."""

    def __init__(self, settings: DestinationSettings, number: int) -> None:
        # An option such as `?template=FILE` would let whoever types a URL send this machine's files away.
        asset = apprise.AppriseAsset(app_id="Kithwatch", app_desc="Kithwatch", allow_path="", image_url_mask="")
        service = apprise.Apprise.instantiate(settings.url.strip(), asset)
        if service is None:
            raise KithError(
                f"notification URL {number} is not one that Apprise can use; docs/notifications.md has examples, "
                "such as ntfys://ntfy.sh/YOUR_TOPIC"
            )
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.SPLIT
        self._apprise = apprise.Apprise(service, asset)
        self.settings = settings
        self.name = f"{service.service_name} (URL {number})"
        """Safe to show."""
        self.id = hashlib.sha256(settings.url.strip().encode()).hexdigest()[:16]

    def wants(self, notification: Notification) -> bool:
        return rank(notification.severity) >= rank(self.settings.severity)

    def send(self, notification: Notification, link: str = "") -> None:
        """A text that the service will never take gives way to a plain one, or it would hold up all after it."""
        try:
            self._send(notification, "\n".join(filter(None, [notification.body, link])))
        except NotDelivered as failure:
            if failure.status not in _CONTENT_REFUSED:
                raise
            self._send(notification, _UNREADABLE)

    def _send(self, notification: Notification, body: str) -> None:
        kinds = {"relief": apprise.NotifyType.SUCCESS, "digest": apprise.NotifyType.INFO}
        kind = kinds.get(notification.kind, _TYPES[notification.severity])
        # Told that it is text, Apprise escapes it for services that read HTML or Markdown.
        with self._apprise.notify(
            body, notification.title, kind, apprise.NotifyFormat.TEXT, interpret_escapes=False, timeout=_TIMEOUT_S
        ) as result:
            if not result:
                status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
                raise NotDelivered(int(status[1]) if status else None)
