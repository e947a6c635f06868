"""Which conditions the gateway cannot judge, because it does not hear their sensors or has not since a gap."""

from edge_runtime.tasks.results import Concern, Contact

_ABOUT_THE_GATEWAY = "gateway/"
_SILENT = "silent/"


class Doubts:
    """Follows the engine's contacts. A concern that names no sensor is taken to be about the site as a whole."""

    def __init__(self) -> None:
        self._unheard: dict[str, int] = {}
        """By sensor, since when."""
        self._unreported: set[str] = set()
        self._site_unheard_since: int | None = None
        self._site_is_unreported = False

    def note(self, contact: Contact) -> None:
        if contact.kind == "lost":
            self._unheard = dict.fromkeys(contact.sensors, contact.time) | self._unheard
            self._unreported.update(contact.sensors)
        elif contact.kind == "back":
            for name in contact.sensors:
                self._unheard.pop(name, None)
        else:
            self._unreported.difference_update(contact.sensors)
            self._site_is_unreported = False
        if contact.site_is_heard:
            self._site_unheard_since = None
        elif self._site_unheard_since is None:
            self._site_unheard_since = contact.time
            self._site_is_unreported = True

    def unheard_since(self, concern: Concern) -> int | None:
        """None while any of its sensors can be heard."""
        if concern.key.startswith(_ABOUT_THE_GATEWAY):
            return None
        if not concern.sensors:
            return self._site_unheard_since
        if all(name in self._unheard for name in concern.sensors):
            return max(self._unheard[name] for name in concern.sensors)
        return None

    def lacks_a_report(self, concern: Concern) -> bool:
        """Whether none of its sensors has reported since a gap, so that nothing shows it to be over.

        Silence is exempt, since its watch takes nothing but a sign of life for an end.
        """
        if concern.key.startswith((_ABOUT_THE_GATEWAY, _SILENT)):
            return False
        return self._unreported.issuperset(concern.sensors) if concern.sensors else self._site_is_unreported

    def follow_clock(self, jump: int) -> None:
        self._unheard = {name: since + jump for name, since in self._unheard.items()}
        if self._site_unheard_since is not None:
            self._site_unheard_since += jump
