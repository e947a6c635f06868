"""What is notified and when, on a simulated clock."""

import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge_runtime.alerts.alert import Alert
from training.remote.gateways import Status
from training.serve.notifications import outbox
from training.serve.notifications.absence import Now
from training.serve.notifications.destination import Destination
from training.serve.notifications.notification import joined
from training.serve.notifications.notifier import Notifier
from training.serve.notifications.sighting import GatewaySighting
from training.serve.settings import DestinationSettings, NotificationSettings

NOON = datetime(2026, 1, 5, 11, tzinfo=UTC)
"""In Berlin."""
MINUTE, HOUR, DAY = 60, 3600, 86400


def destination(path, severity="warning"):
    """Nothing is sent to it: the tests take its messages from the outbox."""
    return Destination(DestinationSettings(url=f"json://127.0.0.1/{path}", severity=severity), 1)


PHONE = destination("phone")


class Site:
    """One gateway in Berlin, and a person who is sent everything that is due."""

    def __init__(self, folder, destinations=(PHONE,), **settings):
        self.path, self.destinations, self.settings = folder / "n.db", destinations, NotificationSettings(**settings)
        self.seconds, self.state, self.open, self.status = 0, "online", {}, {}
        self.broker_is_away = self.broker_forgot = False
        self.notifier = None
        self.restart()

    @property
    def now(self):
        return NOON + timedelta(seconds=self.seconds)

    def restart(self):
        if self.notifier:
            self.notifier.close()
        self.notifier = Notifier(self.path)
        self.notifier.configure(self.settings, self.destinations, self.now)

    def alert(self, name="leak", severity="critical", **more):
        times = {"time": self.now, "start": self.now}
        words = {"id": name, "key": name, "message": f"There is a {name}.", "severity": severity, "source": "limit"}
        return Alert(**times | words | more, state="open", sensors=(), seen={}, expected={}, model="")

    def announce(self, alert, **changes):
        alert = replace(alert, **changes)
        self.notifier.take_alerts("gw", [alert], self.now)
        self.open = {name: each for name, each in (self.open | {alert.id: alert}).items() if each.state == "open"}
        return alert

    def wait(self, seconds, every=10):
        for _ in range(0, seconds, every):
            status = Status(bundle="b", timezone="Europe/Berlin", sensors=7, open_alerts=len(self.open), **self.status)
            seen = {} if self.broker_forgot else {"gw": self.state and GatewaySighting(self.state, status, self.open)}
            self.notifier.look(None if self.broker_is_away else seen, Now(self.now, self.seconds))
            self.seconds += every

    def messages(self, to=PHONE):
        found = []
        while due := self.notifier.next_message(to, self.now):
            found.append(joined(list(due.values())))
            self.notifier.mark_taken(to, list(due))
        return found

    def titles(self, after=0, every=10, to=PHONE):
        self.wait(after, every)
        return [each.title for each in self.messages(to)]


@pytest.fixture
def site(tmp_path):
    ready = Site(tmp_path)
    ready.wait(10)
    return ready


def test_an_alert_is_told_when_it_opens_worsens_and_clears_in_the_sites_time(site):
    warm = site.announce(site.alert("thaw", "warning"))
    (opening,) = site.messages()
    assert (opening.title, opening.body) == ("Warning: gw", "There is a thaw.\nSince Mon 5 Jan 12:00.")
    site.open["thaw"] = replace(warm, message="Other words.")
    assert site.titles(10 * MINUTE) == []
    worse = site.announce(warm, severity="critical", time=site.now)
    assert site.titles(10 * MINUTE) == ["Now critical: gw"]
    site.announce(worse, state="cleared", time=site.now)
    (clearing,) = site.messages()
    assert (clearing.title, clearing.kind) == ("Cleared: gw", "relief")
    assert "From Mon 5 Jan 12:00 to Mon 5 Jan 12:20" in clearing.body


