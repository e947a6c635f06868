"""The files in tests/samples/history, each in the shape that a real product writes."""

import random
import re
from contextlib import suppress

import pytest

from edge_runtime.errors import KithError
from tests.support.paths import SAMPLES
from tests.training.history.reading import instant, rows, sensors, site, values
from training.history.read import read_history


def sample(names, *overrides):
    return read_history([SAMPLES / "history" / name for name in names.split()], site(*overrides), mask_codes=True)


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


BERLIN, BRUSSELS = "site.timezone=Europe/Berlin", "site.timezone=Europe/Brussels"
HOBO = "Temp, °C (LGR S/N: 111, SEN S/N: 111)"
THERMOMETERS = "thermometer_bedroom.csv thermometer_garage.csv"
EXPECTED = {
    # The files and their settings: all sensors that they have, and some of the readings.
    ("hobo_year_first.csv",): {HOBO: [("2026-03-08 21:00", 7), ("2026-03-09 00:30", 7.875)]},
    ("usgs_zone_column.rdb",): {"11_00065": [("2026-03-08 06:00", 1.5), ("2026-03-08 07:00", 1.54)]},
    ("dotted_clock.csv",): {"CO": [("2026-02-17 10:00", 1.1)], "T": [("2026-02-17 17:00", 15.5)]},
    ("niagara_fault_status.csv",): {"Value (°F)": [("2026-01-14 09:00", 55), ("2026-01-14 09:15", None)]},
    ("casas_commas.csv",): {
        "Den": [("2026-01-14 07:10", 1)],
        "Hall": [],
        "Pantry": [("2026-01-14 07:01", 1)],
        "PantryATemperature": [("2026-01-14 07:01:30", 19)],
    },
    ("hobo_twin_columns.txt",): {HOBO: [("2026-02-17 10:00", 5)], f"{HOBO} 2": [("2026-02-17 10:00", 1)]},
    ("meter_two_units.csv",): {
        "Volume [m³]": [("2026-02-17 10:00", 0.31)],
        "Volume [kWh]": [("2026-02-17 10:00", 3.51)],
    },
    ("meter_two_rows_dst.csv", BRUSSELS): {
        "Offtake/Volume": [("2025-10-26 00:00", 1.102), ("2025-10-26 01:00", 1.103)],
        "Injection/Volume": [("2025-10-26 01:00", 0.203)],
    },
    (THERMOMETERS,): {
        "thermometer_bedroom/Temperature_Celsius": [("2026-01-14 09:00", 20)],
        "thermometer_bedroom/Relative_Humidity": [],
        "thermometer_garage/Temperature_Celsius": [("2026-01-14 09:00", 4)],
        "thermometer_garage/Relative_Humidity": [],
    },
    ("thingspeak.csv",): {"field1": [("2026-01-14 09:00", 300.5)]},
    ("grafana_bytes.csv",): {"disk": [("2026-01-14 10:00", 896), ("2026-01-14 15:00", 1280)]},
    ("toa5_7999.dat",): {"AirT": [("2026-01-14 10:00", 3.1), ("2026-01-14 12:00", None)]},
    ("recorder_unit_change.db",): {"sensor.den_temperature": [("2026-01-01 00:10", 21), ("2026-01-01 00:30", 20.5)]},
    ("tasmota_bare_nan.cap",): {
        "shed/AM2301-04/Temperature": [("2026-01-01 00:03", 10.3)],
        "shed/AM2301-05/Temperature": [("2026-01-01 00:03", None)],
    },
    ("shared_topic_serial.cap",): {
        "plant/QX-70/temperature": [("2026-01-01 00:00", 4)],
        "plant/QX-71/temperature": [("2026-01-01 00:00:01", 60)],
    },
    ("shared_topic_domoticz.cap",): {
        "domoticz/out/Boiler/nvalue": [],
        "domoticz/out/Boiler/svalue1": [("2026-01-01 00:00:01", 60)],
        "domoticz/out/Cellar/nvalue": [],
        "domoticz/out/Cellar/svalue1": [("2026-01-01 00:00", 9)],
    },
    ("thingsboard_batch.cap",): {
        "v1/gateway/Kiln/temperature": [("2026-01-01 00:00:30", 46), ("2026-01-01 00:01", 46.5)]
    },
    ("water_heater.csv",): {
        "climate.hall": [],
        "climate.hall/current_temperature": [("2026-12-20 07:01", 20.1)],
        "climate.hall/hvac_action": [],
        "climate.hall/temperature": [("2026-12-20 07:01", 21)],
        "water_heater.tank": [],
        "water_heater.tank/current_temperature": [("2026-12-20 07:01", 51.5)],
        "water_heater.tank/operation_mode": [],
        "water_heater.tank/temperature": [("2026-12-20 07:01", 60)],
    },
    ("influx3.csv", BERLIN): {"home/Kitchen/temp": [("2026-07-01 12:00", 21)]},
}


@pytest.mark.parametrize("given", EXPECTED, ids=lambda given: given[0])
def test_a_sample_gives_just_its_sensors_at_the_right_times(given):
    loaded = sample(*given)
    assert set(sensors(loaded)) == set(EXPECTED[given])
    found = {(instant(time), name, value) for time, name, value in rows(loaded)}
    for name, readings in EXPECTED[given].items():
        assert {(instant(time), name, value) for time, value in readings} <= found


def test_rows_that_all_lack_a_cell_are_refused():
    with pytest.raises(KithError, match="line 2: every row has 1 cell fewer"):
        sample("short_rows.csv")


def test_casas_with_commas_keeps_its_labels():
    assert set(sample("casas_commas.csv").labels.names) == {"Make_Tea", "Read"}


SPLINTERS = ["", "", ",", ";", "\n", '"', "nan", "-200", "1e999", "UTC", "IST", "Bad", "kWh", "time", "9" * 30, "é\0"]


def damaged(text, chance):
    cells = re.split(r"([,;\t\n])", text)
    for _ in range(chance.randint(1, 6)):
        cells[chance.randrange(len(cells))] = chance.choice([chance.choice(SPLINTERS), chance.choice(cells)])
    return "".join(cells[: chance.choice([None, None, chance.randrange(len(cells))])])


def fuzz(read, texts, rounds, seed):
    chance = random.Random(seed)
    were_read = 0
    for _ in range(rounds):
        text = chance.choice(texts)
        with suppress(KithError):
            given = [damaged(text, chance) for _ in range(chance.choice([1, 1, 2]))]
            read(given, BERLIN, with_layout=chance.random() < 0.3)
            were_read += 1
    return were_read


def test_a_damaged_sample_is_read_or_refused_in_words(read):
    paths = sorted(path for path in (SAMPLES / "history").iterdir() if path.suffix != ".db")
    assert fuzz(read, [path.read_bytes().decode(errors="replace") for path in paths], 120, seed=0) > 20
