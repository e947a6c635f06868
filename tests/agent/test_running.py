from edge_runtime.sensors import Sensor
from tests.support.sites import recording_bundle, saved


def test_a_periodic_sensor_that_goes_silent_opens_an_alert_and_clears_it_on_return(live, tmp_path):
    live.agent(saved(recording_bundle(Sensor(name="t", period=0.2, max_age=2)), tmp_path / "site.kith"))
    live.listener.send("t", 20)
    opened = live.listener.wait("kith/gw/alerts")
    assert (opened["state"], opened["sensors"], opened["message"]) == ("open", ["t"], "t has sent nothing for 2 s.")
    assert live.listen().wait(f"kith/gw/alerts/{opened['id']}") == opened
    live.listener.send("t", 21)
    assert live.listener.wait("kith/gw/alerts", lambda alert: alert["state"] == "cleared")["id"] == opened["id"]
    live.listener.wait(f"kith/gw/alerts/{opened['id']}", lambda payload: payload == "")
