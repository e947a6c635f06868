"""One message for a person."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from edge_runtime.data.severity import Severity, rank

_LONGEST_LINE = 1000
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|<(?=[!#])")
"""`@everyone` and `<!channel>` ring a whole team's phones, also in what a chat service is given as plain text."""
_WORD_JOINER = "\u2060"


class Notification(msgspec.Struct, frozen=True, kw_only=True):
    """Its title holds no user's text but a gateway's id, since some services put a title into a header."""

    title: str
    body: str
    severity: Severity
    """Decides which destinations get it, and whether it waits for the end of the quiet hours."""
    kind: Literal["trouble", "reminder", "relief", "digest"] = "trouble"
    subject: str = ""
    """What it is about. A newer notification of the same subject and kind replaces one that is still waiting."""


def plain(text: str) -> str:
    """A user's or a gateway's words, as one line that no service acts on."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_LINE])
    return _MENTION.sub(rf"\g<0>{_WORD_JOINER}", line) + "…" * (len(text) > _LONGEST_LINE)


def local_time(moment: datetime, zone: ZoneInfo) -> str:
    """With its day, because a notification may be delivered late."""
    local = moment.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b %H:%M}"


def joined(notifications: Sequence[Notification]) -> Notification:
    """Several as one, so that a flood is not a flood on the phone."""
    if len(notifications) == 1:
        return notifications[0]
    worst = max((each.severity for each in notifications), key=rank)
    return Notification(
        title=f"{len(notifications)} {'critical ' if worst == 'critical' else ''}notifications",
        body="\n\n".join(f"{each.title}\n{each.body}" for each in notifications),
        severity=worst,
        kind="relief" if all(each.kind == "relief" for each in notifications) else "trouble",
    )
