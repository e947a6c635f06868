"""A broker that speaks TLS or WebSockets."""

import shutil
import subprocess

import pytest

from tests.support.live import MOSQUITTO
from training.demo.embedded_broker import free_port

needs_tls = pytest.mark.skipif(not (MOSQUITTO and shutil.which("openssl")), reason="needs mosquitto and openssl")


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
