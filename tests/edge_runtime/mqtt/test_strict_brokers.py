import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.subscriptions import widened
from tests.edge_runtime.mqtt.links import ScriptedBroker, Served

DEVICES = [f"zigbee2mqtt/room{number}{leaf}" for number in range(60) for leaf in ("", "/availability")]
OTHERS = ["tele/pump/SENSOR", "homeassistant/status", "kith/gw/command/+"]


class AwsIotCore(ScriptedBroker):
    """8 filters in a SUBSCRIBE, and 50 on a connection."""

    forbidden = ()

    def on_subscribe(self, filters):
        if len(filters) > 8:
            self.hang_up()
        for name in filters:
            if len(self.filters) < 50 and name not in self.forbidden:
                self.filters.add(name)
        return [0 if name in self.filters else 0x97 if self.is_mqtt5 else 0x80 for name in filters]


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_every_sensor_is_heard_within_the_filter_limits_of_aws(protocol):
    with AwsIotCore() as broker:
        link = Served(broker.url, DEVICES + OTHERS, protocol=protocol).settle().link
        assert (link.problems, link.connections) == ([], 1)
        assert broker.filters == {"zigbee2mqtt/#", *OTHERS}


def test_where_the_wildcard_is_forbidden_the_sensors_that_fit_are_kept_and_the_rest_named():
    with AwsIotCore() as broker:
        broker.forbidden = ["zigbee2mqtt/#"]
        link = Served(broker.url, DEVICES).settle().link
        assert len(broker.filters & set(DEVICES)) == 50
        assert "refused the subscription to zigbee2mqtt/room" in link.problems[0]


def test_a_command_subscribes_within_those_limits_too():
    with AwsIotCore() as broker, Connection(BrokerSettings(url=broker.url)) as connection:
        connection.subscribe(*DEVICES[:9])
        assert len(broker.filters) == 9


@given(st.sets(st.lists(st.sampled_from("abc"), min_size=2, max_size=4).map("/".join)), st.integers(3, 20))
def test_widened_filters_fit_and_match_each_topic_once(topics, limit):
    filters = widened(dict.fromkeys(topics, 1), limit)
    assert len(filters) <= limit
    assert all(sum(topic_matches_sub(name, topic) for name in filters) == 1 for topic in topics)
    assert not any(f"{topic}/#" in filters for topic in topics)


def test_no_more_is_unacknowledged_than_the_brokers_receive_maximum():
    class HiveMq(ScriptedBroker):
        connack_properties = b"\x21\x00\x0a"
        unacknowledged = []  # noqa: RUF012

        def on_publish(self, packet_id):
            self.unacknowledged.append(packet_id)

    with HiveMq() as broker:
        served = Served(broker.url, [], protocol="5").settle()
        sent = [served.link.publish("kith/gw/alerts", b"", 1) for _ in range(15)]
        served.settle()
        assert len(broker.unacknowledged) == 10
        for packet_id in broker.unacknowledged[:]:
            broker.send(0x40, packet_id)
        served.until(lambda: len(broker.unacknowledged) == len(sent))


@pytest.mark.parametrize(
    ("disconnect", "said", "is_twin"),
    [
        (b"\x96", "(Message rate too high)", False),
        (b"\x97\x07\x1f\x00\x04full", "(Quota exceeded: 'full')", False),
        (b"\x8e", "another gateway with the same id", True),
    ],
)
def test_a_brokers_own_reason_for_hanging_up_is_told(disconnect, said, is_twin):
    class Rude(ScriptedBroker):
        def on_subscribe(self, filters):
            self.send(0xE0, disconnect)
            self.hang_up()

    with Rude() as broker:
        served = Served(broker.url, ["t"], protocol="5")
        problem = served.until(lambda: [each for each in served.link.problems if "keeps dropping" in each])[0]
        assert said in problem
        assert served.link.has_twin == is_twin


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_broker_may_refuse_the_kept_births_or_hang_up_on_them(hangs_up):
    class Unaware(ScriptedBroker):
        def on_subscribe(self, filters):
            if hangs_up and any(name.startswith("$") for name in filters):
                self.hang_up()
            self.filters.update(name for name in filters if not name.startswith("$"))
            return [0 if name in self.filters else 0x80 for name in filters]

    with Unaware() as broker:
        served = Served(broker.url, ["$sparkplug/certificates/#", "a"])
        served.until(lambda: broker.filters == {"a"} and served.link.connections == 1 + hangs_up)
        assert served.settle().link.problems == []


def test_answers_that_the_broker_dropped_hold_nothing_up_for_long(monkeypatch):
    class Overflowing(ScriptedBroker):
        def send(self, first_byte, body=b""):
            if first_byte != 0x90:
                super().send(first_byte, body)

    monkeypatch.setattr("edge_runtime.mqtt.subscriptions._ANSWER_S", 0.01)
    topics = [f"t{number}" for number in range(900)]
    with Overflowing() as broker:
        Served(broker.url, topics).until(lambda: len(broker.filters) == len(topics))
