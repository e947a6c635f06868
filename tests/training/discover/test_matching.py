import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from training.discover.matching import Match, match_names
from training.discover.reconcile import reconcile
from training.survey.found import Found


def live(name, **more):
    device, _, key = name.partition("/")
    return Found(device, key, Source(topic=f"PlantA/Edge1/{device}", field="x"), name=name, **more)


LIVE = [
    *(live(f"Pump{number}/{tag}") for number in (1, 2) for tag in ("Motor/Temp", "Motor/Current", "Flow")),
    live("Line1/Belt2/Speed"),
    live("Line2/Belt1/Speed"),
    live("study_climate/temperature"),
    live("study_climate/humidity"),
    live("Back door/contact", kind="state", entity="binary_sensor.0x00158d_contact"),
    live("hall_motion/occupancy", kind="state"),
]


@pytest.mark.parametrize(
    ("old", "name", "is_sure"),
    [
        ("binary_sensor.0x00158d_contact", "Back door/contact", True),
        ("sensor.study_climate_temperature", "study_climate/temperature", True),
        ("[default]PlantA/Edge1/Pump2/Motor/Temp", "Pump2/Motor/Temp", True),
        ("PLANTA.PUMP_01.MOTOR_TEMPERATURE.PV", "Pump1/Motor/Temp", True),
        ("PUMP1_MOTORCURRENT", "Pump1/Motor/Current", True),
        ("line_2_belt_1_speed", "Line2/Belt1/Speed", True),
        ("sensor.study_temperature", "study_climate/temperature", False),
        ("binary_sensor.back_door", "Back door/contact", False),
        ("binary_sensor.hall_motion", "hall_motion/occupancy", False),
    ],
)
def test_a_history_name_finds_its_sensor(old, name, is_sure):
    assert match_names([Sensor(name=old)], LIVE) == {name: Match(Sensor(name=old), is_sure)}


@pytest.mark.parametrize(
    "old",
    [
        "Pump3/Motor/Temp",
        "Motor/Temp",
        "Line1/Belt1/Speed",
        "sensor.study_climate_pressure",
        "sensor.attic_temperature",
        "binary_sensor.front_door_contact",
    ],
)
def test_another_sensor_s_name_finds_none(old):
    assert match_names([Sensor(name=old)], LIVE) == {}


def test_a_sensor_takes_only_its_best_name():
    names = [Sensor(name="sensor.study_temperature"), Sensor(name="sensor.study_climate_temperature")]
    assert match_names(names, LIVE) == {"study_climate/temperature": Match(names[1], True)}


def test_a_plant_of_alike_names_is_matched_whole():
    tags = [f"Line{line}/Pump{pump}/{tag}" for line in range(15) for pump in range(15) for tag in ("Temp", "Flow")]
    matches = match_names([Sensor(name=tag.upper().replace("/", ".") + ".PV") for tag in tags], [*map(live, tags)])
    assert [matches[tag].old.name for tag in tags] == [tag.upper().replace("/", ".") + ".PV" for tag in tags]


@pytest.mark.parametrize(
    ("sent", "heard", "kept", "usual", "scale", "offset", "doubt"),
    [
        ("W", 1500, "kW", (0, 1, 2), 0.001, 0, None),
        ("°C", 20, "°F", (60, 68, 75), 1.8, 32, None),
        ("°C", 20, "", (60, 68, 75), 1.8, 32, "taken to be in °F"),
        ("°C", 20, "", (18, 21, 23), 1, 0, None),
        ("", 2050, "", (18, 21, 23), 1, 0, "needs scale = 0.01"),
        ("lx", 20, "W/m²", (18, 21, 23), 1, 0, "sent in lx but its history is in W/m²"),
    ],
)
def test_live_values_are_brought_to_the_history_s_unit(sent, heard, kept, usual, scale, offset, doubt):
    found = live("a/b", kind="measurement", unit=sent, heard=[heard])
    reconcile(found, Match(Sensor(name="old", unit=kept, usual=usual), True))
    assert (found.source.scale, found.source.offset) == (scale, offset)
    assert [doubt in each for each in found.doubts] == [True] * bool(doubt)
