"""The commands of each walk-through, taken from its page, against mosquitto, a real agent and a simulated site."""

import re
import shlex
from pathlib import Path

import pytest

from tests.end_to_end.sites import Home, Plant
from tests.support.commands import kith
from tests.support.live import needs_mosquitto
from tests.support.paths import ROOT
from training.config.site import Site

DOCS = ROOT / "docs"
pytestmark = needs_mosquitto


@pytest.fixture(autouse=True)
def workstation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KITH_PASSPHRASE", "a passphrase for a test")


def run(words):
    """To save time it listens for less than a minute, and trains one task with no report."""
    has_history = any(".csv" in word for word in words) or Path("history.csv").exists()
    quicker = {"init": ["--seconds", 5], "train": ["--no-report", *["--task", "anomaly"] * has_history]}
    return kith(*words[1:], *quicker.get(words[1], ())).stdout


def follow(page, site, live):
    """Gives the alert on the site's faulty sensor."""
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    listener, draft = live.listen(), b""
    for line in "".join(blocks).splitlines():
        words = shlex.split(line.replace("$KITH_BROKER", live.broker.url))
        if words[0] == "kith-agent":
            live.agent(*words[2:], gateway=words[words.index("--gateway") + 1])
            continue
        if words[1] == "pull":
            listener.wait("kith/+/status", lambda status: status["bundle"])
            site.send_backlog()
        elif words[1] == "alerts":
            listener.wait("kith/+/anomaly", lambda result: result["alarm"] is False)
            site.fault = 8.0
            alert = listener.wait("kith/+/alerts", lambda each: each["seen"].get(site.faulty, 0) > site.too_high)
            assert alert["id"] in run(words)
            assert Path("site.toml").read_bytes() == draft
            return alert
        run(words)
        draft = draft or Path("site.toml").read_bytes()
    raise AssertionError("the page never lists the alerts")


def test_a_zigbee_home(live):
    with Home(live.new_broker().url) as home:
        home.export(Path("history.csv"))
        alert = follow("walk-through-home.md", home, live)
    assert (alert["source"], alert["sensors"][0]) == ("anomaly", home.faulty)
    sensors = Site.load([Path("site.toml")]).sensors
    assert len(sensors) == 7
    assert all(sensor.history_name for sensor in sensors.values())


def test_a_sparkplug_plant(live):
    with Plant(live.new_broker().url) as plant:
        alert = follow("walk-through-plant.md", plant, live)
    assert (alert["source"], alert["sensors"][0]) == ("anomaly", plant.faulty)
    assert plant.births == 3, "its own, one for `kith init` and one for the gateway, but none for the second bundle"