@given(st.lists(st.sampled_from([0, 1, 2, "restart"]), max_size=8))
def test_copies_in_any_order_and_across_restarts_tell_each_stage_once(tmp_path_factory, arrivals):
    site = Site(tmp_path_factory.mktemp("site"))
    opened = site.alert("thaw", "warning")
    worse = replace(opened, severity="critical", time=NOON + timedelta(minutes=5))
    stages = [opened, worse, replace(worse, state="cleared", time=NOON + timedelta(minutes=9))]
    furthest = -1
    for arrival in arrivals:
        if arrival == "restart":
            site.restart()
            continue
        site.notifier.take_alerts("gw", [stages[arrival]], site.now)
        assert len(site.messages()) == (arrival > furthest)
        furthest = max(furthest, arrival)


def test_an_alert_that_came_and_went_unheard_is_still_trouble(site):
    site.announce(site.alert(), state="cleared")
    (told,) = site.messages()
    assert (told.title, told.kind, told.severity) == ("Critical, since cleared: gw", "trouble", "critical")


def test_an_alert_known_only_from_its_retained_copy_is_told_and_so_is_its_vanishing(site):
    site.open["leak"] = leak = site.alert()
    assert site.titles(MINUTE) == ["Critical: gw"]
    site.open = {}
    site.state = "offline"
    assert site.titles(2 * MINUTE) == []  # nothing is known of a gateway that is away
    site.state = "online"
    assert site.titles(2 * MINUTE) == ["No longer listed: gw"]
    site.open["leak"] = leak
    assert site.titles(MINUTE) == ["Critical, again: gw"]


def test_each_destination_gets_its_severities(tmp_path):
    pager, log = destination("pager", "critical"), destination("log", "info")
    site = Site(tmp_path, (PHONE, pager, log))
    for severity in ("info", "warning", "critical"):
        site.announce(site.alert(severity, severity))
    assert site.titles(to=pager) == ["Critical: gw"]
    assert site.titles(to=PHONE) == ["Critical: gw", "Warning: gw"]
    assert site.titles(to=log) == ["Critical: gw", "Info: gw", "Warning: gw"]


def test_in_quiet_hours_only_critical_gets_through_and_the_rest_waits_over_a_restart(tmp_path):
    site = Site(tmp_path, quiet_hours=("22:00", "7:00"), remind_every=0)
    site.wait(10 * HOUR, HOUR)
    site.announce(site.alert("draught", "warning"))
    site.announce(site.alert())
    assert site.titles() == ["Critical: gw"]
    site.restart()
    assert site.titles() == []  # before any gateway has said its zone again
    assert site.titles(9 * HOUR - MINUTE, MINUTE) == []
    assert site.titles(MINUTE) == ["Warning: gw"]


@pytest.mark.parametrize("ending", [{"acknowledged": True}, {"snoozed_until": NOON + timedelta(days=1)}])
def test_a_critical_alert_is_reminded_of_until_someone_acts(site, ending):
    leak = site.announce(site.alert())
    site.announce(site.alert("draught", "warning"))
    assert len(site.titles(59 * MINUTE, MINUTE)) == 2
    site.restart()
    assert site.titles(2 * MINUTE) == ["Still critical: gw"]
    assert site.titles(5 * HOUR, MINUTE) == ["Still critical: gw"]  # those that were not sent do not pile up
    site.wait(HOUR, MINUTE)
    site.open["leak"] = replace(leak, **ending)
    assert site.titles(3 * HOUR, MINUTE) == []


def test_a_gateway_is_told_as_away_after_three_minutes_with_what_was_open(site):
    site.announce(site.alert())
    site.messages()
    site.state = "offline"
    assert site.titles(170) == []
    site.wait(20)
    (away,) = site.messages()
    assert (away.title, away.severity) == ("The gateway gw is away", "critical")
    assert "There is a leak." in away.body
    site.restart()
    assert site.titles(HOUR, MINUTE) == []
    assert site.titles(DAY, HOUR) == ["The gateway gw is still away"]
    site.state, site.open["leak"] = "online", replace(site.open["leak"], acknowledged=True)
    assert site.titles(MINUTE) == ["The gateway gw is back"]


