"""Bundles to update with, a gateway on a broker, and an updater with no agent around it."""

import hashlib
from dataclasses import replace

import numpy as np

from edge_runtime.commands.messages import message_id
from edge_runtime.data.sensors import Sensor
from edge_runtime.updates.gateway_key import own_gateway_key, public_half
from edge_runtime.updates.messages import CHUNKS, release_topic
from edge_runtime.updates.release import split
from edge_runtime.updates.settings import UpdateSettings
from edge_runtime.updates.slots import Slots
from edge_runtime.updates.trust_store import TrustStore
from edge_runtime.updates.updater import Host, Updater
from export.releases import sign_release, sign_sealed_releases
from tests.support.commands import kith
from tests.support.live import wait_for
from tests.support.sites import recording_bundle, saved

PASSPHRASE = "correct horse"


def version(number, size=0, sensors=(Sensor(name="t"),)):  # noqa: B008
    """A bundle of its own for each number, padded with `size` bytes that do not compress."""
    padding = np.random.default_rng(number).integers(0, 256, size + 8, np.uint8)
    return replace(recording_bundle(*sensors), arrays={"padding": padding})


def chunks_of(content):
    return {hashlib.sha256(chunk).hexdigest(): chunk for chunk in split(content)}


class Bench:
    """One run of an updater on `<folder>/state`, with a clock and a check that the test controls."""

    def __init__(self, folder, named=None, **settings):
        self.now, self.objection, self.state = 0.0, "", folder / "state"
        self.state.mkdir(exist_ok=True)
        self.slots, self.trust = Slots(self.state), TrustStore(folder / "placed.json", self.state)
        self.running, self.switches = self.slots.start(named), 0
        self.key = own_gateway_key(self.state)
        host = Host("gw", lambda: self.running, lambda *_: self.objection, self.switch, lambda: self.now, key=self.key)
        self.updater = Updater(self.slots, self.trust, UpdateSettings(**settings), host)

    def switch(self, bundle):
        self.running, self.switches = bundle, self.switches + 1

    def deliver(self, envelope, content=b""):
        self.updater.offer(envelope)
        for name, chunk in chunks_of(content).items():
            self.updater.add_chunk(name, chunk)
        return self.updater.status.on(message_id(envelope))

    def deploy(self, keys, bundle, **options):
        return self.deliver(sign_release(keys, bundle.to_bytes(), **options), bundle.to_bytes())

    def sealed(self, keys, bundle):
        """The arguments of `deliver`."""
        envelopes, chunks = sign_sealed_releases(keys, bundle.to_bytes(), {"gw": public_half(self.key)})
        return envelopes["gw"], b"".join(chunks)

    def wait(self, seconds):
        self.now += seconds
        self.updater.tick()


class Site:
    """Real agents that trust `keys`, and `kith` pointed at their broker."""

    def __init__(self, live, keys, *broker_settings):
        self.live, self.keys = live, keys
        self.url = live.new_broker(*broker_settings).url

    def start(self, bundle, *options, gateway="gw", **more):
        named = [self.file(bundle)] if bundle else []
        return self.live.agent(*named, "--trust", self.live.folder / "placed.json", *options, gateway=gateway, **more)

    def file(self, bundle):
        return saved(bundle, self.live.folder / f"{bundle.digest[:8]}.kith")

    def kith(self, *words, exits=0):
        return kith(*words, "--keys", self.keys.folder, "--broker", self.url, exits=exits)

    def status(self, gateway="gw"):
        return self.live.listener.heard(f"kith/{gateway}/status")[-1]

    def wait(self, test, gateway="gw"):
        """The newest status, once it passes the test."""
        return wait_for(lambda: test(status := self.status(gateway)) and status, "a status")

    def wait_verdict(self, state, gateway="gw"):
        return self.wait(lambda status: status["update"].get("verdict", {}).get("state") == state, gateway)

    def publish(self, envelope, chunks=None):
        """Gives the gateway's status once it has refused the release, or switched to it."""
        for name, chunk in (chunks or {}).items():
            self.live.listener.publish(CHUNKS + name, chunk, retain=True)
        self.live.listener.publish(release_topic("gw"), envelope, retain=True)

        def settled():
            verdicts = [each for each in self.status()["update"].values() if isinstance(each, dict)]
            about = [each for each in verdicts if each["release"] == message_id(envelope)]
            return [each for each in about if each["state"] not in ("fetching", "checking")]

        return wait_for(settled, "a verdict")[0]
