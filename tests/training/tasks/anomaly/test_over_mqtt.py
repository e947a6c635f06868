"""A history is published to a real broker, and the real agent raises an alert and clears it."""

from edge_runtime.times import SECOND, iso
from tests.support.commands import kith
from tests.support.sites import saved
from tests.training.tasks.anomaly.simulated import at, history_of, plant
from training.history.write import write_long


def alerts_from(live, bundle, history):
    live.agent(bundle, "--set", "clock=data")
    kith("replay", bundle, history, "--to", live.broker.url, "--speed", 100_000)
    cleared = live.listener.wait(
        "kith/gw/alerts", lambda alert: (alert["source"], alert["state"]) == ("anomaly", "cleared")
    )
    opened = live.listener.wait("kith/gw/alerts", lambda alert: alert["id"] == cleared["id"])
    assert opened["state"] == "open"
    return opened, cleared


def test_a_simulated_fault(live, bundle, later, tmp_path):
    later["tank/temperature"][300:360] += 3
    write_long(tmp_path / "later.csv", history_of(later).between(0, at(600)))
    opened, cleared = alerts_from(live, saved(bundle, tmp_path / "site.kith"), tmp_path / "later.csv")
    assert (opened["sensors"], opened["start"]) == (["tank/temperature"], iso(at(300)))
    assert cleared["time"] > iso(at(360)) and opened["model"] == bundle.digest


def test_a_closed_valve_after_a_few_minutes_of_history(live, tmp_path):
    columns = plant(1100)
    columns["pump/flow"][600:900] -= 12
    history = history_of(columns, step=SECOND)
    write_long(tmp_path / "earlier.csv", history.between(0, at(400, SECOND)))
    write_long(tmp_path / "run.csv", history)
    kith("train", tmp_path / "earlier.csv", "--task", "anomaly", "--no-report", "-o", tmp_path / "site.kith")
    opened, cleared = alerts_from(live, tmp_path / "site.kith", tmp_path / "run.csv")
    assert opened["sensors"][0] == "pump/flow"
    assert iso(at(600, SECOND)) <= opened["time"] < iso(at(900, SECOND)) <= cleared["time"] < iso(at(1020, SECOND))
