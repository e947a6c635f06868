import pytest
from msgspec.structs import astuple

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from training.config.site import Site
from training.roles import vocabulary
from training.roles.role import is_a_home, role_setting, roles_of
from training.roles.words import known_words


def sensor(name, **fields):
    return Sensor(name=name, **{"kind": "state", "place": name.rpartition("/")[0]} | fields)


def role(name, setting="", **fields):
    found = roles_of([sensor(name, **fields), sensor("hall/front_door")], {name: setting}).get(name)
    return found and astuple(found)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("kitchen/fridge_door", ("kitchen", "fridge", "contact")),
        ("living_room/dining_table_motion", ("living_room", "table", "motion")),
        ("work_area/desk_chair", ("office", "desk", "motion")),
        ("toilet/door", ("toilet", "door", "contact")),
        ("toilet_door", ("toilet", "door", "contact")),
        ("bathroom/toilet_presence", ("bathroom", "toilet", "motion")),
        ("binary_sensor.master_bedroom_pir_occupancy", ("bedroom", "", "motion")),
        ("binary_sensor.bed_occupancy", ("bedroom", "bed", "pressure")),
        ("binary_sensor.entrance_door_contact", ("hall", "front_door", "contact")),
        ("LivingRoomMotion2", ("living_room", "", "motion")),
        ("bathroom/M013", ("bathroom", "", "motion")),
        ("Küche Bewegungsmelder/occupancy", ("kitchen", "", "motion")),
        ("Badezimmertür", ("bathroom", "door", "contact")),
        ("binary_sensor.kuehlschranktuer", ("kitchen", "fridge", "contact")),
        ("Haustür/contact", ("hall", "front_door", "contact")),
        ("slaapkamer_beweging", ("bedroom", "", "motion")),
        ("voordeur", ("hall", "front_door", "contact")),
        ("Mouvement salle de bain", ("bathroom", "", "motion")),
        ("Porte d'entrée", ("hall", "front_door", "contact")),
        ("Presencia salón", ("living_room", "", "motion")),
        ("Movimento camera da letto", ("bedroom", "", "motion")),
        ("Movimento casa de banho", ("bathroom", "", "motion")),
        ("Rörelse kök", ("kitchen", "", "motion")),
        ("Hoveddør", ("hall", "front_door", "contact")),
        ("Łazienka ruch", ("bathroom", "", "motion")),
        ("makuuhuone_liike", ("bedroom", "", "motion")),
        ("garden/back_door", ("hall", "back_door", "contact")),
        ("hall/garage_door", ("hall", "back_door", "contact")),
        ("bathroom/water_closet", ("bathroom", "toilet", "use")),
        ("kitchen/hot_water", ("kitchen", "sink", "use")),
        ("annex/motion", ("", "", "motion")),
    ],
)
def test_a_name_gives_the_room_the_thing_and_the_sense(name, wanted):
    assert role(name) == wanted


@pytest.mark.parametrize(
    "name",
    [
        "garden/motion",
        "front_door_motion",
        "binary_sensor.front_door_battery_low",
        "kitchen/water_leak",
        "light.kitchen",
        "switch.bedroom_socket",
        "bathroom/fan",
        "Wohnzimmerlampe",
        "binary_sensor.camera_motion",
        "pump/running",
        "M013",
    ],
)
def test_what_shows_nobody_indoors_has_no_role(name):
    assert role(name) is None


def test_an_area_and_a_device_class_count_before_the_name():
    assert role("binary_sensor.0x00158d", place="Schlafzimmer", quantity="occupancy") == ("bedroom", "", "motion")
    assert role("binary_sensor.old_kitchen_pir", place="Bathroom") == ("bathroom", "", "motion")


def test_of_measurements_only_an_appliances_power_has_a_role():
    assert role("kitchen/kettle", kind="measurement", unit="W") == ("kitchen", "stove", "use")
    assert role("kitchen/fridge_power", kind="measurement", unit="W") is None
    assert role("bedroom/temperature", kind="measurement") is None


def test_a_setting_overrules_the_name():
    assert role("kitchen/motion", "none") is None
    assert role("sensor_7", "Front door") == ("hall", "front_door", "contact")
    assert role("living/sofa", "bed motion") == ("living_room", "bed", "motion")


@pytest.mark.parametrize("thing", vocabulary.THINGS)
@pytest.mark.parametrize("sense", ["motion", "use"])
def test_every_role_can_be_written_as_a_setting(thing, sense):
    found = roles_of([sensor("kitchen/x")], {"kitchen/x": f"{thing} {sense}"})["kitchen/x"]
    assert role_setting(found) == f"{thing} {sense}"


def test_a_misspelt_role_is_refused_with_the_choices():
    with pytest.raises(KithError, match=r'sensors\."a".*front_door.*bed pressure'):
        Site.from_table({"sensors": {"a": {"role": "bed presure"}}})


def test_the_only_door_of_the_hall_is_the_front_door_unless_another_is():
    assert roles_of([sensor("hall/door")], {})["hall/door"].thing == "front_door"
    assert role("hall/door") == ("hall", "door", "contact")


def test_a_works_is_no_home():
    def home(*names):
        return is_a_home(roles_of([sensor(name) for name in names], {}))

    assert home("bedroom/motion", "hall/door")
    assert not home("hall/door", "office/motion", "toilet/motion", "kitchen/motion")


@pytest.mark.parametrize("table", [vocabulary.ROOMS, vocabulary.THINGS, vocabulary.SENSES])
def test_no_word_has_two_meanings_of_one_kind(table):
    words = [word for listed in table.values() for word in set(listed.split())]
    assert {word for word in words if words.count(word) > 1} == set()


def test_a_hostile_name_is_read_quickly_and_means_nothing():
    assert known_words("en" * 19 + "x") == []
    assert known_words("x" * 10**6) == []
