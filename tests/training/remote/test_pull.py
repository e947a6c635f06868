"""`kith pull`, from a real agent, through a broker that caps packets at 128 KB."""

import base64
import zlib
from contextlib import closing

import numpy as np
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.teaching.examples import Example
from edge_runtime.times import HOUR, SECOND, iso
from tests.support.releases import Site
from tests.support.sites import recording_bundle
from training.config.site import Site as Settings
from training.history.label_files import read_intervals, read_labels
from training.history.read import read_history
from training.remote.gateways import Gateways, NoAnswer
from training.remote.pull import with_contexts

START = 1_700_000_000 * SECOND
SENSORS = Sensor(name="bedroom/secret"), Sensor(name="door", kind="state")


@pytest.fixture
def site(live, keys):
    return Site(live, keys, "max_packet_size 128000")


def record(site, *pieces):
    (site.live.folder / "gw").mkdir()
    with closing(Recording(site.live.folder / "gw", RecordingSettings())) as recording:
        for sensors, readings in pieces:
            recording.append(sensors, readings)


def rows(history):
    readings, sensors = history.readings, history.sensors
    return [
        (time, sensors[index].name, sensors[index].categories[int(value)] if sensors[index].categories else value)
        for time, index, value in zip(readings.time.tolist(), readings.sensor, readings.value.tolist(), strict=True)
    ]


def test_a_long_recording_comes_sealed_and_whole_and_an_interrupted_pull_resumes(site, tmp_path, monkeypatch):
    count, output = 250_000, tmp_path / "pulled.csv.gz"
    values = np.random.default_rng(0).integers(0, 1000, count) / 4
    readings = Readings.of(START + SECOND * np.arange(count), np.zeros(count), values)
    record(site, *((SENSORS, readings[start : start + 50_000]) for start in range(0, count, 50_000)))
    site.start(recording_bundle(*SENSORS), "--set", "clock=data")
    exchange, asked = Gateways._exchange, []

    def until_the_second_page(self, gateway, kind, arguments, seconds):
        if kind == "pull":
            asked.append(arguments.after)
            if 2 <= len(asked) <= 4:
                raise NoAnswer("the gateway is offline")
        return exchange(self, gateway, kind, arguments, seconds)

    monkeypatch.setattr(Gateways, "_exchange", until_the_second_page)
    assert "run this again to resume" in site.kith("pull", "-o", output, exits=2).stderr
    assert not output.exists()
    assert "resuming" in site.kith("pull", "-o", output).stderr
    assert asked == [0, 2, 2, 2, 2, 4]
    pulled = read_history([output], Settings.load()).history.readings
    assert np.array_equal(pulled.time, readings.time) and np.array_equal(pulled.value, values)
    assert not list(tmp_path.glob(".*.pull"))

    replies = site.live.listener.heard("kith/gw/reply/pull")
    assert len(replies) > 3 and all(reply["sealed"] for reply in replies)
    overheard = b"".join(base64.b64decode(reply["data"]) for reply in replies)
    assert b"secret" not in overheard
    with pytest.raises(zlib.error):
        zlib.decompress(overheard)


def test_a_range_spans_bundles_and_starts_with_the_values_held(site, tmp_path):
    old = (Sensor(name="mode", kind="category", categories=("eco", "=boost")), *SENSORS)
    new = (SENSORS[1], Sensor(name="mode", kind="category", categories=("away", "eco")))
    hours = [START + number * HOUR for number in range(6)]
    record(site, (old, Readings.of(hours[:3], [2, 0, 1], [1, 1, 20.5])), (new, Readings.of(hours[3:5], [1, 1], [0, 1])))
    site.start(recording_bundle(*new), "--set", "clock=data")
    site.live.listener.send("door", 0, hours[5])  # not yet written to the recording
    site.live.listener.connection.flush()
    with Gateways(BrokerSettings(url=site.url), site.keys) as gateways:
        assert rows(gateways.history("gw"))[-1] == (hours[5], "door", 0)
        assert len(gateways.history("gw", 0, 1).readings) == 0
    site.kith("pull", "--since", iso(hours[1]), "--until", iso(hours[3]), "-o", tmp_path / "part.csv")
    pulled = read_history([tmp_path / "part.csv"], Settings.load()).history
    assert sorted(rows(pulled)) == [
        (hours[1], "door", 1),
        (hours[1], "mode", "=boost"),
        (hours[2], "bedroom/secret", 20.5),
        (hours[3], "mode", "away"),
    ]
    assert (pulled.readings.origin == RETAINED).sum() == 1
    assert "nothing in that range" in site.kith("pull", "--until", "2001-01-01", "-o", tmp_path / "x", exits=2).stderr
    assert "swap" in site.kith("pull", "--since", "1h", "--until", "2h", "-o", tmp_path / "x", exits=2).stderr
    with Gateways(BrokerSettings(url=site.url)) as stranger, pytest.raises(KithError, match="unsigned"):
        stranger.history("gw")


def test_taught_examples_outlive_an_update_and_come_as_labels(site, home, tmp_path):
    bundle = Bundle.read(home.bundle())
    history = home.history(home.later, bundle)
    history = history.between(history.start, history.start + 20 * HOUR)
    record(site, (history.sensors, history.readings))
    site.start(bundle, "--set", "clock=data")
    start, end = history.start + 17 * HOUR, history.start + 19 * HOUR
    sensor = next(sensor.name for sensor in history.sensors if sensor.quantity == "temperature")
    with Gateways(BrokerSettings(url=site.url), site.keys) as gateways:
        gateways.command("gw", "teach", {"label": "party", "start": iso(start), "end": iso(end)})
        gateways.command("gw", "teach", {"label": "loose", "sensor": sensor, "start": iso(start), "end": iso(end)})
    retrained = Bundle(bundle.manifest, bundle.graphs, bundle.arrays | {"padding": np.zeros(1)})
    site.kith("deploy", site.file(retrained))
    assert site.wait(lambda status: status["bundle"] == retrained.digest)["examples"] == {"kept": 2, "unused": 0}
    (overheard, _) = (each for each in site.live.listener.messages if each.topic == "kith/gw/command/teach")
    site.live.listener.publish(overheard.topic, overheard.payload)
    site.live.listener.wait("kith/gw/reply/teach", lambda reply: "replayed" in reply.get("error", ""))
    site.live.listener.send(sensor, 20, history.end + round(2e6 * bundle.manifest.step))
    assert site.live.listener.wait("kith/gw/anomaly")["score"] is not None  # it needed no new warm-up
    site.kith("pull", "-o", tmp_path / "site.csv")
    assert list(read_labels(tmp_path / "site-labels.csv", Settings.load()).spans()) == [(start, end + 1, "party")]
    (taught,) = read_intervals(tmp_path / "site-teach.csv", Settings.load())
    assert (taught.start, taught.end, taught.sensor, taught.label) == (start, end, sensor, "loose")
    site.kith("teach", "--export", tmp_path / "site.examples")
    written = ("site.csv", "site-labels.csv", "site-teach.csv", "site.examples")
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in written} == {0o600}


def test_examples_bring_the_readings_that_the_recording_has_dropped_once_each():
    def history(*times):
        return History(SENSORS, Readings.of(times, [0] * len(times), times))

    examples = [Example("", "activity", "x", 0, times[-1], "", history(*times)) for times in [(3, 4, 7, 8), (1, 2, 3)]]
    assert with_contexts(history(7, 8, 9), examples, 2).readings.time.tolist() == [2, 3, 4, 7, 8, 9]
