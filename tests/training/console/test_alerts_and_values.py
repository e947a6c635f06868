"""Alerts, mutes and readings in a real browser, on a gateway with no model."""

import re

import numpy as np

from edge_runtime.data.sensors import Sensor
from edge_runtime.times import HOUR, MINUTE
from tests.support.browser import expect
from tests.support.console import drag, place_of, recording_site, report, shown_range
from training.demo.home import FIRST_MONDAY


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
        expect(page.locator(".alert", has_text="t is above")).to_contain_text("Acknowledged")
        expect(page.locator(".alert")).to_have_count(2)


def test_a_double_click_acknowledges_one_alert_and_that_can_be_undone(live, keys, visit):
    with recording_site(live, keys, Sensor(name="t", high=1), Sensor(name="u", high=1)) as address:
        report(live, range(3), t=5, u=5)
        page = visit(f"{address}#/gateway=gw&tab=Alerts")
        expect(page.locator(".alert")).to_have_count(2)
        order = page.locator(".message").all_inner_texts()
        page.locator(".acknowledge").first.dblclick()
        expect(page.locator(".acknowledge")).to_have_text(["Acknowledged", "Acknowledge"])
        page.mouse.down()  # a slow second click, after the list has been drawn again
        page.mouse.up()
        assert page.locator(".message").all_inner_texts() == order
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".acknowledge")).to_have_text(["Acknowledge", "Acknowledge"])
        assert len(live.listener.heard("kith/gw/command/ack")) == 2


def test_a_snooze_and_maintenance_are_shown_on_every_page_with_a_way_to_end_them(live, keys, visit):
    with recording_site(live, keys, Sensor(name="t", high=1), Sensor(name="u", high=1)) as address:
        report(live, range(3), t=5, u=0)
        page = visit(f"{address}#/gateway=gw&tab=Alerts")
        page.get_by_role("button", name="Snooze", exact=True).click()
        page.get_by_role("button", name="8 hours").click()
        page.get_by_role("button", name="Maintenance").click()
        page.get_by_role("button", name="1 hour").click()
        mutes = page.locator("#mutes")
        expect(mutes).to_contain_text("In maintenance")
        report(live, range(3, 15), t=0, u=5)  # the snooze outlives its alert
        expect(page.locator("#page")).to_contain_text("Held back: u is above 1")
        for name in ("Sensors", "Examples", "Kithwatch"):
            page.get_by_role("link", name=name).click()
            expect(mutes).to_contain_text(re.compile("In maintenance.*1 held back.*Snoozed until"))
        expect(page.locator("a.card .pill.warning").first).to_have_text("online, in maintenance")
        mutes.get_by_role("button", name="End maintenance").click()
        expect(page.locator("a.card .pill.warning").first).to_have_text("online, snoozed")
        mutes.get_by_role("button", name="End snooze").click()
        expect(mutes).to_be_hidden()
        expect(page.locator("a.card .pill.good")).to_have_text("online")


def test_states_are_words_and_numbers_have_their_sensors_precision(live, keys, visit):
    sensors = [
        Sensor(name="door", kind="state"),
        Sensor(name="door_closed", kind="state"),
        Sensor(name="oil", unit="°C", high=80),
        Sensor(name="air", unit="hPa"),
    ]
    with recording_site(live, keys, *sensors) as address:
        report(live, [0], air=1013.25)
        report(live, range(1, 3), door="on", door_closed="on", oil=86.52708, air=1013)
        page = visit(f"{address}#/gateway=gw")
        expect(page.locator(".sensor .number")).to_have_text(["86.53 °C", "open", "on", "1013.00 hPa"])
        expect(page.locator(".message")).to_contain_text("oil is above 80 °C, at 86.53 °C. It began at ")
        page.locator(".sensor", has_text="open").click()
        expect(page.locator(".yticks span")).to_have_text(["closed", "open"])
