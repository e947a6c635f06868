"""`kith evaluate` on a bundle with no model, whose alerts are known beforehand."""

import json
import re

import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import DAY, HOUR, MINUTE, iso
from tests.support.browser import expect
from tests.support.commands import kith
from tests.support.sites import recording_bundle, saved
from training.core.holes import holes_in
from training.demo.home import FIRST_MONDAY

NAMES = "abcd"


@pytest.fixture
def evaluated(tmp_path):
    """Takes the hours that have rows, and a function from a sensor and an hour to its reading, or to None."""

    def run(hours, reading, *options, incidents=(), trained_hours=0):
        sensors = [Sensor(name=name, period=3600, max_age=7200, high=30) for name in NAMES]
        trained_on = FIRST_MONDAY - DAY, FIRST_MONDAY + trained_hours * HOUR - 1
        bundle = saved(recording_bundle(*sensors, step=3600, trained_on=trained_on), tmp_path / "site.kith")
        rows = [(hour, name, reading(name, hour)) for hour in hours for name in NAMES]
        lines = [f"{at(hour)},{name},{value}" for hour, name, value in rows if value is not None]
        (tmp_path / "h.csv").write_text("\n".join(["time,sensor,value", *lines]))
        if incidents:
            lines = [f"{at(hour)},{at(hour + 3)},{name}" for hour, name in incidents]
            (tmp_path / "incidents.csv").write_text("\n".join(["start,end,sensor", *lines]))
            options += "--incidents", tmp_path / "incidents.csv"
        return json.loads(kith("evaluate", bundle, tmp_path / "h.csv", "--json", *options).stdout)

    return run


def at(hour):
    return iso(FIRST_MONDAY + hour * HOUR)


@pytest.mark.parametrize("names", ["abc", ["", "", ""]])
def test_an_unrelated_dead_sensor_catches_no_incident(evaluated, names):
    incidents = list(zip((20, 100, 270), names, strict=True))
    verdict = evaluated(range(300), lambda name, hour: None if name == "d" and hour > 5 else 20, incidents=incidents)
    assert [alert["sensors"] for alert in verdict["alerts"]] == [["d"]]
    assert [incident["lead_s"] for incident in verdict["known_incidents"]] == [None] * 3
    assert verdict["conclusion"]["headline"] == "It missed 3 of 3 incidents"


def test_an_alarm_that_is_always_on_catches_nothing_beyond_chance(evaluated):
    incidents = [(50, "a"), (100, "a"), (200, "a")]
    always = evaluated(range(300), lambda *_: 40, incidents=incidents)
    assert always["incidents"]["this bundle"]["caught"] == 0
    daily = evaluated(range(300), lambda _, hour: 40 if hour % 24 < 12 else 20, incidents=incidents)
    timely = evaluated(range(300), lambda _, hour: 40 if hour in (51, 101, 201) else 20, incidents=incidents)
    assert "by chance" in " ".join(daily["conclusion"]["reasons"])
    assert "by chance" not in " ".join(timely["conclusion"]["reasons"])
    assert [incident["lead_s"] for incident in timely["known_incidents"]] == [-3600] * 3


def test_the_bundle_that_catches_more_is_the_one_to_deploy_though_it_alerts_more(evaluated, tmp_path, visit):
    peaks = dict(zip(range(40, 360, 40), (25, 28, 28, 40, 40, 40, 40, 40), strict=True))
    keen = [Sensor(name=name, period=3600, max_age=7200, high=26) for name in NAMES]
    against = saved(recording_bundle(*keen, step=3600), tmp_path / "keen.kith")
    options = "--against", against, "--report", tmp_path / "r.html"
    incidents = [(hour, "a") for hour in peaks]
    evaluated(range(360), lambda name, hour: peaks.get(hour, 20) if name == "a" else 20, *options, incidents=incidents)
    page = visit((tmp_path / "r.html").as_uri())
    first = page.locator("main > section").first
    expect(first.locator("#advice")).to_contain_text("Deploy keen.kith, as site.kith is worse")
    expect(first.locator("tbody tr").first.locator("td")).to_have_text(["known incidents caught", "5 of 8", "7 of 8"])
    expect(page.locator("#conclusion.warning")).not_to_contain_text("kith deploy")
    expect(page.locator("#incidents .close-up", has_text="keen.kith: caught")).to_have_count(7)


def test_rates_are_over_the_time_that_has_data_and_facts_cost_no_budget(evaluated, tmp_path, visit):
    hours = [*range(49), *range(30 * 24, 32 * 24 + 1)]
    verdict = evaluated(
        hours, lambda name, hour: 40 if (name, hour) == ("a", 9) else 20, "--report", tmp_path / "r.html"
    )
    assert verdict["summary"]["unexplained"] == {"count": 0, "days": 4, "budget": 1}
    assert verdict["alerts_per_week"] == pytest.approx(len(verdict["alerts"]) * 7 / 4)
    page = visit((tmp_path / "r.html").as_uri())
    expect(page.locator("#conclusion.unknown")).to_contain_text("There is no data for 28 days")
    expect(page.locator("#findings .grave li")).to_contain_text(["No sensor reported: for 28 days"])


def test_three_hours_give_no_weekly_verdict_and_an_alert_that_was_already_open_is_listed(evaluated, tmp_path, visit):
    report = tmp_path / "r.html"
    verdict = evaluated(range(28), lambda name, _: 40 if name == "a" else 20, "--report", report, trained_hours=24)
    assert verdict["alerts_per_week"] is None
    assert [(alert["sensors"], alert["already_open"]) for alert in verdict["alerts"]] == [(["a"], True)]
    page = visit(report.as_uri())
    expect(page.locator("#conclusion.unknown h2")).to_have_text("There is too little data to tell")
    expect(page.locator(".close-up")).to_contain_text(re.compile("already open.*a is above 30", re.S))


def test_a_still_night_is_no_hole_unless_the_gateway_was_off():
    time = np.array([0, 8 * HOUR, 8 * HOUR + MINUTE, 16 * HOUR, 3 * DAY])
    readings = Readings.of(time, [0] * 5, [1, 0, np.nan, 1, 0], [0, 0, UNHEARD, 0, 0])
    holes = holes_in(History((Sensor(name="motion", kind="state"),), readings), 60)
    assert holes == [(8 * HOUR, 16 * HOUR), (16 * HOUR, 3 * DAY)]