def test_a_short_absence_is_no_news_but_a_gateway_that_keeps_crashing_is(site):
    for stay, expected in ((60, []), (10, ["The gateway gw is away"])):
        for _ in range(10):
            site.state = "offline"
            site.wait(2 * MINUTE)
            site.state = "online"
            site.wait(stay)
        assert site.titles() == expected


def test_a_broker_that_is_away_is_one_notification_and_a_gateway_that_it_forgot_is_another(site):
    site.broker_is_away = True
    assert site.titles(170) == []
    assert site.titles(10 * MINUTE) == ["The broker is away"]
    site.restart()
    site.broker_is_away, site.broker_forgot = False, True
    assert site.titles(170) == ["The broker is back"]
    assert site.titles(20) == ["The gateway gw is away"]
    assert "gw has not been heard since" in site.notifier.problems(listed=[])[0]


def test_an_uninstalled_gateway_is_forgotten(site):
    site.state = None
    site.wait(10)
    site.broker_forgot = True
    assert site.titles(HOUR, MINUTE) == []


def test_the_digest_comes_once_a_day_and_never_calls_the_unknown_fine(tmp_path):
    site = Site(tmp_path, digest_at="08:00")
    site.status = {"problems": ["the disk is nearly full"]}
    site.wait(10)
    site.announce(site.alert("note", "info"))
    site.announce(site.alert("draught", "warning"), state="cleared")
    site.wait(19 * HOUR, HOUR)
    assert site.titles() == ["Warning, since cleared: gw"]
    site.wait(23 * HOUR, HOUR)
    (first,) = site.messages()
    for words in ("7 of 7 sensors", "Open (info", "Cleared (warning", "Problem: the disk is nearly full"):
        assert words in first.body
    site.seconds += 3 * HOUR  # it was off at eight
    site.restart()
    site.broker_is_away = True
    site.wait(10)
    (second,) = site.messages()
    assert "its state is unknown" in second.body
    assert "draught" not in second.body


def test_what_waited_for_a_mistyped_url_goes_to_the_mended_one(tmp_path):
    site = Site(tmp_path, (destination("phnoe"),))
    site.announce(site.alert())
    for site.destinations in ((), (PHONE,)):
        site.restart()
    assert site.titles() == ["Critical: gw"]


def test_an_alert_that_nobody_could_be_told_of_is_told_once_somebody_can(tmp_path):
    site = Site(tmp_path, ())
    site.announce(site.alert())
    site.wait(10)
    site.destinations = (PHONE,)
    site.restart()
    assert site.titles(10) == ["Critical: gw"]


def test_a_flood_is_a_few_messages_and_a_full_outbox_keeps_what_is_critical(site, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING", 41)
    site.announce(site.alert())
    for number in range(50):
        site.announce(site.alert(f"draught{number}", "warning"))
    assert site.titles() == ["Critical: gw", "20 notifications", "20 notifications"]
    assert "10 notifications were dropped" in site.notifier.problems(["gw"])[0]


def test_a_full_disk_stops_no_notification_and_is_made_up_for(site):
    database = site.notifier._ledger._database
    database.execute("PRAGMA query_only=ON")
    site.announce(site.alert())
    assert site.titles() == ["Critical: gw"]
    assert "Check the disk" in site.notifier.problems(["gw"])[0]
    database.execute("PRAGMA query_only=OFF")
    site.wait(10)
    site.restart()
    assert site.titles(MINUTE) == []
    site.notifier.close()
    assert sqlite3.connect(site.path).execute("PRAGMA user_version").fetchone() == (1,)
