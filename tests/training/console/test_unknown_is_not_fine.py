"""What a real browser shows when the gateway, the broker or the console itself goes away."""

import re
import signal

from edge_runtime.data.sensors import Sensor
from edge_runtime.mqtt.broker import BrokerSettings
from tests.support.browser import NARROW, expect, overflows
from tests.support.certificates import listener, needs_tls
from tests.support.console import recording_site, report
from tests.support.sites import recording_bundle, saved
from training.console.server import serving

SENSORS = [Sensor(name="t", high=1), *(Sensor(name=f"s{number}") for number in range(20))]


def is_grey(locator):
    return "grayscale" in locator.evaluate("element => getComputedStyle(element).filter")


def test_ages_grow_and_values_grey_also_on_a_phone_scrolled_past_the_top(live, keys, visit):
    with recording_site(live, keys, *SENSORS) as address:
        report(live, range(3), **{sensor.name: 5 for sensor in SENSORS})
        page = visit(f"{address}#/gateway=gw", **NARROW)
        row = page.locator(".sensor").last
        away = page.locator("#away")
        live_button = page.get_by_role("button", name="Live")

        def shows_the_present():
            expect(row).to_contain_text("fresh · just now")
            expect(live_button).to_have_attribute("aria-pressed", "true")
            expect(away).to_be_hidden()
            assert not is_grey(row.locator(".number"))
            row.scroll_into_view_if_needed()

        def shows_the_past(reason):
            expect(away).to_contain_text(reason)
            expect(row).to_contain_text(re.compile(r"last known · \d+ s ago"))
            expect(row).not_to_have_text(row.text_content())
            expect(live_button).to_have_attribute("aria-pressed", "false")
            expect(page.get_by_role("button", name="Acknowledge")).to_be_disabled()
            assert is_grey(row.locator(".number"))
            assert page.evaluate("scrollY") > 300
            assert away.bounding_box()["y"] == 0
            assert not overflows(page)

        shows_the_present()
        live.agents[0].process.send_signal(signal.SIGSTOP)
        shows_the_past("gw is not answering")
        live.agents[0].process.send_signal(signal.SIGCONT)
        shows_the_present()
        live.broker.stop()
        shows_the_past("is away")
        live.broker.start()
        shows_the_present()
        live.agents[0].kill()
        shows_the_past("gw is offline")
    shows_the_past("The console has stopped")


def test_a_broker_that_forgot_a_dead_gateway_leaves_its_last_known_alert_and_no_all_clear(live, keys, visit):
    with recording_site(live, keys, *SENSORS[:1]) as address:
        report(live, range(3), t=5)
        quiet = live.agent(saved(recording_bundle(Sensor(name="u")), live.folder / "quiet.kith"), gateway="quiet")
        page = visit(address)
        expect(page.locator("a.card", has_text="quiet")).to_contain_text("none open")
        expect(page.locator(".alert")).to_contain_text("t is above 1")
        live.broker.stop()
        for agent in (live.agents[0], quiet):
            agent.kill()
        expect(page.locator("#away")).to_contain_text("The broker")
        live.broker.start()
        expect(page.locator("#away")).to_contain_text("2 gateways are away")
        expect(page.locator(".alert")).to_contain_text(re.compile("t is above 1.*last known"))
        cards = page.locator("a.card")
        expect(cards).to_contain_text(["Alerts1 open when last heardSensorsunknown", "AlertsunknownSensorsunknown"])
        expect(page.locator(".pill.good")).to_have_count(0)
        cards.last.click()
        page.locator(".tabs").get_by_role("link", name="Alerts").click()
        expect(page.locator("#page")).to_contain_text("Whether quiet has any alerts now is unknown")
        expect(page.locator("#page")).not_to_contain_text("No alert is open")

        for state in (live.folder / "gw").glob("*.db*"):  # a new card
            state.unlink()
        live.agent(saved(recording_bundle(Sensor(name="u")), live.folder / "other.kith"), wait=False)
        page.get_by_role("link", name="Kithwatch").click()
        expect(cards.first).to_contain_text("none open")


@needs_tls
def test_the_console_works_over_a_tls_broker(live, keys, visit, certificates):
    url, files = listener(live, certificates, "mqtts")
    bundle = saved(recording_bundle(SENSORS[0], step=60), live.folder / "site.kith")
    live.agent(bundle, "--set", "clock=data", "--trust", keys.folder / "trust.json")
    report(live, range(3), t=5)
    with serving(BrokerSettings(url=url, **files), keys) as address:
        page = visit(f"{address}#/gateway=gw")
        expect(page.locator("path.line.measured")).to_be_attached()
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator(".acknowledge")).to_have_text("Acknowledged")
