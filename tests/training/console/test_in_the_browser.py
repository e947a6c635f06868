"""The simulated home on a real agent and broker, seen through Chromium."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.sensors import Sensor
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.times import DAY, HOUR, MINUTE, iso, to_datetime, to_instant
from tests.support.browser import PHONE, expect, overflows
from tests.support.live import Live, wait_for
from tests.support.sites import recording_bundle, saved
from training.console.remote import Remote
from training.console.server import serving
from training.demo.home import FIRST_MONDAY, FREEZER
from training.remote.gateways import Gateways
from training.remote.playback import play
from training.remote.teaching import list_lessons

PROBE = "bedroom/temperature"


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
    """A day is in the recording, and the next morning was played before the console started."""
    live, path = Live(tmp_path_factory.mktemp("site")), home.bundle()
    history = home.history(home.later, Bundle.read(path))
    (live.folder / "gw").mkdir()
    recording = Recording(live.folder / "gw", RecordingSettings())
    recording.append(history.sensors, history.between(0, home.split + DAY).readings)
    recording.close()
    morning = history.between(home.split + DAY + 1, home.split + DAY + 8 * HOUR)
    try:
        live.agent(path, "--set", "clock=data", "--trust", keys.folder / "trust.json")
        play(morning, live.listener.connection, float("inf"))
        live.listener.wait("kith/gw/forecast", lambda result: result["time"] >= iso(morning.end - 5 * MINUTE))
        broker = BrokerSettings(url=live.broker.url)
        with serving(broker, keys) as address, Gateways(broker, keys) as gateways:
            ready = Site(live, address, gateways, morning.end)
            ready.wait_until(morning.end)
            yield ready
    finally:
        live.close()


def drag(page, start, end):
    """From one instant to another, with the mouse."""
    first, last = place_of(page, start), place_of(page, end)
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=4)
    page.mouse.up()


def place_of(page, instant):
    area = page.locator(".area[data-range]")
    area.scroll_into_view_if_needed()
    box, (low, high) = area.bounding_box(), shown_range(page)
    return box["x"] + box["width"] * (instant / 1000 - low) / (high - low), box["y"] + box["height"] / 2


def shown_range(page):
    return [float(each) for each in page.locator(".area").get_attribute("data-range").split(",")]


def line_of(page, name):
    """Its milliseconds and values, as one would read them off the chart's axes."""
    outline, ticks = page.locator(f"path.line.{name}").evaluate(
        """path => [path.getAttribute("d"), [...document.querySelectorAll(".yticks span")]
            .map(tick => [parseFloat(tick.style.top), parseFloat(tick.textContent)])]"""
    )
    left, top = np.array(re.findall(r"[ML](\S+) ([-\d.]+)", outline), float).T
    low, high = shown_range(page)
    return low + left / 100 * (high - low), np.polyval(np.polyfit(*np.transpose(ticks), 1), top)


def is_near(moment, instant, minutes=10):
    return abs(moment - to_datetime(instant)) < timedelta(minutes=minutes)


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
    expect(page.locator(".tip")).to_contain_text(f"{iso(pointed)[11:19]}Measured {truth[pointed // 1000]:g}Expected")
    expect(page.locator(".sensor")).to_have_count(13)
    expect(page.locator(".sensor", has_text=PROBE)).to_contain_text("fresh")
    expect(page.locator(".sensor", has_text="hall/door")).to_contain_text("held")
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
    page.get_by_role("button", name="Undo").tap()
    wait_for(lambda: site.lessons() == [])
    for tab, shown in (("Activity", ".lane"), ("Sensors", "path.line"), ("Alerts", "text=Cleared in")):
        page.get_by_role("link", name=tab).tap()
        page.locator(shown).first.wait_for(state="attached")
        assert not overflows(page), tab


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
    expect(crossed).to_contain_text("acknowledged")
    listener.wait("kith/gw/alerts/+", lambda alert: alert and alert["source"] == "limit" and alert["acknowledged"])
    crossed.get_by_role("button", name="Snooze").click()
    page.get_by_role("button", name="8 hours").click()
    expect(crossed).to_contain_text("snoozed until")
    snoozed = listener.wait("kith/gw/alerts/+", lambda alert: alert and alert["snoozed_until"])
    assert iso(site.end + 8 * HOUR) <= snoozed["snoozed_until"] <= iso(site.end + 9 * HOUR)

    page.locator(".alert", has_text="· anomaly ·").first.get_by_role("button", name="This was normal").click()
    expect(page.locator(".toast")).to_contain_text("Taught normal")
    (lesson,) = site.lessons()
    assert (lesson.task, lesson.label) == ("anomaly", "normal")
    assert to_instant(lesson.end) > site.end
    page.get_by_role("button", name="Undo").click()
    wait_for(lambda: site.lessons() == [])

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


