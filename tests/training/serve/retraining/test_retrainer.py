"""The rounds of `kith serve` that train nothing. tests/end_to_end has those that do."""

import json
import sys

from edge_runtime.mqtt.broker import BrokerSettings
from tests.support.commands import kith
from tests.support.live import needs_mosquitto, wait_for
from tests.support.rounds import RetrainedSite
from training.serve.folder import ServeFolder
from training.serve.retraining import retrainer
from training.serve.running import staying_on

pytestmark = needs_mosquitto


def serving(live, keys, config, webhook, retraining='first_after = "1s"'):
    told = f'[[notifications.to]]\nurl = "{webhook.url}"\nseverity = "info"\n'
    (live.folder / "serve.toml").write_text(f"{told}[retraining]\n{retraining}")
    return staying_on(ServeFolder.of(live.folder, config, keys.folder), BrokerSettings(url=live.broker.url), keys)


def claim(live, keys, name, **status):
    status |= {"bundle": "0" * 64, "update": {"site": keys.trust.keys.site}}
    live.listener.publish(f"kith/{name}/status", json.dumps(status), retain=True)


def test_a_broken_config_is_told_of_and_the_round_after_its_repair_takes_in_a_new_sensor(live, keys, webhook):
    site = RetrainedSite(live, keys, "[sensors.tank]\n")
    kith("train", "--config", site.config, "-o", live.folder / "site.kith")
    site.start(live.folder / "site.kith")
    site.config.write_text("[sensors.tank]\nhihg = 3\n")
    with serving(live, keys, site.config, webhook) as (server, _):
        assert "hihg" in webhook.wait("Retraining fails: gw")["message"]
        site.config.write_text("[sensors.tank]\n[sensors.cellar]\n")
        assert "took in cellar" in webhook.wait("Retrained: gw")["message"]
        wait_for(lambda: not server.retrainer.problems())
    assert site.status["sensors"] == 2


def test_a_stale_model_that_cannot_be_retrained_is_a_problem(live, keys, webhook, monkeypatch):
    (config := live.folder / "site.toml").write_text("[sensors.tank]\n")
    monkeypatch.setattr(retrainer, "Child", None)  # no round may start
    live.listen()
    claim(live, keys, "north", model_stale=True)
    claim(live, keys, "south")
    with serving(live, keys, config, webhook) as (server, _):

        def says(text):
            return [
                each for each in server.overview()["serve"]["problems"] if "north is stale" in each and text in each
            ]

        wait_for(lambda: says("does not name its config"))
        assert len(server.retrainer.problems()) == 1
        monkeypatch.setitem(sys.modules, "torch", None)
        wait_for(lambda: says("lacks Kithwatch's extra `train`"))
