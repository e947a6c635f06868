import time

import pytest
from click.testing import CliRunner

from edge_runtime.agent.cli import kith_agent
from edge_runtime.data.sensors import Sensor
from tests.edge_runtime.mqtt.links import Served, publish
from tests.support.live import needs_mosquitto
from tests.support.sites import recording_bundle, saved

pytestmark = needs_mosquitto
both_protocols = pytest.mark.parametrize("protocol", ["3.1.1", "5"])


@both_protocols
def test_what_is_published_while_the_gateway_is_away_comes_in_order_before_it_is_connected(live, tmp_path, protocol):
    url = live.new_broker().url
    first = Served(url, ["sensors/#", "door"], tmp_path, protocol=protocol).settle()
    assert not first.link.resumed
    first.link.close()
    missed = [("sensors/t", str(number)) for number in range(300)] + [("door", "open")]
    publish(url, *missed)
    second = Served(url, ["sensors/#", "door"], tmp_path, protocol=protocol).settle()
    assert second.link.resumed
    assert second.queued == missed


def test_a_retained_value_has_the_last_word_over_a_queue_that_overflowed(live, tmp_path):
    url = live.new_broker("max_queued_messages 100").url
    Served(url, ["t"], tmp_path).settle().link.close()
    publish(url, *(("t", str(number)) for number in range(150)), retain=True)
    back = Served(url, ["t"], tmp_path).settle()
    assert back.queued[-1] == ("t", "99")
    assert back.heard[-1] == ("t", "149")


@both_protocols
def test_filters_of_an_earlier_bundle_are_dropped_also_across_a_restart(live, tmp_path, protocol):
    url = live.new_broker().url
    first = Served(url, ["a", "b/#", "c"], tmp_path, protocol=protocol).settle()
    first.link.subscribe_to({"b/#": 1, "c": 1})
    first.settle().link.close()
    Served(url, ["c"], tmp_path, protocol=protocol).settle().link.close()
    publish(url, ("a", "1"), ("b/x", "1"), ("c", "1"))
    assert Served(url, ["c"], tmp_path, protocol=protocol).settle().heard == [("c", "1")]


@both_protocols
def test_a_new_card_takes_the_old_ones_queue_and_then_starts_anew(live, tmp_path, protocol):
    url = live.new_broker().url
    Served(url, ["old", "kept"], tmp_path, protocol=protocol).settle().link.close()
    publish(url, ("kept", "1"))
    (card := tmp_path / "card").mkdir()
    new = Served(url, ["kept"], card, protocol=protocol).settle()
    publish(url, ("old", "2"), ("kept", "2"))
    assert new.settle().heard == [("kept", "1"), ("kept", "2")]
    assert (new.link.connections, new.link.lost_at) == (1, None)


def test_old_commands_are_dropped_even_if_the_broker_queued_them(live, tmp_path):
    url = live.new_broker("queue_qos0_messages true", "max_queued_messages 1000").url
    filters = ["kith/gw/command/+", "t"]
    Served(url, filters, tmp_path).settle().link.close()
    publish(url, *[("t", "1")] * 100, ("kith/gw/command/ack", "old"), qos=0)
    back = Served(url, filters, tmp_path).settle()
    publish(url, ("kith/gw/command/ack", "new"))
    assert back.settle().heard[100:] == [("kith/gw/command/ack", "new")]


def test_a_loss_is_dated_and_the_link_is_back_at_the_next_tending(live, tmp_path):
    broker = live.new_broker()
    served = Served(broker.url, ["t"], tmp_path).settle()
    losses = []
    served.link.on_lost = lambda: losses.append(served.link.lost_at)
    before = time.monotonic()
    broker.stop()
    served.until(lambda: "cannot reach" in str(served.link.problems))
    assert before - 30 < losses[0] <= before
    broker.start()
    assert not served.settle().link.resumed
    assert len(losses) == 1


def test_a_leak_during_a_restart_alerts_and_uninstalling_ends_the_session(live, tmp_path):
    bundle = saved(recording_bundle(Sensor(name="leak", kind="state", high=0.5)), tmp_path / "site.kith")
    agent = live.agent(bundle)
    live.listener.send("leak", "{")
    live.listener.wait("kith/gw/status", lambda status: status["counters"]["bad_payloads"])
    agent.stop()
    publish(live.broker.url, ("sensors/leak", "on"), ("kith/gw/command/snooze", '{"alert": "all", "seconds": 600}'))
    agent = live.agent(bundle)
    assert live.listener.wait("kith/gw/alerts")["sensors"] == ["leak"]
    assert not live.listener.heard("kith/gw/reply/+")
    agent.stop()
    assert CliRunner().invoke(kith_agent, ["uninstall", "--broker", live.broker.url, "--gateway", "gw"]).exit_code == 0
    assert not Served(live.broker.url, [], tmp_path / "gw").settle().link.resumed


@pytest.mark.parametrize("filters", [["s/a", "s/b"], ["s/#"]])
def test_one_retained_message_can_be_asked_for_again_and_the_broker_still_queues(live, tmp_path, filters):
    url = live.new_broker().url
    publish(url, ("s/a", "1"), ("s/b", "1"), retain=True)
    served = Served(url, filters, tmp_path, protocol="5").settle()
    before = served.link.heard_at
    served.link.ping()
    served.until(lambda: served.link.heard_at > before)
    served.link.ask_retained("s/a")
    assert served.settle().heard[2:] == [("s/a", "1")]
    served.link.close()
    publish(url, ("s/a", "2"))
    assert Served(url, filters, tmp_path, protocol="5").settle().queued == [("s/a", "2")]


def test_a_cut_while_the_link_subscribes_again_leaves_every_filter_with_its_queue(live, tmp_path):
    url = live.new_broker().url
    topics = [f"s/{number}" for number in range(100)]
    Served(url, topics, tmp_path).settle().link.close()
    cut = Served(url, topics, tmp_path)
    cut.link.on_connect = cut.link.close
    cut.until(lambda: cut.link.connections)
    publish(url, *((topic, "1") for topic in topics))
    assert len(Served(url, topics, tmp_path).settle().queued) == len(topics)
