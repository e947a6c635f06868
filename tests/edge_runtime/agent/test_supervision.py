"""What systemd and Prometheus see of the agent."""

import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from edge_runtime.agent.services.watchdog import WARMING_AT_MOST, Watchdog
from edge_runtime.data.sensors import Sensor
from tests.support.live import wait_for
from tests.support.sites import recording_bundle, saved


@pytest.fixture
def systemd():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0kith-test-{os.getpid()}")
        manager.settimeout(90)
        yield manager


def test_the_loop_feeds_the_watchdog_with_no_broker_and_a_hang_leaves_a_trace(live, systemd):
    live.new_broker(start=False)
    agent = live.agent(wait=False, env=os.environ | {"NOTIFY_SOCKET": f"@kith-test-{os.getpid()}"}, cwd=live.folder)
    assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1\nWATCHDOG=1", b"WATCHDOG=1"]
    agent.stop(signal.SIGABRT)
    assert "most recent call first" in agent.log


def test_warming_in_the_loop_is_given_longer_and_warming_beside_it_is_not(systemd):
    watchdog = Watchdog(f"@kith-test-{os.getpid()}", 120_000_000)
    watchdog.prepare(None, 0)
    watchdog.tick()
    (beside := threading.Thread(target=watchdog.prepare, args=(None, 0))).start()
    beside.join()
    watchdog.prepare(None, 0)
    watchdog.tick()
    watchdog.close()
    systemd.setblocking(False)
    said = []
    with suppress(BlockingIOError):
        while True:
            said.append(systemd.recv(99).decode().split())
    assert said == [
        ["READY=1", "WATCHDOG=1"],
        [f"WATCHDOG_USEC={WARMING_AT_MOST}"],
        ["WATCHDOG_USEC=120000000", "WATCHDOG=1"],
        ["STOPPING=1"],
    ]


def test_the_metrics_file_has_the_statuss_counters_and_others_can_read_it(live):
    path, bundle = live.folder / "kithwatch.prom", saved(recording_bundle(Sensor(name="a")), live.folder / "site.kith")
    live.agent(bundle, "--set", f"metrics_file={path}", umask=0o077)
    live.listener.send("a", "no number")
    wait_for(lambda: path.exists() and 'kithwatch_bad_payloads_total{gateway="gw"} 1\n' in path.read_text())
    text, status = path.read_text(), live.listener.heard("kith/gw/status")[-1]
    assert all(f"# TYPE kithwatch_{name}_total counter\n" in text for name in status["counters"])
    assert 'kithwatch_connected{gateway="gw"} 1\n' in text and status["bundle"] in text
    assert path.stat().st_mode & 0o777 == 0o644
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_a_metrics_file_that_cannot_be_written_is_a_problem_and_no_more(live):
    live.agent("--set", f"metrics_file={live.folder / 'absent/kithwatch.prom'}")
    live.listener.wait("kith/gw/status", lambda status: any("metrics_file" in each for each in status["problems"]))
