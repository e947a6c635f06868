import pytest

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from tests.edge_runtime.mqtt.links import Served, publish
from tests.support.certificates import listener, needs_tls

pytestmark = needs_tls


@pytest.mark.parametrize("scheme", ["mqtts", "ws", "wss"])
def test_many_small_messages_and_large_ones_pass_both_ways(live, certificates, tmp_path, scheme):
    url, files = listener(live, certificates, scheme)
    served = Served(url, ["t"], tmp_path, **files).settle()
    messages = [("t", str(number)) for number in range(2000)] + [("t", "x" * 20_000)]
    publish(url, *messages, qos=0, **files)
    served.until(lambda: len(served.heard) == len(messages))
    assert served.heard == messages
    served.link.publish("large", "y" * 200_000, 0, retain=True)
    served.settle().link.close()
    with Connection(BrokerSettings(url=live.broker.url)) as connection:
        assert connection.retained("large")[0].payload == b"y" * 200_000


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_another_ca_or_host_name_is_still_refused(live, certificates, host):
    url, files = listener(live, certificates, "mqtts")
    served = Served(url.replace("localhost", host), [], **({} if host == "localhost" else files))
    assert "is not trusted" in served.until(lambda: served.link.problems)[0]


def test_a_port_with_no_websocket_is_named(live):
    with pytest.raises(KithError, match="did not open a WebSocket"):
        publish(live.new_broker().url.replace("mqtt", "ws"))
