"""Apprise, against a loopback webhook."""

import io
import logging

import pytest

from edge_runtime.errors import KithError
from tests.support.webhook import SECRET
from training.serve.notifications.destination import Destination, NotDelivered
from training.serve.notifications.notification import Notification, plain
from training.serve.settings import DestinationSettings


def send(url, text="A leak."):
    Destination(DestinationSettings(url=url), 1).send(Notification(title="T", body=plain(text), severity="critical"))


@pytest.mark.parametrize(
    ("format_", "text", "expected"),
    [
        ("text", "<b>x</b> :fire: \\n a@b.c", "<b>x</b> :fire: \\n a@b.c"),
        ("html", '<a href="x">', "&lt;a&nbsp;href=&quot;x&quot;&gt;"),
        ("markdown", "[a](b)*c*", r"\[a\]\(b\)\*c\*"),
        ("text", "a\r\nBcc: b\x1b[2J", "a  Bcc: b [2J"),
        ("text", "@everyone <!channel>", "@\u2060everyone <\u2060!channel>"),
    ],
)
def test_users_text_stays_text(webhook, format_, text, expected):
    send(f"{webhook.url}?format={format_}", text)
    assert [(each["message"], each["type"]) for each in webhook.taken] == [(expected, "failure")]


def test_a_failure_says_why_and_nothing_says_the_url(webhook, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    log = io.StringIO()  # caplog also listens where a program's log does not
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    webhook.answer = lambda _: 503
    with pytest.raises(NotDelivered, match="HTTP status 503"):
        send(webhook.url)
    with pytest.raises(KithError, match="URL 1 is not one") as refusal:
        send(f"nosuch://127.0.0.1/{SECRET}")
    settings = DestinationSettings(url=webhook.url)
    assert SECRET not in f"{log.getvalue()} {refusal.value} {settings} {Destination(settings, 1).name}"


def test_a_text_that_a_service_refuses_gives_way_to_a_plain_one(webhook):
    webhook.answer = lambda notification: 400 if "leak" in notification["message"] else 200
    send(webhook.url)
    assert "refused the text" in webhook.taken[0]["message"]
