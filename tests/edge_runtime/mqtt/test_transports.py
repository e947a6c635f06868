import shutil
import subprocess

import pytest

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from tests.edge_runtime.mqtt.links import Served, publish
from tests.support.live import needs_mosquitto
from training.demo.embedded_broker import free_port

pytestmark = [needs_mosquitto, pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")]


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Made as mosquitto-tls(7) says: the CA has no keyUsage, and the others have no extension at all."""
    folder = tmp_path_factory.mktemp("tls")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    commands = [f"req -new -x509 -extensions v3_ca {key} -subj /CN=ca -keyout ca.key -out ca.crt"]
    for name in ("localhost", "client"):
        commands.append(f"req -new {key} -subj /CN={name} -keyout {name}.key -out {name}.csr")
        commands.append(f"x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out {name}.crt")
    for command in commands:
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


def listener(live, certificates, scheme):
    """The URL of a second listener on a new broker, and the settings that it needs."""
    port = free_port()
    lines = [f"listener {port} 127.0.0.1", "socket_domain ipv4"]
    files = {}
    if scheme.startswith("ws"):
        lines.append("protocol websockets")
    if scheme in ("mqtts", "wss"):
        server = {"cafile": "ca.crt", "certfile": "localhost.crt", "keyfile": "localhost.key"}
        lines += [*(f"{key} {certificates / name}" for key, name in server.items()), "require_certificate true"]
        client = {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
        files = {key: certificates / name for key, name in client.items()}
    live.new_broker(*lines)
    return f"{scheme}://localhost:{port}", files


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
