"""The files in tests/samples/history, each in the shape that a real product writes."""

import pytest

from tests.support.paths import SAMPLES
from tests.training.history.reading import site, values
from training.history.read import read_history


def sample(names, *overrides):
    return read_history([SAMPLES / "history" / name for name in names.split()], site(*overrides))


@pytest.mark.parametrize(
    ("name", "sensor", "first_values"),
    [
        ("excel_german.csv", "Zähler", [1204.5, 1204.9]),
        ("grafana_excel_utf16.csv", "Power", [980, 1020, 1100]),
        ("grafana_formatted_dst.csv", "Power", [980, 1020, 1100]),
        ("grafana_raw.csv", "Power", [980, 1020]),
        ("ha_history.csv", "sensor.study_temperature", [20.4, None, None, 20.6]),
        ("ha_recorder_schema53_subset.db", "binary_sensor.back_door", [1, 0, None]),
        ("influx2_annotated_two_schemas.csv", "sensor.study_temperature", [20.4, 20.6]),
        ("mosquitto_sub_j.jsonl", "Back door/contact", [0, 1]),
        ("mosquitto_sub_unix_retain_topic_hex.tsv", "pump/flow", [1.5, 1.6]),
        ("pi_datalink.csv", "FI-102.PV", [3.1, 3.2, None]),
        ("r_row_names.txt", "Temperature", [21.4, 21.45]),
        ("test_rig.csv", "Voltage", [229.75, 231.5]),
    ],
)
def test_a_sample_gives_its_values(name, sensor, first_values):
    loaded = sample(name, "site.timezone=Europe/Berlin")
    assert values(loaded, sensor)[: len(first_values)] == first_values
