import pytest

from tests.support.commands import kith
from tests.support.live import needs_mosquitto
from tests.support.paths import SAMPLES
from tests.support.wire import encoded, expose, sparkplug, zigbee_device
from training.config.site import Site
from training.core.loading import load_job


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["sensor.study_temperature", "sensor.study_linkquality", "sensor.kithwatch_gw_score", "sensor.attic_lux"]
    rows = [f"{name},{20 + minute % 3},2026-03-10T11:{minute:02}:00Z" for name in names for minute in range(30)]
    (tmp_path / "history.csv").write_text("\n".join(["entity_id,state,last_changed", *rows]))
    return tmp_path


def retain(listener, topic, payload):
    listener.publish(topic, encoded(payload), 1, True)
    listener.connection.flush()


def test_files_alone_give_a_config_that_finds_them_from_anywhere(folder):
    (folder / "conf").mkdir()
    kith("init", "history.csv", "-o", "conf/site.toml", "--set", "site.timezone=Europe/Berlin")
    job = load_job(Site.load([folder / "conf/site.toml"]), [], None)
    assert [sensor.name for sensor in job.history.sensors] == ["sensor.attic_lux", "sensor.study_temperature"]
    assert (len(job.history.readings), job.site.timezone) == (60, "Europe/Berlin")


@needs_mosquitto
def test_two_brokers_and_a_history(live, folder):
    main, lora = live.new_broker(), live.new_broker()
    retain(live.listen(), "zigbee2mqtt/bridge/devices", [zigbee_device("study_climate", expose("temperature"))])
    retain(live.listen(url=lora.url), "field/soil", {"moisture": 27.5})
    url = main.url.replace("//", "//me:secret@")
    said = kith("init", "history.csv", "--broker", url, "--also", f"lora={lora.url}", "--seconds", 2).stderr
    text, sensors = (folder / "site.toml").read_text(), Site.load([folder / "site.toml"]).sensors
    assert {name: given.source.broker for name, given in sensors.items() if not given.ignore} == {
        "field/soil/moisture": "lora",
        "study_climate/temperature": "",
    }
    assert sensors["study_climate/temperature"].history_name == "sensor.study_temperature"
    assert text.count("# CHECK: ") == 3
    assert "1 matched to the history" in said
    assert "secret" not in text + said


@needs_mosquitto
def test_a_broker_with_no_sensors_writes_nothing(live, folder):
    assert "Listen longer" in kith("init", "--broker", live.new_broker().url, "--seconds", 0.1, exits=2).stderr
    assert not (folder / "site.toml").exists()


@needs_mosquitto
def test_births_that_the_broker_kept_are_used(live, folder):
    broker = live.new_broker()
    birth = sparkplug({"name": "Flow", "alias": 1, "float_value": 2})
    for group in ("Plant", "Other"):
        retain(live.listen(), f"$sparkplug/certificates/spBv1.0/{group}/DBIRTH/Edge/Pump", birth)
    kith("init", "--broker", broker.url, "--seconds", 0.1, "--topic", "spBv1.0/Plant/#")
    assert Site.load([folder / "site.toml"]).sensors["Pump/Flow"].source.topic == "spBv1.0/Plant/DDATA/Edge/Pump"


def test_edits_are_not_overwritten(folder):
    (folder / "site.toml").write_text("mine")
    assert "--force" in kith("init", "history.csv", exits=2).stderr
    assert "[sensors." in kith("init", "history.csv", "-o", "-").stdout
    assert (folder / "site.toml").read_text() == "mine"
    kith("init", "history.csv", "--force")
    assert Site.load([folder / "site.toml"]).sensors


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "name a history file"),
        (["history.csv", "--topic", "a/#/b"], "--topic a/#/b"),
        (["history.csv", "--also", "lora"], "NAME=URL"),
        (["history.csv", "--set", "alerts.false_alarms_per_week=2"], "--set alerts"),
    ],
)
def test_a_mistake_is_named(words, said):
    assert said in kith("init", *words, exits=2).stderr


def test_a_capture_gives_its_sensors_their_topics(folder):
    kith("init", SAMPLES / "history/mosquitto_sub_unix_retain_topic_hex.tsv")
    door = Site.load([folder / "site.toml"]).sensors["Back door/contact"]
    assert (door.source.topic, door.source.invert) == ("zigbee2mqtt/Back door", True)