@contextmanager
def recording_site(live, keys, *sensors):
    bundle = saved(recording_bundle(*sensors, step=60), live.folder / "site.kith")
    live.agent(bundle, "--set", "clock=data", "--trust", keys.folder / "trust.json")
    with serving(BrokerSettings(url=live.broker.url), keys) as address:
        yield address


def test_names_that_look_like_markup_are_shown_as_text(live, keys, visit):
    name, unit, mode = "<script>alert(1)</script>", "<b>x</b>", '<a href="x">on</a>'
    sensors = Sensor(name=name, unit=unit, high=1), Sensor(name="__proto__", kind="category", categories=(mode, "off"))
    with recording_site(live, keys, *sensors) as address:
        for minute in range(3):
            live.listener.send(name, 5, FIRST_MONDAY + minute * MINUTE)
            live.listener.send("__proto__", mode, FIRST_MONDAY + minute * MINUTE)
        page = visit(f"{address}#/gateway=gw")
        expect(page.locator(".sensor .name")).to_have_text([name, "__proto__"])
        expect(page.locator(".alert")).to_contain_text(f"{name} is above 1 {unit}")
        expect(page.locator(".yticks span").first).to_contain_text(unit)
        page.locator(".sensor", has_text="__proto__").click()
        expect(page.locator(".yticks span")).to_have_text([mode, "off"])
        assert page.locator("main script, main b, .chart a").count() == 0


def test_a_line_breaks_where_nothing_was_heard_and_a_drag_zooms_in(live, keys, visit):
    with recording_site(live, keys, Sensor(name="t", period=60, max_age=90)) as address:
        for minute in (*range(20), *range(40, 61)):
            live.listener.send("t", 5, FIRST_MONDAY + minute * MINUTE)
        page = visit(f"{address}#/gateway=gw&span={HOUR // 1000}")
        expect(page.locator(".area")).to_have_attribute(
            "data-range", f"{FIRST_MONDAY // 1000},{(FIRST_MONDAY + HOUR) // 1000}"
        )
        expect(page.locator("path.line")).to_have_attribute("d", re.compile(r"^(M[^M]+){2}L100 50$"))
        page.mouse.move(*place_of(page, FIRST_MONDAY + 30 * MINUTE))
        expect(page.locator(".tip")).to_contain_text("No reading")
        drag(page, FIRST_MONDAY + 35 * MINUTE, FIRST_MONDAY + 25 * MINUTE)
        expect(page.locator(".chart")).to_contain_text("Nothing was recorded")
        assert np.allclose(np.array(shown_range(page)) * 1000 - FIRST_MONDAY, [25 * MINUTE, 35 * MINUTE], rtol=0.02)


def test_a_click_is_not_lost_when_an_alert_arrives_in_the_middle_of_it(live, keys, visit):
    with recording_site(live, keys, Sensor(name="t", high=1), Sensor(name="u", high=1)) as address:
        page = visit(address)
        for minute in range(3):
            live.listener.send("t", 5, FIRST_MONDAY + minute * MINUTE)
        page.get_by_role("button", name="Acknowledge").hover()
        page.mouse.down()
        for minute in range(3, 6):
            live.listener.send("u", 5, FIRST_MONDAY + minute * MINUTE)
        expect(page).to_have_title("(2) Kithwatch")
        page.mouse.up()
        expect(page.locator(".alert", has_text="t is above")).to_contain_text("acknowledged")
        expect(page.locator(".alert")).to_have_count(2)


def test_it_says_when_the_broker_or_the_gateway_is_away_and_recovers(live, keys, visit):
    with recording_site(live, keys, Sensor(name="t", high=1)) as address:
        for minute in range(3):
            live.listener.send("t", 5, FIRST_MONDAY + minute * MINUTE)
        page = visit(f"{address}#/gateway=gw")
        acknowledge = page.get_by_role("button", name="Acknowledge")
        expect(acknowledge).to_be_enabled()
        live.broker.stop()
        expect(page.locator("#away")).to_contain_text("is away")
        expect(acknowledge).to_be_disabled()
        live.broker.start()
        expect(acknowledge).to_be_enabled()
        expect(page.locator("#away")).to_be_hidden()
        live.agents[0].kill()
        expect(page.locator("#page")).to_contain_text("This gateway is offline")
        expect(acknowledge).to_be_disabled()
    expect(page.locator("#away")).to_contain_text("The console has stopped")
