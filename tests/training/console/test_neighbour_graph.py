"""The live neighbour graph, in a real browser."""

from itertools import combinations

from edge_runtime.agent.viewing.messages import Shown, SiteLayout
from edge_runtime.data.sensors import Sensor
from tests.support.browser import NARROW, expect, overflows
from tests.support.console import recording_site, report
from training.console import graph_view
from training.console.remote import Remote

ROOMS = {"up": ["attic", "bedroom", "landing"], "down": ["kitchen", "hall", "sensor.lumi_weather_cellar_temperature"]}
NEIGHBOURS = {name: [other for other in floor if other != name] for floor in ROOMS.values() for name in floor}


def test_it_marks_one_sensor_and_then_an_area(live, keys, visit, monkeypatch):
    """A trained model's neighbours reach the page in test_in_the_browser.py. Here they are two known groups."""
    real_glance = Remote.glance

    def glance(remote):
        layout, now = real_glance(remote)
        for sensor in layout.sensors:
            sensor.neighbours[:] = NEIGHBOURS[sensor.name]
        return layout, now

    monkeypatch.setattr(Remote, "glance", glance)
    with recording_site(live, keys, *(Sensor(name=name, low=10) for name in NEIGHBOURS)) as address:
        report(live, [0], **dict.fromkeys(NEIGHBOURS, 20))
        page = visit(f"{address}#/gateway=gw", **NARROW)
        expect(page.locator(".node")).to_have_count(6)
        expect(page.locator(".node.critical")).to_have_count(0)
        report(live, [1], hall=2)
        expect(page.locator(".node.critical text")).to_have_text(["hall"])
        expect(page.locator(".detail")).to_contain_text("One sensor is in trouble, and no neighbour is.")
        report(live, [2], attic=2, bedroom=2)
        expect(page.locator(".detail")).to_contain_text("2 sensors in trouble are neighbours")
        assert page.locator(".links.shared").get_attribute("d").count("M") == 1
        boxes = page.locator(".node text").evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
        for a, b in combinations(boxes, 2):
            assert a["right"] < b["left"] or b["right"] < a["left"] or abs(a["top"] - b["top"]) > 11
        assert not overflows(page)
        page.locator(".node", has_text="kitchen").locator(".dot").click()
        expect(page.locator(".title h2")).to_have_text("kitchen")


def test_of_a_large_site_it_draws_what_is_around_the_chosen_sensor():
    blank = {"kind": "measurement", "unit": "", "period": 1, "categories": (), "low": 0, "high": 0, "teachable": False}
    chain = [Shown(name=f"s{number}", neighbours=[f"s{number + 1}"], **blank) for number in range(999)]
    drawn = graph_view.graph_around(SiteLayout(bundle="", step=1, sensors=chain), ["s500"])
    assert {f"s{number}" for number in range(430, 570)} <= {name for name, _, _ in drawn["places"]}
    assert (len(drawn["places"]), drawn["left_out"]) == (150, 850)
