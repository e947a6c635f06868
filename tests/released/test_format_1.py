"""What users stored with the first release opens whole. README.md beside this file says how each file was made."""

import hashlib
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.agent.cli import kith_agent
from edge_runtime.agent.config import load_config
from tests.support.commands import kith
from training.config.site import Site

HALL, FREEZER = "hall/temperature", "freezer/temperature"
HALL_GOES_WRONG = "2026-01-10T20:00:00Z"
TAUGHT = {"5bd38cb08e": "loose_wire", "504142da11": "normal", "8c925f2025": "Baking"}
OPEN_ALERTS = ("fe0a03498701", "4e82ee53c90b", "7e64c65dab45")
ACKNOWLEDGED = OPEN_ALERTS[2]


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("KITH_PASSPHRASE", "format one")
    return unpack(tmp_path / "stored")


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """Gives a task's results by their time: (as the release printed them, as they are printed today)."""
    folder = unpack(tmp_path_factory.mktemp("replayed"))
    printed = (folder / "results.jsonl").read_text(), kith("replay", folder / "site.kith", folder / "later.csv").stdout
    both = [[json.loads(line) for line in text.splitlines()] for text in printed]

    def results_of(task, **fields):
        wanted = {"task": task, **fields}.items()
        return [{each["time"]: each for each in results if wanted <= each.items()} for results in both]

    return results_of


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def assert_examples_are_in_use(*remote):
    lines = kith("teach", "--list", *remote).stdout.splitlines()
    for example, label in TAUGHT.items():
        (line,) = (line for line in lines if example in line)
        assert label in line
        assert "in use" in line


@pytest.mark.parametrize("task", ["fill", "forecast"])
def test_the_bundle_estimates_what_it_did(replayed, task):
    then, now = replayed(task)
    assert then.keys() == now.keys()
    pairs = [(values, now[time]["values"].get(name)) for time in then for name, values in then[time]["values"].items()]
    differences = [np.abs(np.subtract(old, new)).mean() for old, new in pairs if new is not None]
    assert len(differences) > 0.95 * len(pairs)
    assert np.median(differences) < 0.05


def test_the_bundle_recognises_the_activities_that_it_did(replayed):
    then, now = replayed("activity")
    agreed = [time in now and now[time]["label"] == result["label"] for time, result in then.items()]
    assert np.mean(agreed) > 0.9


def test_the_bundle_finds_the_anomaly_that_it_did(replayed):
    for results in replayed("anomaly", alarm=True):
        first = results[min(results)]
        assert HALL_GOES_WRONG <= first["time"] < "2026-01-10T20:30"
        assert HALL in first["sensors"]


def test_the_bundle_names_the_fault_that_it_did(replayed):
    for results in replayed("faults", sensor=HALL, label="bias"):
        assert HALL_GOES_WRONG <= min(results) < "2026-01-10T21:00"


def test_a_gateway_comes_back_with_its_bundle_alerts_examples_and_recording(stored, live):
    (stored / "state").rename(live.folder / "gw")
    live.agent("--trust", stored / "keys/trust.json", "--set", "clock=data")
    remote = "--broker", live.broker.url, "--keys", stored / "keys"

    status = live.listener.wait("kith/gw/status")
    assert status["bundle"] == digest(stored / "site.kith")
    assert sorted(status["tasks"]) == ["activity", "anomaly", "faults", "fill", "forecast"]
    alerts = {alert: live.listener.wait(f"kith/gw/alerts/{alert}") for alert in OPEN_ALERTS}
    assert {alert["state"] for alert in alerts.values()} == {"open"}
    assert alerts[ACKNOWLEDGED]["acknowledged"]
    assert alerts[ACKNOWLEDGED]["sensors"] == [FREEZER]
    assert_examples_are_in_use(*remote)
    kith("pull", *remote, "-o", live.folder / "pulled.csv")
    assert set((stored / "pulled.csv").read_text().splitlines()) <= set(
        (live.folder / "pulled.csv").read_text().splitlines()
    )


def test_a_new_gateway_takes_the_release_file_and_the_exported_examples(stored, live):
    trust = "--trust", stored / "keys/trust.json"
    live.new_broker()
    gateway = "--broker", live.broker.url, "--gateway", "gw", "--state", live.folder / "gw"
    installed = CliRunner().invoke(kith_agent, [*map(str, ("install", stored / "site.release", *gateway, *trust))])
    assert installed.exit_code == 0, installed.output
    live.agent(*trust)
    assert live.listener.wait("kith/gw/status")["bundle"] == digest(stored / "site.kith")

    remote = "--broker", live.broker.url, "--keys", stored / "keys"
    kith("teach", "--import", stored / "taught.examples", *remote)
    assert_examples_are_in_use(*remote)


def test_the_keys_still_sign_a_deploy(stored, live):
    live.agent("--trust", stored / "keys/trust.json")
    kith("deploy", stored / "site.kith", "--broker", live.broker.url, "--keys", stored / "keys")
    assert live.listener.wait("kith/gw/status", lambda status: status["bundle"] == digest(stored / "site.kith"))


def test_the_site_configs_load(stored):
    assert Site.load([stored / "site.toml"]).sensors[FREEZER].high == -12
    for name in ("home.toml", "plant.toml"):
        assert Site.load([stored / name]).sensors


def test_the_gateway_config_loads(stored):
    config = load_config(stored / "gateway.toml", ())
    assert config.gateway == "cellar"
    assert config.sources["hall/motion"].field == "occupancy"
