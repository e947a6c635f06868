"""A real gateway on the readings' own clock, which lives through days in a moment, and rounds of retraining for it."""

import json
import tempfile
from pathlib import Path

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.times import NEVER
from tests.support.commands import kith
from tests.support.live import wait_for
from training.fleet.order import Outcome
from training.remote.gateways import Gateways
from training.retrain.rounds import RoundOptions, default_folder, retrain


def train_here(order):
    """In place of a child process, each of which would import torch again."""
    with tempfile.TemporaryDirectory() as folder:
        order.carry_out(Path(folder))
        return Outcome({file.name: file.read_bytes() for file in Path(folder).iterdir()})


class RoundHere:
    """In place of the child process in which `kith serve` runs a round, for the same reason."""

    def __init__(self, _function, broker, keys, name, config):
        with Gateways(broker, keys) as gateways:
            self._ended = retrain(
                gateways, name, config, default_folder(config), options=RoundOptions(trainer=train_here)
            )

    def result(self):
        return self._ended

    def stop(self):
        pass


class RetrainedSite:
    def __init__(self, live, keys, toml, name="gw"):
        self.live, self.keys, self.name = live, keys, name
        self.config = live.folder / f"{name}.toml"
        self.config.write_text(toml, "utf-8")
        self.folder = live.folder / "rounds" / name
        self.agent = None

    @property
    def remote(self):
        return "--keys", self.keys.folder, "--broker", self.live.broker.url

    @property
    def status(self):
        return self.live.listener.heard(f"kith/{self.name}/status")[-1]

    def start(self, *words):
        trust = "--trust", self.keys.folder / "trust.json"
        self.agent = self.live.agent(*words, *trust, "--set", "clock=data", gateway=self.name)
        return self

    def gateways(self):
        return Gateways(BrokerSettings(url=self.live.broker.url), self.keys)

    def live_through(self, rows):
        """Sends (instant, sensor, value) rows, and waits until the gateway has recorded the last."""
        for instant, sensor, value in rows:
            self.live.listener.send(sensor, value, instant)
        with self.gateways() as gateways:
            last = rows[-1][0]
            wait_for(lambda: gateways.history(self.name, last, NEVER).readings.origin.tolist().count(0), "the readings")

    def round(self, *words, exits=0):
        """What `kith retrain --json` printed, with its notes under `notes`."""
        words = "retrain", "--config", self.config, *self.remote, "--gateway", self.name, "--json", *words
        result = kith(*words, exits=exits)
        return json.loads(result.stdout) | {"notes": result.stderr}
