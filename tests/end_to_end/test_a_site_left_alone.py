"""From no history to a watched site with nobody at the keyboard, on a real broker. The home is simulated."""

import pytest

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.tasks import TASKS
from edge_runtime.times import HOUR, MINUTE
from tests.support.live import needs_mosquitto, wait_for
from tests.support.rounds import RetrainedSite, RoundHere, train_here
from tests.support.webhook import Webhook
from training.demo.home import FIRST_MONDAY, FREEZER, ROOMS, simulate
from training.fleet import trainers
from training.retrain.folder import RoundFolder

LEAK = "cellar/water"
MEASURED = (FREEZER, "living/temperature", "hall/temperature")
WATCHED = (*MEASURED, "hall/door", *(f"{room}/motion" for room in ROOMS))
SITE_TOML = "\n".join(
    [
        '[site]\ntimezone = "UTC"\nstep = "5m"\n[history]\nlabels = "labels.csv"',
        *(f"[{task}]\nsteps = 20" for task in ("faults", "anomaly", "fill", "activity")),
        '[forecast]\nsteps = 20\nmethod = "st-gat"\nhorizon = 3',
        *(f'[sensors."{name}"]' for name in WATCHED),
        f'[sensors."{LEAK}"]\nkind = "state"\nhigh = 0.5',
    ]
)


@needs_mosquitto
def test_a_site_with_no_history_comes_to_watch_itself_and_its_trouble_reaches_a_person(live, keys, monkeypatch):
    pytest.importorskip("apprise")
    from training.serve.folder import ServeFolder
    from training.serve.running import staying_on

    monkeypatch.setattr(trainers, "train_apart", lambda order, threads: train_here(order))
    monkeypatch.setattr("training.serve.retraining.retrainer.Child", RoundHere)
    home = simulate(days=4)
    home.write_labels(live.folder / "labels.csv")
    site = RetrainedSite(live, keys, SITE_TOML).start()
    folder = ServeFolder.of(live.folder, site.config, keys.folder)
    broker = BrokerSettings(url=live.broker.url)

    def live_through(first_hour, last_hour):
        rows = home.rows(FIRST_MONDAY + first_hour * HOUR, FIRST_MONDAY + last_hour * HOUR)
        site.live_through([row for row in rows if row[1] in WATCHED])

    def unattended_round():
        """`kith serve` is off while the hours rush by, so that each run trains on the same readings."""
        rounds = RoundFolder(site.folder.parent, site.name).rounds
        before = len(rounds())
        folder.settings_file.write_text('[retraining]\nfirst_after = "1s"\n')
        with staying_on(folder, broker, keys):
            return wait_for(lambda: rounds()[before:], "a round", seconds=600)[0]

    assert "records and watches limits" in site.round()["reason"]
    live.listener.send(LEAK, 0, FIRST_MONDAY)
    live_through(0, 20)
    young = unattended_round()
    assert young.outcome == "deployed", young
    assert set() < set(site.status["tasks"]) < set(TASKS)

    live_through(20, 60)
    grown = unattended_round()
    assert grown.outcome == "deployed", grown
    assert (site.status["bundle"], set(site.status["tasks"])) == (grown.bundle, set(TASKS))

    live_through(60, 80)
    deaf = site.round("--task", "anomaly", f"--set=anomaly.ignore={list(MEASURED)}")
    assert "a new one is worse" in deaf["reason"], deaf
    assert deaf["comparison"]["challenger"]["simulated_caught"] < deaf["comparison"]["incumbent"]["simulated_caught"]
    assert site.status["bundle"] == grown.bundle

    folder.settings_file.write_text('[notifications]\naway_after = "2s"\n')
    with Webhook() as webhook, staying_on(folder, broker, keys, [webhook.url]):
        for minute in range(3):
            live.listener.send(LEAK, 1, FIRST_MONDAY + 80 * HOUR + minute * MINUTE)
        assert "Critical" in webhook.wait(LEAK)["title"]
        site.agent.kill()
        webhook.wait("The gateway gw is away")
