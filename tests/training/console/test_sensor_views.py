from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.times import to_datetime
from training.console import sensor_views
from training.console.overheard import Heard


def test_a_sensor_with_no_verdict_is_neither_normal_nor_faulty():
    now = to_datetime(0)
    faults = {"a": FaultResult(now, "a", "unknown", 0, "warming up"), "b": FaultResult(now, "b", "unknown", 0.5)}
    shown = sensor_views._from_results(Heard(faults=faults))["sensors"]
    assert [sensor["fault"] for sensor in shown] == ["not judged", "unknown"]
