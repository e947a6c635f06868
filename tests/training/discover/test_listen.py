import tomllib

from tests.edge_runtime.mqtt.links import publish
from tests.support.commands import kith
from tests.support.live import needs_mosquitto


@needs_mosquitto
def test_init_drafts_more_retained_sensors_than_mosquitto_queues(live, tmp_path):
    url = live.new_broker("max_queued_messages 1000").url
    publish(url, *((f"sensors/room{number}/temperature", "20.5") for number in range(1500)), retain=True)
    kith("init", "--broker", url, "--seconds", 0.1, "-o", tmp_path / "site.toml")
    assert len(tomllib.loads((tmp_path / "site.toml").read_text())["sensors"]) == 1500
