"""A morning on which nobody gets up, on a real agent and broker: over MQTT, for Home Assistant, and on the page."""

import json

import jinja2
import pytest

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.times import DAY, HOUR, iso
from tests.support.browser import PHONE, expect, overflows
from tests.support.live import Live
from tests.support.resident import START, care_bundle, lived
from tests.support.sites import saved
from training.console.server import serving
from training.remote.playback import play

NOW = START + DAY + 10 * HOUR


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    live = Live(tmp_path_factory.mktemp("care"))
    path = saved(care_bundle(lived(days=32, start=START - 32 * DAY)[0]), live.folder / "site.kith")
    try:
        live.listen().connection.subscribe("homeassistant/device/#")
        live.agent(path, "--set", "clock=data")
        play(lived(days=2, seed=1)[0].between(START, START + DAY + 3 * HOUR), live.listener.connection, float("inf"))
        live.listener.send("hall/door", 0, NOW)
        live.listener.wait("kith/gw/care", lambda result: result["time"] >= iso(NOW - HOUR))
        live.listener.wait("kith/gw/care/month", lambda month: month["days"][-1]["date"] == iso(START)[:10])
        yield live
    finally:
        live.close()


def test_a_late_subscriber_gets_today_and_the_month(live):
    late = live.listen()
    assert late.wait("kith/gw/care")["place"] == "bedroom"
    days = late.wait("kith/gw/care/month")["days"]
    assert len(days) == 30
    assert days[-1]["summary"]["meals"] == 3


def test_home_assistants_templates_read_the_result(live):
    entities = live.listener.wait("homeassistant/device/kithwatch_gw/config")["components"]
    live.listener.wait("kith/gw/problems", lambda listed: listed["care"])

    def rendered(key, template="value_template"):
        newest = live.listener.heard(entities[key]["state_topic"])[-1]
        return jinja2.Template(entities[key][template]).render(value_json=newest)

    states = [rendered(key) for key in ("presence", "last_seen_in", "up_at", "meals", "changed_habits", "care_alert")]
    assert states == ["home", "bedroom", "None", "0", "0", "ON"]
    assert rendered("last_seen").startswith("2026-01-06T0")
    assert json.loads(rendered("meals", "json_attributes_template")) == {"usual": 3}


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desktop", "phone"])
def test_the_page_shows_today_the_alert_and_the_month_without_keys(live, visit, options):
    with serving(BrokerSettings(url=live.broker.url), None) as address:
        page = visit(f"{address}#/gateway=gw&tab=Care", **options)
        expect(page.locator(".presence")).to_have_text("At home")
        expect(page.get_by_text("Last seen in the bedroom at 0")).to_be_visible()
        expect(page.locator("p.notice.critical")).to_contain_text("Not up by 0")
        expect(page.locator(".month tbody tr")).to_have_count(31)
        expect(page.locator(".month tbody tr").nth(1).locator("rect.slot-o")).to_have_count(2)
        assert not overflows(page)
