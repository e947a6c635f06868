"""A history is published to a real broker, and the real agent raises an alert and clears it."""

from datetime import datetime

import pandas as pd

from edge_runtime.times import iso
from tests.support.commands import SHARED, kith, needs_shared
from tests.support.live import needs_mosquitto
from tests.support.sites import saved
from tests.training.tasks.anomaly.simulated import at, history_of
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


@needs_shared
@needs_mosquitto
def test_a_closed_valve_on_the_skab_rig(live, tmp_path):
    table = pd.read_csv(SHARED / "data" / "skab" / "valve1_14.csv.gz", index_col="time", parse_dates=True)
    fault, training = table.index[table.pop("anomaly") > 0].tz_localize("UTC"), table.pop("test") == 0
    table[training].to_csv(tmp_path / "earlier.csv")
    table.to_csv(tmp_path / "run.csv")
    kith("train", tmp_path / "earlier.csv", "--task", "anomaly", "-o", tmp_path / "site.kith")
    opened, cleared = alerts_from(live, tmp_path / "site.kith", tmp_path / "run.csv")
    assert opened["sensors"][0] == "Volume Flow RateRMS"
    assert fault[0] <= datetime.fromisoformat(opened["time"]) < fault[-1]
    assert (datetime.fromisoformat(cleared["time"]) - fault[-1]).total_seconds() < 120
