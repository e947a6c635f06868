"""What is past a limit is refused before it is held: each process here has too little memory to hold it."""

import io
import resource
import socket
import struct
import subprocess
import sys
import zipfile

import psutil
import pytest
from paho.mqtt.enums import CallbackAPIVersion

from edge_runtime.data.sensors import Sensor
from edge_runtime.mqtt.buffered import BufferedClient
from edge_runtime.payloads.errors import MAX_SPARKPLUG_BYTES
from tests.support.live import needs_mosquitto, wait_for
from tests.support.sites import recording_bundle, saved
from tests.support.wire import sensor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
MIB = 2**20
ROOM = 128 * MIB
DDATA = "spBv1.0/P/DDATA/Edge/Pump"
CAPPED_AGENT = f"""
import resource, psutil
import edge_runtime.agent.agent
from edge_runtime.agent.cli import main
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + {ROOM},) * 2)
main()
"""


def refusal(live, *words, **options):
    place = "--broker", live.new_broker(start=False).url, "--state", live.folder / "gw"
    command = [sys.executable, "-c", CAPPED_AGENT, "run", *place, *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, **options)
    assert done.returncode == 2, done.stderr
    return done.stderr


def huge(path):
    with path.open("wb") as file:
        file.truncate(8 * ROOM)


def bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open("x", "w") as member:
        for _ in range(160):
            member.write(bytes(MIB))


def million_files(path):
    with zipfile.ZipFile(one := io.BytesIO(), "w") as archive:
        archive.writestr("x", b"")
    member, listed, end = (whole := one.getvalue())[:31], whole[31:-22] * 10**6, whole[-22:]
    path.write_bytes(member + listed + end[:12] + struct.pack("<I", len(listed)) + end[16:])


@pytest.mark.parametrize(
    ("write", "reason"), [(huge, "may be 64 MiB"), (bomb, "may unpack to"), (million_files, "may unpack to")]
)
def test_a_bundle(live, write, reason):
    write(path := live.folder / "site.kith")
    assert reason in refusal(live, path)


def test_a_config_file_even_through_a_pipe(live):
    huge(path := live.folder / "gateway.toml")
    assert "may be 8 MiB" in refusal(live, "--config", path)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as feeder:
        assert "may be 8 MiB" in refusal(live, "--config", "/dev/stdin", stdin=feeder.stdout)


@needs_mosquitto
def test_payloads_and_commands(live):
    bundle = recording_bundle(Sensor(name="t"), sensor("flow", DDATA, field="Flow"))
    process = psutil.Process(live.agent(saved(bundle, live.folder / "site.kith")).process.pid)
    process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + ROOM // 2,) * 2)
    live.listener.publish("kith/gw/command/ack", b'{"alert": [' + b"[]," * (2 * MIB) + b"[]]}")
    assert "oversized" in live.listener.wait("kith/gw/reply/ack")["error"]
    for topic, payload, reason in (
        ("sensors/t", b"9" * (ROOM * 3 // 4), "the limit is 1 MiB"),
        (DDATA, b"\x12\x00" * (3 * MIB), "more than 200,000 metrics"),
    ):
        live.listener.publish(topic, payload)
        status = live.listener.wait("kith/gw/status", lambda now, topic=topic: topic in now["last_bad_payload"])
        assert reason in status["last_bad_payload"] and not status["counters"]["errors"]


def test_a_packet_that_is_cut_short_is_still_too_large_to_be_read():
    client, sizes = BufferedClient(CallbackAPIVersion.VERSION2), []
    client.on_message = lambda _client, _data, message: sizes.append(len(message.payload))
    body = (struct.pack(">H", len(DDATA)) + DDATA.encode()).ljust(10 * MIB + 1, b"\0")
    header = b"\x30\x81\x80\x80\x05"  # PUBLISH, and that length
    with socket.create_server(("127.0.0.1", 0)) as server:
        client.connect(*server.getsockname())
        with server.accept()[0] as broker:
            for block in (header, *(body[start : start + 8192] for start in range(0, len(body), 8192))):
                broker.sendall(block)
                client.read_block()
            wait_for(lambda: client.read_block() or sizes, "the message")
        client.buffered.close()
    assert MAX_SPARKPLUG_BYTES < sizes[0] < 9 * MIB
