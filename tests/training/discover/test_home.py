import re

from edge_runtime.data.sensors import Sensor
from tests.support.commands import kith
from training.config.site import Site

NAMES = ("Schlafzimmer/Bewegung", "Haustür", "Küche/Licht", "annex/motion")


def drafted(tmp_path, names):
    rows = [f"2026-01-05 0{hour}:00,{name},{state}" for hour, state in enumerate(["on", "off"]) for name in names]
    (history := tmp_path / "history.csv").write_text("\n".join(["time,sensor,value", *rows]), "utf-8")
    return kith("init", history, "-o", "-")


def test_init_shows_what_it_took_each_sensor_for_and_each_line_can_be_switched_on(tmp_path):
    result = drafted(tmp_path, NAMES)
    assert "in the hall: Haustür (front_door contact)" in result.stderr
    assert "with no role: Küche/Licht" in result.stderr
    assert '# role = "motion"  # CHECK: taken to be indoors' in result.stdout
    (config := tmp_path / "site.toml").write_text(re.sub("(?m)^# (?=role =)", "", result.stdout), "utf-8")
    site = Site.load([config])
    sensors = [Sensor(name=name, kind="state", place=name.rpartition("/")[0]) for name in NAMES]
    assert all(settings.role for settings in site.sensors.values())
    assert site.roles(sensors) == Site.load().roles(sensors)


def test_a_works_gets_no_word_of_roles(tmp_path):
    result = drafted(tmp_path, ["hall/door", "pump/running"])
    assert "role" not in result.stdout + result.stderr
