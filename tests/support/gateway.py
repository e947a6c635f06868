"""A real agent, with its real databases, on a simulated clock and broker: days, power cuts and outages in no time."""

import json
import os
import sys
import time
from collections import deque
from itertools import count
from types import SimpleNamespace

from paho.mqtt.client import MQTTMessage, topic_matches_sub

from edge_runtime.agent import agent as agent_module
from edge_runtime.agent.agent import Agent
from edge_runtime.agent.config import load_config
from edge_runtime.agent.new_devices.scout import Scout
from edge_runtime.agent.parts import brokers
from edge_runtime.times import SECOND
from edge_runtime.worker import Worker
from tests.support.sites import recording_bundle

START = 1_800_000_000 * SECOND
KEEPALIVE = 30 * SECOND


class SimulatedClock:
    """Stands for the module `time`. `true` is what a right clock would show, and `error` what the gateway's adds."""

    def __init__(self):
        self.true = START
        self.error = 0

    def time_ns(self):
        return 1000 * (self.true + self.error)

    def monotonic_ns(self):
        return 1000 * (self.true - START // 2)

    def time(self):
        return self.time_ns() / 1e9

    def monotonic(self):
        return self.monotonic_ns() / 1e9


class SimulatedBroker:
    """Keeps retained messages, and one session that queues what is published at QoS 1."""

    def __init__(self):
        self.retained = {}
        self.session = None
        """The queue, or None with no session."""
        self.reachable = True
        self.link = None
        self.log = []
        """(topic, payload) of all that the gateway published."""

    def publish(self, topic, payload, qos=1, retain=False):
        if retain:
            self.retained[topic] = payload
        if self.link and self.link.connected and self.reachable:
            self.link.incoming.append((topic, payload, False))
        elif qos and self.session is not None and not topic.startswith("kith/"):
            self.session.append((topic, payload, False))


class SimulatedLink:
    """What the agent uses of `Link`, in the order of events that the tests on mosquitto hold the real one to."""

    def __init__(self, broker, clock, name, settings):
        self.name, self.settings, self.address = name, settings, settings.address
        self.connected = self.resumed = self.has_twin = False
        self.connections = self.shed = self.seconds_behind = 0
        self.heard_at = None
        self.incoming = deque()
        self._broker, self._clock, self._filters = broker, clock, {}
        broker.link = self

    @property
    def problems(self):
        return [] if self.connected else [f"lost the broker {self.address}"]

    def subscribe_to(self, filters):
        new, self._filters = filters.keys() - self._filters.keys(), filters
        if self.connected:
            self._send_retained(new)

    def ask_retained(self, topic):
        if self.connected:
            self._send_retained([name for name in self._filters if topic_matches_sub(name, topic)])

    def ping(self):
        if self._broker.reachable:
            self.heard_at = self._clock.monotonic()

    def publish(self, topic, payload, qos=0, retain=False):
        if not self.connected:
            return None
        arrives = self._broker.reachable
        if arrives:
            payload = payload.encode() if isinstance(payload, str) else payload
            self._broker.log.append((topic, payload))
            if retain:
                self._broker.retained[topic] = payload
        return SimpleNamespace(is_published=lambda: arrives)

    def tend(self):
        if self._broker.reachable and not self.connected:
            self._connect()
        elif self.connected and self._clock.monotonic() - self.heard_at >= KEEPALIVE / SECOND:
            self.ping() if self._broker.reachable else self.drop()

    def drop(self):
        if self.connected:
            self.connected = False
            self.on_lost()

    def close(self):
        self.connected = False

    def read_block(self):
        while self.incoming:
            topic, payload, retained = self.incoming.popleft()
            self.heard_at = self._clock.monotonic()
            if any(topic_matches_sub(name, topic) for name in self._filters):
                message = MQTTMessage(topic=topic.encode())
                message.payload, message.retain = payload, retained
                self.on_message(None, None, message)

    def _connect(self):
        self.resumed = self._broker.session is not None
        self.incoming = deque(self._broker.session or ())
        self._broker.session = []
        self.read_block()
        self.connected, self.heard_at = True, self._clock.monotonic()
        self.connections += 1
        self.on_connect()
        self._send_retained(self._filters)

    def _send_retained(self, filters):
        for topic, payload in self._broker.retained.items() if self._broker.reachable else ():
            if payload and any(topic_matches_sub(name, topic) for name in filters):
                self.incoming.append((topic, payload, True))


class SimulatedGateway:
    """Spans are in microseconds. Workers' jobs run in turn on the caller's thread, so a kill can come before them."""

    def __init__(self, folder, patch):
        self.folder, self.clock, self.agent, self.bundle = folder, SimulatedClock(), None, None
        self.brokers = {"": SimulatedBroker()}
        self.broker = self.brokers[""]
        self._jobs, self._requests, self._overrides = deque(), count(), ()
        for name, module in list(sys.modules.items()):
            if name.startswith("edge_runtime.agent") and getattr(module, "time", None) is time:
                patch.setattr(module, "time", self.clock)
        patch.setattr(brokers, "Link", self._link)
        patch.setattr(Scout, "start", lambda *_: None)  # it would dial a real broker
        patch.setattr(agent_module, "wait_for_traffic", self._readable)
        patch.setattr(Worker, "run", lambda *job: self._jobs.append(job))
        patch.setattr(Worker, "wait", lambda _: self._work())

    @property
    def parts(self):
        return self.agent.parts

    @property
    def engine(self):
        return self.parts.running.engine

    @property
    def now(self):
        """On the gateway's clock."""
        return self.clock.true + self.clock.error

    def start(self, *sensors, overrides=None, step=60, bundle=None):
        """Stops it cleanly if it runs. With no sensors and no bundle, it has the last one again."""
        self.stop()
        self.bundle = bundle or (recording_bundle(*sensors, step=step) if sensors else self.bundle)
        self._overrides = self._overrides if overrides is None else overrides
        self.agent = Agent(load_config(None, self._overrides, gateway="gw", state=self.folder), self.bundle)
        for database in (self.parts.store.db, self.parts.recording._db):
            database.execute("PRAGMA synchronous=OFF")  # a simulated kill cuts no power
        self.clock.true += 1000
        self.turn()

    def stop(self):
        if self.agent:
            self.agent._close()
            self._forget()

    def kill(self):
        if self.agent:
            for link in self.parts.brokers.links.values():
                link.close()
            shelves = [each._shelf for each in self.parts.services.listed if hasattr(each, "_shelf")]
            for database in (self.parts.recording, self.parts.store, *shelves):
                database.close()
            self._forget()

    def deploy(self, *sensors, step=60):
        self.bundle, outcomes = recording_bundle(*sensors, step=step), []
        self.parts.switcher.switch(self.bundle, lambda: outcomes.append("done"), outcomes.append)
        self.turn()
        assert outcomes == ["done"]

    def cut(self, broker="", silently=False):
        self.brokers[broker].reachable = False
        if self.agent and not silently:
            self.parts.brokers.links[broker].heard_at = self.clock.monotonic()
            self.parts.brokers.links[broker].drop()

    def mend(self, broker="", keep_session=True):
        """A connection that was cut does not come back, noticed or not."""
        if self.agent and not self.brokers[broker].reachable:
            self.parts.brokers.links[broker].drop()
        self.brokers[broker].reachable = True
        if not keep_session:
            self.brokers[broker].session = None
        self.clock.true += 1000
        self.turn()

    def step_clock(self, span):
        self.clock.error += span
        self.turn()

    def publish(self, topic, payload, retain=False, qos=1, broker=""):
        encoded = payload if isinstance(payload, str) else json.dumps(payload)
        self.clock.true += 1000
        self.brokers[broker].publish(topic, encoded.encode(), qos, retain)
        if self.agent:
            self.agent._serve(0)

    def send(self, sensor, value, **how):
        self.publish(f"sensors/{sensor}", value, **how)

    def command(self, kind, **arguments):
        """Unsigned. Gives the reply."""
        self.publish(f"kith/gw/command/{kind}", arguments | {"request": str(next(self._requests))})
        return self.published(f"kith/gw/reply/{kind}")[-1]

    def wait(self, span, every=4 * SECOND):
        """`every` is the time between turns. More than 5 s would be a stall, so then the loop is told otherwise."""
        end = self.clock.true + span
        while self.clock.true < end:
            self.clock.true = min(end, self.clock.true + every) if self.agent else end
            if self.agent and every > 4 * SECOND:
                self.parts.clock.update()
            self.turn()

    def turn(self):
        if self.agent:
            self.agent._tick()
            self._work()
            self.agent._serve(0)

    def published(self, topic):
        return [json.loads(payload) for each, payload in self.broker.log if each == topic and payload]

    def retained_alerts(self):
        kept = self.broker.retained.items()
        return [json.loads(payload) for topic, payload in kept if topic.startswith("kith/gw/alerts/") and payload]

    @property
    def status(self):
        return self.published("kith/gw/status")[-1]

    def news(self, source=None):
        """(key, state) of each announcement, less the repeats that delivery at least once allows."""
        told = {(each["id"], each["state"], each["time"]): each for each in self.published("kith/gw/alerts")}
        return [(each["key"], each["state"]) for each in told.values() if source in (None, each["source"])]

    def _link(self, name, settings, *_):
        return SimulatedLink(self.brokers.setdefault(name, SimulatedBroker()), self.clock, name, settings)

    def _readable(self, links, mailbox, _):
        return [link for link in links if link.incoming] + [mailbox] * bool(mailbox._calls)

    def _work(self):
        while self._jobs:
            worker, *job = self._jobs.popleft()
            worker._run_one(*job)

    def _forget(self):
        self.failures = self.parts.failures.count
        for end in (self.parts.mailbox._read, self.parts.mailbox._write):
            os.close(end)
        self._jobs.clear()
        self.agent = None
