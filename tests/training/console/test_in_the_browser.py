"""The simulated home on a real agent and broker, seen through Chromium."""

import re
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.times import DAY, HOUR, MINUTE, iso, to_datetime, to_instant
from tests.support.browser import PHONE, chromium_only, expect, overflows
from tests.support.console import drag, line_of, place_of, shown_range
from tests.support.live import Live, wait_for
from training.console.remote import Remote
from training.console.server import serving
from training.demo.home import FREEZER
from training.remote.gateways import Gateways
from training.remote.playback import play
from training.remote.teaching import list_lessons

PROBE = "bedroom/temperature"
HOLE = 4 * HOUR, 7 * HOUR


@dataclass
class Site:
    live: Live
    address: str
    gateways: Gateways
    end: int

    def lessons(self):
        return list_lessons(self.gateways, "gw")

    def wait_until(self, instant):
        wait_for(lambda: Remote(self.gateways, "gw").glance()[1].now >= instant, "the gateway's clock")


@pytest.fixture(scope="module")
def site(browser, home, keys, tmp_path_factory):
    """Two hours are in the recording. Up to the next morning was played before the console started, with a hole."""
    live, path = Live(tmp_path_factory.mktemp("site")), home.bundle()
    history = home.history(home.later, Bundle.read(path))
    (live.folder / "gw").mkdir()
    recording = Recording(live.folder / "gw", RecordingSettings())
    recording.append(history.sensors, history.between(0, home.split + 2 * HOUR).readings)
    recording.close()
    morning = history.between(home.split + HOLE[1], home.split + DAY + 8 * HOUR)
    try:
        live.agent(path, "--set", "clock=data", "--trust", keys.folder / "trust.json")
        play(history.between(home.split + 2 * HOUR + 1, home.split + HOLE[0]), live.listener.connection, float("inf"))
        play(morning, live.listener.connection, float("inf"))
        live.listener.wait("kith/gw/forecast", lambda result: result["time"] >= iso(morning.end - 5 * MINUTE))
        broker = BrokerSettings(url=live.broker.url)
        with serving(broker, keys) as address, Gateways(broker, keys) as gateways:
            ready = Site(live, address, gateways, morning.end)
            ready.wait_until(morning.end)
            yield ready
    finally:
        live.close()


def is_near(moment, instant, minutes=10):
    return abs(moment - to_datetime(instant)) < timedelta(minutes=minutes)


def is_drawn(page, mark, start, end):
    """Whether the mark's first box spans this time."""
    low, high = shown_range(page)
    edges = np.array(re.match(r"M(\S+) \S+H(\S+?)V", page.locator(mark).get_attribute("d")).groups(), float)
    return np.allclose(1000 * (low + edges / 100 * (high - low)), [start, end], rtol=0, atol=10 * MINUTE)


