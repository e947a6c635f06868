"""By default mosquitto holds 1,000 messages for a client beside 20 in flight, and drops the rest in silence."""

import pytest

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from tests.edge_runtime.mqtt.links import ScriptedBroker, Served, publish
from tests.support.live import needs_mosquitto

pytestmark = needs_mosquitto
TOPICS = [f"sensors/s{number}" for number in range(1500)]
RELEASE = "kith/gw/update/release"


@pytest.fixture
def url(live):
    url = live.new_broker("max_queued_messages 1000").url
    publish(url, *((topic, "1") for topic in [*TOPICS, RELEASE]), retain=True)
    return url


@pytest.mark.parametrize(("filters", "protocol"), [(["sensors/#"], "3.1.1"), (["sensors/#"], "5"), (TOPICS, "3.1.1")])
def test_the_agent_gets_every_one_and_still_has_the_broker_queue_for_it(url, tmp_path, filters, protocol):
    served = Served(url, [*filters, RELEASE], tmp_path, protocol=protocol).settle()
    assert {topic for topic, _ in served.heard} == {*TOPICS, RELEASE}
    served.link.close()
    publish(url, (TOPICS[999], "later"))
    resumed = Served(url, [*filters, RELEASE], tmp_path, protocol=protocol).settle()
    assert (TOPICS[999], "later") in resumed.queued
    assert {topic for topic, payload in resumed.heard if payload == "1"} == {*TOPICS, RELEASE}


def test_a_command_gets_every_one_once(url, caplog):
    with Connection(BrokerSettings(url=url)) as connection:
        assert sorted(message.topic for message in connection.retained("sensors/#", "none/+")) == sorted(TOPICS)
    assert not caplog.text


@pytest.mark.parametrize(("bursts", "heard"), [([1100, 1300, 1600], 1500), ([1100] * 4, 1100)])
def test_a_burst_that_the_broker_cut_short_is_asked_for_again_or_else_told_of(caplog, bursts, heard):
    class BehindASlowNetwork(ScriptedBroker):
        def on_subscribe(self, filters):
            matching = [topic for name in filters for topic in (TOPICS if name == "sensors/#" else [name])]
            for topic in matching[: bursts.pop(0)]:
                self.send(0x31, bytes([0, len(topic)]) + topic.encode() + b"1")
            return [0] * len(filters)

    with BehindASlowNetwork() as broker, Connection(BrokerSettings(url=broker.url)) as connection:
        assert len(connection.retained("sensors/#")) == heard
    assert ("raise max_queued_messages" in caplog.text) == (heard < len(TOPICS))
