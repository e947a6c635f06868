"""A private broker, agents on it, and a client that hears everything."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.payloads.decoder import default_topic
from edge_runtime.times import iso
from training.demo import embedded_broker

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")
KITH_AGENT = [sys.executable, "-m", "edge_runtime.agent.cli"]


def wait_for(found, what="the condition", seconds=90):
    """The first true value of `found()`."""
    deadline = time.monotonic() + seconds
    while not (value := found()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return value


class Broker:
    """mosquitto where it is installed, else the embedded broker. `settings` are lines of mosquitto.conf."""

    def __init__(self, folder: Path, *settings: str):
        self.port = embedded_broker.free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / f"mosquitto-{self.port}.conf"
        lines = [f"listener {self.port} 127.0.0.1", "max_queued_messages 0", "set_tcp_nodelay true", "log_dest none"]
        if not any(line.startswith("max_queued_messages") for line in settings):
            lines.append("max_inflight_messages 0")  # mosquitto 2.0.11 may reorder a burst that it has to queue
        lines += ["user root"] * (os.geteuid() == 0)  # it would drop to a user who cannot read the test's files
        lines += ["allow_anonymous true"] * (not any(line.startswith("allow_anonymous") for line in settings))
        self._config.write_text("\n".join([*lines, *settings, ""]))
        self._process = None

    def start(self):
        command = [MOSQUITTO, "-c", self._config] if MOSQUITTO else embedded_broker.command(self.port)
        self._process = subprocess.Popen(command)
        wait_for(lambda: embedded_broker.is_listening(self.port), "the broker")
        return self

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def flooding(broker, topic):
    """Gives a call that sends many ready-made on and off packets, far faster than paho can, and says how many."""
    name, sender = topic.encode(), mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    packets = b"".join(bytes([0x30, 3 + len(name), 0, len(name)]) + name + value for value in (b"0", b"1") * 5000)
    sender.connect("127.0.0.1", broker.port, keepalive=0)
    with sender.socket() as socket:
        socket.setblocking(True)
        yield lambda: socket.sendall(packets) or 10_000


class Listener:
    """Hears everything under `kith/`, and publishes as the sensors."""

    def __init__(self, settings: BrokerSettings):
        self.messages = []
        self.connection = Connection(settings, self.messages.append).__enter__()
        self.connection.subscribe("kith/#")
        self.publish = self.connection.publish

    def heard(self, topic):
        """The payloads so far on a topic or filter, decoded where they are JSON objects."""
        payloads = [message.payload for message in self.messages[:] if mqtt.topic_matches_sub(topic, message.topic)]
        return [json.loads(each) if each.startswith(b"{") else each.decode(errors="replace") for each in payloads]

    def wait(self, topic, test=lambda payload: True, seconds=90):
        """The first payload on the topic that passes the test."""
        return wait_for(lambda: [each for each in self.heard(topic) if test(each)], topic, seconds)[0]

    def send(self, sensor, value, instant=None):
        payload = json.dumps({"value": value, "time": iso(instant)}) if instant else str(value)
        self.publish(default_topic(sensor), payload)


class AgentProcess:
    def __init__(self, arguments, log: Path, **popen):
        self._log = log
        with log.open("w") as file:
            self.process = subprocess.Popen([*KITH_AGENT, "run", *map(str, arguments)], stderr=file, **popen)

    @property
    def log(self):
        return self._log.read_text()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        return self.stop(signal.SIGKILL)


class Live:
    """What the `live` fixture gives. Whatever it starts ends with the test."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.agents, self._brokers, self._listeners = [], [], []
        self.broker = self.listener = None

    def new_broker(self, *settings, start=True):
        """The first one made is the one that agents and listeners use."""
        broker = Broker(self.folder, *settings)
        self._brokers.append(broker)
        self.broker = self.broker or broker
        return broker.start() if start else broker

    def listen(self, **settings):
        """The first one made is `self.listener`."""
        settings.setdefault("url", (self.broker or self.new_broker()).url)
        self._listeners.append(listener := Listener(BrokerSettings(**settings)))
        self.listener = self.listener or listener
        return listener

    def agent(self, *arguments, gateway="gw", wait=True, **popen):
        """Starts `kith-agent run` with the state folder `<folder>/<gateway>`, and waits until it is online."""
        url = (self.broker or self.new_broker()).url
        listener = self.listener or (self.listen() if wait else None)
        availability = f"kith/{gateway}/availability"
        before = listener.heard(availability).count("online") if wait else 0
        common = ["--broker", url, "--gateway", gateway, "--state", self.folder / gateway]
        agent = AgentProcess([*common, *arguments], self.folder / f"agent{len(self.agents)}.log", **popen)
        self.agents.append(agent)

        def online():
            assert agent.process.poll() is None, agent.log
            return listener.heard(availability).count("online") > before

        if wait:
            wait_for(online, "the agent")
        return agent

    def close(self):
        for agent in self.agents:
            agent.kill()
            print(agent.log)  # pytest shows it when the test failed
        for listener in self._listeners:
            listener.connection.close()
        for broker in self._brokers:
            broker.stop()