def test_a_chart_shows_the_readings_what_was_expected_and_the_forecast(site, visit, home):
    page = visit(f"{site.address}#/gateway=gw&sensor={PROBE}")
    expect(page.locator(".legend span")).to_contain_text(["Expected", "Measured", "Forecast"])
    truth = dict(zip((home.simulated.time // 1000).tolist(), home.simulated.measured[PROBE].round(2), strict=True))
    times, measured = line_of(page, "measured")
    assert len(measured) > 280
    assert measured[:-1].round(2).tolist() == [truth[round(time, -4)] for time in times[:-1]]
    assert 0 < abs(line_of(page, "expected")[1] - measured).mean() < 0.15
    assert line_of(page, "forecast")[0][-1] > site.end / 1000 + 45 * 60_000
    pointed = site.end - site.end % HOUR - 2 * HOUR
    page.mouse.move(*place_of(page, pointed))
    expect(page.locator(".tip")).to_contain_text(f"{iso(pointed)[11:19]}Measured {truth[pointed // 1000]:.2f}Expected")
    expect(page.locator(".sensor")).to_have_count(13)
    expect(page.locator(".sensor", has_text=PROBE)).to_contain_text("fresh")
    expect(page.locator(".sensor", has_text="hall/door")).to_contain_text(re.compile("held.*closed"))
    expect(page.locator(".node[aria-current=true] text")).to_have_text(PROBE)
    page.get_by_label("Find a sensor").fill("BEDROOM")
    expect(page.locator(".sensor")).to_have_count(2)


def test_dragging_teaches_a_fault_and_it_can_be_undone(site, visit):
    page = visit(f"{site.address}#/gateway=gw&sensor={PROBE}", timezone_id="Asia/Kolkata")
    start, end = site.end - 10 * HOUR, site.end - 6 * HOUR
    drag(page, start, end)
    page.get_by_label("Fault", exact=True).fill("loose <wire>")
    page.get_by_role("button", name="Teach", exact=True).click()
    expect(page.locator(".toast")).to_contain_text(f"Taught loose <wire> on {PROBE}")
    (lesson,) = site.lessons()
    assert (lesson.task, lesson.label, lesson.sensor) == ("faults", "loose <wire>", PROBE)
    assert is_near(lesson.start, start)
    assert is_near(lesson.end, end)
    expect(page.locator(".notes span")).to_have_text(["loose <wire>"])
    assert is_drawn(page, "path.taught", start, end)

    def is_on_offer():
        """The chart takes more drags. A dialog offers the labels that the page knew when it opened."""
        expect(page.locator(".picked")).to_be_hidden()
        drag(page, start, end)
        if not (offered := "loose <wire>" in page.locator("dialog .choices").inner_text()):
            page.get_by_role("button", name="Cancel").click()
        return offered

    wait_for(is_on_offer)
    page.get_by_label("Fault", exact=True).fill("bias")
    page.get_by_label("To", exact=True).fill("2020-01-01T00:00")
    page.get_by_role("button", name="Teach", exact=True).click()
    expect(page.locator("dialog")).to_contain_text("is before the start")
    page.get_by_role("button", name="Cancel").click()

    page.get_by_role("link", name="Examples").click()
    page.locator("tr", has_text="loose <wire>").get_by_role("button", name="Undo").click()
    expect(page.locator("#page")).to_contain_text("Nothing has been taught yet")
    assert site.lessons() == []


@chromium_only
def test_a_finger_labels_an_activity_on_a_phone(site, visit):
    page = visit(f"{site.address}#/gateway=gw&tab=Activity&span={6 * HOUR // 1000}", **PHONE)
    expect(page.locator("tr", has_text="Washing").first).to_contain_text("bathroom/motion")  # from before it started
    start, end, touch = site.end - 3 * HOUR, site.end - 2 * HOUR, page.context.new_cdp_session(page)
    for kind, instant in (("touchStart", start), ("touchMove", (start + end) / 2), ("touchMove", end)):
        x, y = place_of(page, instant)
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.get_by_label("Activity", exact=True).fill("Reading")
    page.get_by_role("button", name="Teach", exact=True).tap()
    expect(page.locator(".toast")).to_contain_text("Taught Reading")
    (lesson,) = site.lessons()
    assert (lesson.task, lesson.label) == ("activity", "Reading")
    assert is_near(lesson.start, start)
    assert is_near(lesson.end, end)
    expect(page.locator(".yticks span").last).to_have_text("Reading")
    assert is_drawn(page, "path.taught", start, end)
    page.get_by_role("button", name="Undo").tap()
    wait_for(lambda: site.lessons() == [])
    for tab, shown in (("Activity", ".lane"), ("Sensors", "path.line"), ("Alerts", "text=Cleared in")):
        page.get_by_role("link", name=tab).tap()
        page.locator(shown).first.wait_for(state="attached")
        assert not overflows(page), tab


def test_time_with_no_readings_is_a_gap_that_cannot_be_labelled(site, visit, home):
    start, end = (home.split + each for each in HOLE)
    page = visit(f"{site.address}#/gateway=gw&tab=Activity&span={6 * HOUR // 1000}&end={(end + HOUR) // 1000}")
    expect(page.locator(".legend span")).to_have_text(["No readings"])
    assert is_drawn(page, "path.gap", start, end)
    outlines = "".join(page.locator("path.lane").evaluate_all("paths => paths.map(path => path.getAttribute('d'))"))
    bars = np.array(re.findall(r"M(\S+) \S+H(\S+?)V", outlines), float)  # the hole is from 33% to 83%
    assert len(bars) >= 2
    assert ((bars[:, 1] < 36) | (bars[:, 0] > 80)).all()
    drag(page, start + HOUR, end - HOUR)
    expect(page.locator(".toast")).to_contain_text("has no readings")
    expect(page.locator("dialog")).to_have_count(0)

    page.get_by_role("button", name="Label an activity").click()
    page.get_by_label("Activity", exact=True).fill("Sleeping")
    page.get_by_label("From", exact=True).fill(iso(start + HOUR)[:16])
    page.get_by_label("To", exact=True).fill(iso(end - HOUR)[:16])
    page.get_by_role("button", name="Teach", exact=True).click()
    expect(page.locator("dialog")).to_contain_text("has no readings")

    page.get_by_label("Activity", exact=True).fill("Normal")
    page.get_by_role("button", name="Teach", exact=True).click()
    expect(page.get_by_role("button", name="Yes, all of it was normal")).to_be_visible()
    assert site.lessons() == []


def test_the_forecast_an_unknown_sensor_and_going_back_teach_nothing(site, visit):
    page = visit(f"{site.address}#/gateway=gw&sensor=attic/temperature&span={2 * HOUR // 1000}")
    expect(page.locator(".detail")).to_contain_text("has no sensor “attic/temperature”")
    expect(page.locator(".charted")).to_be_hidden()
    page.locator(".sensor", has_text=PROBE).click()
    expect(page.locator("path.line.forecast")).to_be_attached()
    drag(page, site.end + 10 * MINUTE, site.end + 40 * MINUTE)
    expect(page.locator(".toast")).to_contain_text("That is the forecast")
    expect(page.locator("dialog")).to_have_count(0)

    drag(page, site.end - HOUR, site.end - 10 * MINUTE)
    expect(page.locator("dialog")).to_be_visible()
    page.evaluate("history.back()")
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator(".title h2")).to_have_text(PROBE)
    drag(page, site.end - HOUR, site.end - 10 * MINUTE)
    page.get_by_role("button", name="Zoom in").click()
    expect(page).to_have_url(re.compile("&end="))
    for _ in range(2):  # a dialog that has closed leaves no step behind
        before = page.url
        page.evaluate("history.back()")
        expect(page).not_to_have_url(before)
    expect(page.locator(".detail")).to_contain_text("has no sensor")
    assert site.lessons() == []


def test_an_alert_arrives_and_is_acknowledged_snoozed_and_called_normal(site, visit, home):
    page, listener = visit(site.address), site.live.listener
    expect(page.locator("a.card")).to_contain_text("online")
    expect(page.locator("a.card")).to_contain_text(Bundle.read(home.bundle()).digest[:12])
    expect(page.locator(".alert", has_text=FREEZER)).to_have_count(0)
    for instant, name, value in home.simulated.rows(site.end + 1, site.end + HOUR):
        listener.send(name, -5 if name == FREEZER else value, instant)
    site.wait_until(instant)  # so that the alerts no longer change places

    crossed = page.locator(".alert", has_text=f"{FREEZER} is above -12")
    crossed.get_by_role("button", name="Acknowledge").click()
    cut_off = "pills => pills.filter(pill => pill.scrollWidth > pill.clientWidth).length"
    assert page.locator(".alert > .pill").evaluate_all(cut_off) == 0
    expect(crossed).to_contain_text("Acknowledged")
    listener.wait("kith/gw/alerts/+", lambda alert: alert and alert["source"] == "limit" and alert["acknowledged"])
    crossed.get_by_role("button", name="Snooze").click()
    page.get_by_role("button", name="8 hours").click()
    expect(crossed).to_contain_text("snoozed until")
    snoozed = listener.wait("kith/gw/alerts/+", lambda alert: alert and alert["snoozed_until"])
    assert iso(site.end + 8 * HOUR) <= snoozed["snoozed_until"] <= iso(site.end + 9 * HOUR)

    crossed.get_by_role("button", name="This was normal").click()
    expect(page.locator(".toast")).to_contain_text("Taught normal")
    (lesson,) = site.lessons()
    assert (lesson.sensor, lesson.label) == (FREEZER, "normal")
    assert to_instant(lesson.end) > site.end
    examples = visit(f"{site.address}#/gateway=gw&tab=Examples")
    expect(examples.locator("tbody tr")).to_contain_text(re.compile(f"normal · .*{FREEZER}.*From the alert: "))
    examples.locator("tbody").get_by_role("link", name=FREEZER).click()
    expect(examples.locator(".notes span")).to_have_text(["normal"])
    page.get_by_role("button", name="Undo").click()
    wait_for(lambda: site.lessons() == [])

    sensors = visit(f"{site.address}#/gateway=gw")
    expect(sensors.locator(".title h2")).to_have_text(FREEZER)
    expect(sensors.locator(".sensor .name").first).to_have_text(FREEZER)

    crossed.get_by_role("link", name=FREEZER).click()  # its alerts overlap, and are shaded as one
    expect(page.locator(".legend span", has_text="Alert")).to_be_visible()
    spans = np.array(re.findall(r"M(\S+) 0H(\S+?)V", page.locator("path.alerted").get_attribute("d")), float)
    assert len(spans)
    assert all(first[1] < second[0] for first, second in pairwise(spans))


def test_without_keys_it_shows_published_results_only(site, visit):
    with serving(BrokerSettings(url=site.live.broker.url), None) as address:
        page = visit(f"{address}#/gateway=gw&sensor={PROBE}")
        expect(page.locator(".legend span")).to_have_text(["Forecast"])
        expect(page.locator("#page")).to_contain_text("need the site's keys")
        expect(page.get_by_role("button", name="Teach a fault")).to_have_count(0)
        page.get_by_role("link", name="Activity").click()
        expect(page.locator("tbody tr")).not_to_have_count(0)
